import sys

import pytest

import seisin_linux


def test_a_program_loads_asks_runs_and_reads(shop):
    policy = seisin_linux.load_policy(shop.root / "seisin.toml")
    assert list(policy.roles) == ["frontend", "backend"]
    verdict = seisin_linux.verdict(policy, "frontend", "write", "src/api/prices.js")
    assert (verdict.allowed, verdict.reason, verdict.owners, verdict.line) == (
        False,
        "owned",
        ("backend",),
        5,
    )
    command = ["sh", "-c", "echo x >> src/api/prices.js"]
    statuses = [
        seisin_linux.run(
            policy, role, command, flags=["--quiet"], cwd=shop.root, env=shop.env
        ).returncode
        for role in policy.roles
    ]
    assert statuses == [2, 0]
    events = seisin_linux.read_events(policy, owner="backend")
    assert [(event.role, event.target) for event in events] == [("frontend", "src/api/prices.js")]


def test_bad_input_raises_the_one_error_type(shop):
    shop.write({"seisin.toml": "[roles.a]\nwrite = []\n"})
    with pytest.raises(seisin_linux.Refusal) as caught:
        seisin_linux.load_policy(shop.root / "seisin.toml")
    assert (caught.value.line, "writes" in caught.value.fix) == (2, True)


def test_importing_the_package_imports_nothing_else(shop):
    source = "import sys, seisin_linux; print(*(m for m in sys.modules if 'seisin_linux.' in m))"
    assert shop.call(sys.executable, "-c", source).stdout == "\n"


def test_the_fast_path_and_typer_read_the_same_flags(shop):
    """Without `--`, the line goes to Typer."""
    flags = ["--only", "src/web/a", "--only=src/web/b", "--quiet", "--tracer", "seccomp"]
    for dashes in ([], ["--"]):
        touch = ["touch", "src/web/a", "src/web/b", "src/web/c"]
        done = shop.cli("run", "frontend", *flags, *dashes, *touch)
        assert (done.returncode, "seisin:" in done.stderr) == (1, False)
    assert [(e["source"], e["target"]) for e in shop.events()] == [("broker", "src/web/c")] * 2
