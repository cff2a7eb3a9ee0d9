"""What `init` proposes, in real runs."""

from tests.authoring.propose.support import empty
from tests.release import monorepo

UV_WORKSPACE = {
    "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.pytest.ini_options]\n',
    ".gitignore": "__pycache__\n",
    "libs/a/test_a.py": "def test_a():\n    assert 1 + 1 == 2\n",
    **empty("libs/a/pyproject.toml"),
}


def test_caches_that_hide_themselves_from_git_still_do(make_repo):
    """pytest and mypy put a .gitignore in their cache, but only if they made the folder."""
    repo = make_repo(None, UV_WORKSPACE)
    assert repo.cli("init").returncode == 0
    repo.commit_all()
    done = repo.sh("a", "pytest -q libs/a -c pyproject.toml")
    assert done.returncode == 0, done.stdout + done.stderr
    assert (repo.root / ".pytest_cache/v").exists() and not (repo.root / ".mypy_cache").exists()
    assert repo.git("status", "--short") == ""


def test_the_linter_standard_has_its_cache(make_repo):
    repo = make_repo(None, {"package.json": "{}"})
    assert repo.cli("init").returncode == 0
    assert repo.sh("dev", "mkdir -p ~/.cache/standard/v17").returncode == 0
    assert repo.sh("dev", "mkdir -p ~/.cache/other/v17").returncode != 0


def test_a_member_installs_a_workspace_in_which_another_has_a_program(make_repo):
    program = "packages/api/cli.js"
    manifest = '{"name": "api", "version": "1.0.0", "bin": "cli.js"}'
    files = {"packages/api/package.json": manifest, program: "#!/usr/bin/env node\n"}
    repo = make_repo(None, monorepo.FILES | files)
    (repo.root / program).chmod(0o755)
    repo.commit_all()
    assert repo.cli("init").returncode == 0
    before = (repo.root / program).stat()
    done = repo.sh("web", "umask 022; npm install && node_modules/.bin/api")
    assert done.returncode == 0, done.stderr
    assert [event for event in repo.events() if event["reason"] != "harmless"] == []
    assert repo.sh("web", f"chmod 775 {program}").returncode != 0
    assert (repo.root / program).stat().st_ctime_ns == before.st_ctime_ns


def test_a_role_that_is_denied_huskys_hooks_is_told_what_to_do(make_repo):
    repo = make_repo(None, empty("package.json .husky/pre-commit"))
    assert repo.cli("init").returncode == 0
    done = repo.cli("explain", "dev", "write", ".husky/_/h")
    assert done.returncode == 1 and "HUSKY=0" in done.stdout
    assert "fix: No role sets up git hooks" in repo.sh("dev", "mkdir .husky/_").stderr
