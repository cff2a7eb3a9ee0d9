"""pre-commit and prek install a hook from a repository of hooks, and run it."""

import pytest

from tests.profiles.days import works
from tests.profiles.projects import Project, python
from tests.profiles.registry import HOST

POLICY = f"""\
[runtime]
isolate = "credentials"

[roles.dev]
writes = ["src/**"]
profiles = ["pre-commit"]
network = ["{HOST}"]
commit = COMMIT
"""
HOOKS = {
    ".pre-commit-hooks.yaml": "- {id: greet, name: greet, entry: greeting, language: python}\n",
    "pyproject.toml": '[project]\nname = "hooks"\nversion = "1"\ndependencies = ["greeting"]\n'
    + python.BACKENDS["other"],
    "hooks/__init__.py": "",
}
CONFIG = "repos:\n- {{repo: {folder}, rev: v1, hooks: [{{id: greet, verbose: true}}]}}\n"


@pytest.mark.parametrize(("home", "commit"), [("empty", "true"), ("used", '"own"')])
@pytest.mark.parametrize("runner", ["pre-commit", "prek"])
def test_a_commit_runs_its_hooks(checkout, runner, home, commit):
    settings = python.HOMES["pip"] | python.HOMES["uv"]
    repo = checkout(
        Project(profiles=(), files={"src/a": ""}, home=settings, steps={}),
        POLICY.replace("COMMIT", commit),
    )
    hooks = repo.base / "hooks"
    repo.write({str(hooks / name): text for name, text in HOOKS.items()})
    for command in ("init -q", "add .", "commit -qm hooks", "tag v1"):
        repo.git(*command.split(), cwd=hooks)
    repo.write({".pre-commit-config.yaml": CONFIG.format(folder=hooks)})
    repo.commit_all()
    done = repo.call(runner, "install", *["--install-hooks"] * (home == "used"))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "hello" in works(repo, "dev", "echo a > src/a && git commit -am change 2>&1")
    # What the person's own commits run is not the role's to change.
    assert repo.sh("dev", f"mkdir -p ~/.cache/{runner}/planted").returncode
