"""`make test-repos`: `init`, then a day's work, with no edit to the policy and no alert."""

import json

import pytest

from tests.profiles.days import project_of, script_of, sibling_is_shut, works

LOCKING = {
    "pnpm": "pnpm install --lockfile-only",
    "npm": "npm install --package-lock-only",
    "bun": "bun install --lockfile-only",
    "uv": "uv lock",
    "cargo": "cargo generate-lockfile",
    "maven": "true",
}


def commit_lock_file(repo, tool):
    """As a colleague did, in a HOME of their own."""
    theirs = repo.base / "colleague"
    script = f"mkdir {theirs} && cp -r ~/.[a-z]* {theirs} && HOME={theirs} {LOCKING[tool]}"
    done = repo.call("sh", "-c", f"{script} && git clean -qdfX")
    assert done.returncode == 0, done.stdout + done.stderr
    repo.git("add", "-A")
    repo.git("commit", "-q", "--allow-empty", "-m", "Lock")


@pytest.mark.parametrize("tool", LOCKING)
def test_the_proposed_policy_does_a_days_work(checkout, tool):
    project = project_of(tool, workspace=True)
    repo = checkout(project)
    commit_lock_file(repo, tool)
    done = repo.cli("init")
    assert done.returncode == 0, done.stderr
    policy = repo.read("seisin.toml")
    repo.commit_all()
    (role,) = json.loads(repo.cli("whose", project.source, "--json").stdout)[0]["owners"]

    commit = "git add -A && git commit -m 'A day of work'"
    works(repo, role, script_of(project.steps | {"commit": commit}))
    assert project.source in repo.git("show", "--name-only", "--format=").split()
    assert repo.git("status", "--porcelain") == ""
    assert repo.read("seisin.toml") == policy
    sibling_is_shut(repo, role, project)
