"""All worktrees of a repository share one journal and one queue."""

import json
import shutil

import pytest

from tests.conftest import CHECKOUT
from tests.support import wait_for

RELEASED = CHECKOUT / "tests/release/format-1"
HAND_OVER = "echo > src/api/a; seisin-linux handoff src/api/prices.js --reason wrong"


def worktree(repo, name):
    repo.git("worktree", "add", "-q", "-b", name, f"../{name}")
    return repo.base / name


def listed(repo, cwd, *arguments):
    done = repo.cli(*arguments, "--json", cwd=cwd)
    assert "fix:" not in done.stderr, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("bare", [False, True], ids=["checkout", "bare"])
def test_a_handoff_from_one_worktree_reaches_its_owner_in_another(any_shop, bare):
    repo = any_shop
    repo.commit_all()
    if bare:
        repo.git("clone", "-q", "--bare", ".", "../bare.git")
        repo.root = repo.base / "bare.git"
    one, two = worktree(repo, "one"), worktree(repo, "two")
    id = repo.sh("frontend", HAND_OVER, cwd=one).stdout.strip()
    done = repo.sh("backend", f"seisin-linux handoffs done {id}", cwd=two)
    assert done.returncode == 0 and f"open handoff {id}" in done.stderr
    for cwd in (one, two) if bare else (one, two, repo.root):
        assert [event["target"] for event in listed(repo, cwd, "tail")] == ["src/api/a"]
        assert [h["status"] for h in listed(repo, cwd, "handoffs", "--all")[0]] == ["done"]
    assert not (one / ".seisin").exists()


def test_a_role_in_a_worktree_cannot_write_the_shared_journal(shop):
    shop.write({"seisin.toml": '[roles.all]\nwrites = ["**", "../repo/**"]\n'})
    shop.commit_all()
    done = shop.sh("all", "echo > ../repo/own; echo > ../repo/.seisin/x", cwd=worktree(shop, "one"))
    assert (shop.root / "own").exists() and "it is protected" in done.stderr


def test_a_git_file_that_merely_points_at_a_repository_shares_nothing(shop):
    shop.commit_all()
    shutil.copytree(worktree(shop, "one"), shop.base / "copy")
    shop.sh("frontend", "echo > src/api/a", cwd=shop.base / "copy")
    assert (shop.base / "copy/.seisin").exists() and not (shop.root / ".seisin").exists()


def test_runs_and_changes_in_a_worktree_are_seen_from_the_main_checkout(shop):
    shop.commit_all()
    one = worktree(shop, "one")
    shop.start("run", "frontend", "--", "sh", "-c", "echo > src/web/up; sleep 600", cwd=one)
    wait_for((one / "src/web/up").exists)
    assert [run["role"] for run in listed(shop, shop.root, "ps")[0]] == ["frontend"]
    assert [change["path"] for change in listed(shop, shop.root, "changes")[0]] == ["src/web/up"]


def test_what_a_worktree_stored_with_the_released_version_is_still_read_there(shop):
    shop.write({"seisin.toml": (RELEASED / "policy.toml").read_text()})
    shop.commit_all()
    one = worktree(shop, "one")
    shutil.copytree(RELEASED / "state", one / ".seisin")
    own = ("--state-dir", ".seisin")
    readers = (("export",), ("log", "runs"), ("handoffs", "--all"), ("requests", "--all"))

    def read(reader, *flags):
        json_flag = [] if reader == ("export",) else ["--json"]
        done = shop.cli(*reader, *flags, *json_flag, cwd=one)
        found = [json.loads(line) for line in done.stdout.splitlines()]
        found = found if reader == ("export",) else found[0]
        return [{k: v for k, v in each.items() if "seq" not in k} for each in found]

    before = [read(reader, *own) for reader in readers]
    head = listed(shop, one, "log", "verify", *own)[0]["head"]
    assert all(before)
    shop.sh("backend", "echo > unowned-in-main", "--run-id", "mine")
    for _ in range(2):
        (one / ".seisin/teamwork.db").touch()  # so that it is looked at again
        for reader, old in zip(readers, before, strict=True):
            new = read(reader)
            assert [each for each in new if each in old] == old and len(new) <= len(old) + 1
    assert [read(reader, *own) for reader in readers] == before, "the old folder is as it was"
    assert shop.cli("log", "verify", "--head", head, cwd=one).returncode == 0
    shop.call(
        "sqlite3", one / ".seisin/journal.db", "UPDATE entries SET target = 'x' WHERE seq = 2"
    )
    assert shop.cli("log", "verify", cwd=one).returncode == 1


def test_two_runs_with_one_id_stay_apart(shop):
    shop.commit_all()
    one = worktree(shop, "one")
    shop.sh("frontend", "exit 3", "--run-id", "r", "--state-dir", ".seisin", cwd=one)
    shop.sh("frontend", "exit 4", "--run-id", "r")
    runs = listed(shop, one, "log", "runs")[0]
    assert [(run["id"], run["status"]) for run in runs] == [("r", 4), ("r.one", 3)]
