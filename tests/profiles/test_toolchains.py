"""Real toolchains as a role, in a fresh clone with empty caches. Every dependency is local."""

import os
import shutil
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

from tests.support import need

POLICY = """\
[roles.dev]
writes = ["src/**", {writes}]
profiles = [{profile}]
"""
PRIVATE = '[roles.audit]\nprivate = ["audit"]\n'
PYTEST_AND_ITS_NEEDS = ("pytest", "iniconfig", "packaging", "pluggy", "pygments")


@pytest.fixture(params=["", PRIVATE], ids=["alone", "beside a private folder"])
def project(request, make_repo):
    def make(profile, files, writes="", programs=()):
        found = [
            shutil.which(name, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
            for name in programs
        ]
        need(all(found), " and ".join(programs))
        policy = POLICY.format(profile=profile and f'"{profile}"', writes=writes) + request.param
        repo = make_repo(policy, files | {"audit/notes": "private"})
        repo.env["PATH"] = ":".join([*map(os.path.dirname, found), repo.env["PATH"]])
        repo.commit_all()
        return repo

    return make


def works(repo, script, says):
    done = repo.sh("dev", script)
    assert done.returncode == 0 and says in done.stdout, done.stdout + done.stderr
    # `go build` runs `git status`, which tries to read each file that is as new as the index.
    left = [e for e in repo.events() if (e["comm"], e["action"]) != ("git", "read")]
    assert [event for event in left if event["reason"] != "harmless"] == []
    assert repo.cli("requests", "--json").stdout.strip() == "[]"


def test_npm_install(project):
    files = {
        "package.json": '{"name": "app", "dependencies": {"tool": "file:tool-1.0.0.tgz"}}',
        "tool/package.json": '{"name": "tool", "version": "1.0.0", "bin": {"tool": "cli.js"}}',
        "tool/cli.js": "#!/usr/bin/env node\nconsole.log('the tool ran')",
    }
    repo = project("node", files, programs=["npm", "node"])
    pack = ["npm", "pack", "--offline", "--cache", repo.base / "other-cache", "./tool"]
    assert repo.call(*pack, env={"npm_config_update_notifier": "false"}).returncode == 0
    works(repo, "npm install --offline --no-audit && node_modules/.bin/tool", "the tool ran")
    assert (repo.root / "package-lock.json").exists()


def rebuild_wheel(name, folder):
    """A wheel of a package that is installed here, so that the test needs no index."""
    package = metadata.distribution(name)
    with zipfile.ZipFile(folder / f"{name}-{package.version}-py3-none-any.whl", "w") as wheel:
        for file in package.files:
            if not {"..", "__pycache__"} & set(file.parts) and file.name != "INSTALLER":
                wheel.write(file.locate(), str(file))


def test_uv_sync_and_pytest(project):
    files = {
        "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
        'dependencies = ["pytest"]\n[tool.uv]\nno-index = true\nfind-links = ["wheels"]\n'
        "environments = [\"sys_platform == 'linux'\"]\n",
        "tests/test_it.py": "def test_it(tmp_path):\n    assert (tmp_path / 'a').write_text('a')\n",
        "wheels/": "",
    }
    repo = project("python", files, programs=["uv"])
    for name in PYTEST_AND_ITS_NEEDS:
        rebuild_wheel(name, repo.root / "wheels")
    python = os.path.realpath(sys.executable)
    works(repo, f"uv sync --offline --python {python} && uv run --offline pytest -q", "1 passed")


def test_go_build(project):
    files = {
        "go.mod": "module app\n\ngo 1.19\n",
        "src/main.go": 'package main\n\nfunc main() { print("built") }\n',
    }
    repo = project("go", files, '"bin/**"', ["go"])
    works(repo, "go build -o bin/app ./src && bin/app 2>&1", "built")


def test_cargo_build(project):
    files = {
        "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
        "build.rs": "fn main() {}\n",
        "src/main.rs": 'fn main() { println!("built"); }\n',
    }
    repo = project("rust", files, programs=["cargo", "rustc"])
    repo.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    works(repo, "cargo build --offline && target/debug/app", "built")


def test_parallel_make(project):
    files = {f"src/f{n}.c": f"int f{n}(void) {{ return {n}; }}\n" for n in range(24)}
    files["src/main.c"] = '#include <stdio.h>\nint main(void) { puts("built"); }\n'
    files["Makefile"] = (
        "build/app: $(patsubst src/%.c,build/%.o,$(wildcard src/*.c))\n\tcc -o $@ $^\n"
        "build/%.o: src/%.c\n\t@mkdir -p build\n\tcc -c -o $@ $<\n"
    )
    works(project("", files, '"build/**"', ["make", "cc"]), "make -j8 && build/app", "built")
