"""`commit = true` opens git's data, and nothing that git would run."""

import pytest

from tests.sandbox.test_territories import succeeding
from tests.support import SHOP

POLICY = (
    SHOP.replace('"src/web/**"]', '"src/web/**"]\ncommit = true')
    + '[roles.all]\nwrites = ["**"]\ncommit = true\n'
)
GIT = "git -c user.name=t -c user.email=t@example.invalid"
COMMIT = f"echo x >> src/web/cart.js && git add src/web && {GIT} commit -qm change"


@pytest.fixture
def repo(make_repo, who):
    made = make_repo(POLICY, user=who)
    made.commit_all()
    return made


def plants(folder):
    names = (
        "hooks/pre-commit",
        "config",
        "commondir",
        "info/attributes",
        "objects/info/alternates",
    )
    return [f"echo x >> {folder}/{name}" for name in names]


def test_a_role_commits_and_plants_nothing(repo):
    allowed = [COMMIT, f"echo y >> src/web/cart.js && {GIT} commit -qm part src/web", "git tag v1"]
    allowed += [
        f"{GIT} commit -q --amend -m amended",
        "git switch -qc topic",
        "git pack-refs --all",
    ]
    assert succeeding(repo, "frontend", allowed) == allowed
    assert repo.events() == []
    denied = [
        *plants(".git"),
        "git config core.pager x",
        "mv .git .old",
        "mv .git/hooks .git/refs/h",
    ]
    denied += [
        "ln -sf config .git/ORIG_HEAD",
        "rm -r .git/objects/info && ln -s ../../src .git/objects/info",
    ]
    assert succeeding(repo, "frontend", denied) == succeeding(repo, "all", denied) == []
    assert repo.git("log", "--format=%s").split() == ["amended", "change", "state"]


def test_a_role_that_cannot_commit_can_look(repo):
    repo.write({"src/api/prices.js": "changed"})
    assert repo.sh("backend", "git status --short && git log --oneline").returncode == 0
    assert repo.events() == []
    assert repo.sh("backend", "git add -A").returncode != 0
    assert [(e["target"], e["reason"]) for e in repo.events()] == [(".git/index.lock", "git")]


def test_a_diff_of_a_file_that_was_only_touched_raises_no_alarm(repo):
    done = repo.sh("backend", "touch -d 2001-01-01 src/api/prices.js; git -C src diff --name-only")
    assert (done.returncode, done.stdout) == (0, "")
    assert [(e["target"], e["reason"]) for e in repo.events()] == [(".git/index.lock", "harmless")]


def test_a_linked_worktree_commits_and_its_hooks_stay_shut(repo):
    repo.git("worktree", "add", "-q", "../linked")
    main, repo.root = repo.root, repo.base / "linked"
    denied = [
        *plants(f"{main}/.git"),
        "echo x > .git",
        f"echo x > {main}/.git/worktrees/linked/commondir",
    ]
    assert succeeding(repo, "all", [COMMIT, *denied]) == [COMMIT]
    assert repo.git("log", "-1", "--format=%s") == "change\n"


def test_a_submodule_commits_and_its_hooks_stay_shut(repo):
    repo.git("clone", "-q", ".", "../library")
    repo.git(
        "-c", "protocol.file.allow=always", "submodule", "-q", "add", repo.base / "library", "lib"
    )
    allowed = [f"cd lib && {COMMIT}", f"git add lib && {GIT} commit -qm bump"]
    denied = [
        *plants(".git/modules/lib"),
        "echo x > lib/.git",
        "mkdir lib/.claude",
        "rm .gitmodules",
    ]
    assert succeeding(repo, "all", allowed + denied) == allowed


def test_what_gits_configuration_points_at_is_protected(repo):
    repo.write({"tools/hooks/": "", "tools/git.ini": ""})
    attempts = [
        "echo x > tools/hooks/pre-commit",
        "echo '[x]' >> tools/git.ini",
        "mv tools t && mv t tools",
    ]
    assert succeeding(repo, "all", attempts) == attempts
    repo.git("config", "core.hooksPath", "tools/hooks")
    repo.git("config", "include.path", "../tools/git.ini")
    assert succeeding(repo, "all", attempts) == []


def test_a_stash_works_and_raises_no_alarm(repo):
    script = f"echo stashed > src/web/cart.js && {GIT} stash -q && {GIT} stash pop -q"
    assert repo.sh("frontend", script).returncode == 0
    assert repo.read("src/web/cart.js") == "stashed\n"
    assert {event["reason"] for event in repo.events()} <= {"harmless"}
    assert repo.sh("frontend", "rmdir .git").returncode != 0
    assert repo.events()[-1]["reason"] == "protected"
