"""What a launch loads: nothing heavy, and under sudo next to nothing while it is still root."""

import json
import os

from tests.support import NOBODY, need

# Notes each module as it is imported, with the user at that moment, and then starts a run.
WATCHED_RUN = """
import json, os, sys
seen = []
sys.addaudithook(lambda event, args: event == "import" and seen.append((args[0], os.geteuid())))
from seisin_linux.cli.run_flags import parse
from seisin_linux.supervisor.run import run
status = run(parse(["frontend", "--quiet", "--", "true"]))
print(json.dumps([status, seen]), flush=True)
os._exit(0)
"""
HEAVY = {
    "asyncio",
    "cryptography",
    "h11",
    "mcp",
    "psutil",
    "pyroute2",
    "rich",
    "ssl",
    "textual",
    "tomlkit",
    "tree_sitter",
    "typer",
    "yaml",
}
BEFORE_THE_DROP = ("base", "linux", "trace", "cli", "launch.privileges", "supervisor")


def imports_of(repo, **options):
    done = repo.call(repo.python, "-Pc", WATCHED_RUN, **options)
    status, seen = json.loads(done.stdout)
    assert status == 0, done.stderr
    return seen


def test_a_launch_imports_nothing_heavy(any_shop):
    loaded = {name.partition(".")[0] for name, _ in imports_of(any_shop)}
    assert "landlock" in loaded
    assert not loaded & HEAVY


def test_under_sudo_only_the_tracer_is_imported_as_root(make_repo):
    need(os.geteuid() == 0, "root")
    repo = make_repo(user="user")
    repo.user = None  # root starts it, as sudo does
    seen = imports_of(repo, env={"SUDO_UID": str(NOBODY.pw_uid)})
    ours = {n.removeprefix("seisin_linux."): uid for n, uid in seen if "seisin_linux." in n}
    as_root = {name for name, uid in ours.items() if uid == 0} - {"launch"}
    assert "trace.libbpf" in as_root and ours["supervisor.session"] == NOBODY.pw_uid
    assert [name for name in as_root if not name.startswith(BEFORE_THE_DROP)] == []
