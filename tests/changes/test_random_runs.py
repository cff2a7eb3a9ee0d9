"""Random operations by one role are undone exactly, while another role's stay.

SEISIN_UNDO_OPERATIONS sets how many operations succeed in all; SEISIN_UNDO_SEED picks others.
"""

import json
import os
import random
import signal
import stat
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from seisin_linux.journal.escape import unescape
from tests.changes.churn import OPERATIONS
from tests.changes.support import changes, differences, snapshot, succeed

OPERATIONS_IN_ALL = int(os.environ.get("SEISIN_UNDO_OPERATIONS", 2000))
SEED = os.environ.get("SEISIN_UNDO_SEED", "1")
IN_A_ROUND = 1000

# Landlock covers the first kind of folder, the shortcut serves the second, and Python the third.
POLICY = """\
[roles.one]
writes = ["one/floor/**", "one/served/**", "one/judged/**"]
never_writes = ["one/served/shut/**", "one/judged/**/*.shut"]
env = ["PAUSE"]

[roles.two]
writes = ["two/**"]
"""
ONE = [f"one/{kind}/{n}" for kind in ("floor", "served", "judged") for n in range(6)]
TWO = [f"two/{n}" for n in range(4)]

# The command, killed just before its Nth act on a file.
KILLED_AT = """
import os, sys
left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink", "os.chmod"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), 9)
from seisin_linux.cli.main import main
import seisin_linux.changes.undo
sys.addaudithook(count)
main()
"""  # noqa: E501


def churn(repo, seed, count, folders):
    return [repo.python, "-BI", "../churn.py", f"{SEED}-{seed}", count, *folders]


@pytest.fixture
def filled(make_repo):
    def make(user):
        files = {f"{folder}/": "" for folder in (*ONE, *TWO, "one/served/shut", "../tmp")}
        source = Path(__file__).with_name("churn.py").read_text()
        repo = make_repo(POLICY, files | {"../churn.py": source}, user)
        scratch = {"TMPDIR": str(repo.base / "tmp")}
        for folders in (ONE, TWO):
            for seed in range(3):
                succeed(repo.call(*churn(repo, seed, 20 * len(folders), folders), env=scratch))
        subprocess.run(["chmod", "-R", "u+rwX", scratch["TMPDIR"]], check=True)
        subprocess.run(["find", scratch["TMPDIR"], "-mindepth", "1", "-delete"], check=True)
        return repo

    return make


def assert_all_listed(listed, before, after):
    paths = {unescape(c[key]) for c in listed for key in ("path", "from") if c[key]}
    differing = {
        path
        for path, states in differences(before, after).items()
        if len({state and state[:2] for state in states}) > 1
    }
    folders = {
        p for p in differing if any(stat.S_ISDIR(s[p][0]) for s in (before, after) if p in s)
    }
    assert differing - folders <= paths
    assert all(any(f"{p}/".startswith(f"{folder}/") for p in paths) for folder in folders)
    linked = {p for s in (before, after) for p, (_, _, names) in s.items() if len(names) > 1}
    assert paths <= differing | linked
    assert [c for c in listed if c["doubt"] or not c["kept"]] == []


def as_git_sees(states):
    return {
        path: (stat.S_IFMT(mode), mode & 0o100, content)
        for path, (mode, content, _) in states.items()
        if content is not None
    }


def assert_patch_applies(repo, make_repo, run, before, after):
    patch = succeed(repo.cli("changes", run, "--patch", text=False, errors=None)).stdout
    copy, wanted = make_repo(None, {}), as_git_sees(after)
    # git cannot apply its own diff either where a folder takes the place of a symlink that loops.
    # So such a link is left out, and with it whatever it was renamed to.
    folders = {os.path.dirname(path) for path in after}
    spared = {p for p, (mode, *_) in before.items() if stat.S_ISLNK(mode) and p in folders}
    moved = {unescape(c["path"]) for c in changes(repo, run) if unescape(c["from"] or "") in spared}
    for path, (kind, runnable, content) in as_git_sees(before).items():
        (copy.root / path).parent.mkdir(parents=True, exist_ok=True)
        if kind == stat.S_IFREG:
            (copy.root / path).write_bytes(content)
            (copy.root / path).chmod(0o644 | runnable)
        elif path not in spared:
            os.symlink(content, copy.root / path)
    excluded = (f"--exclude={path}" for path in spared | moved)
    succeed(copy.call("git", "apply", *excluded, input=patch, text=False, errors=None))
    assert differences(as_git_sees(snapshot(copy, "one")), wanted).keys() == moved


def test_one_role_is_undone_exactly_and_the_other_is_kept(filled, make_repo, who):
    repo, done = filled(who), Counter()
    for round in range(max(1, OPERATIONS_IN_ALL // IN_A_ROUND)):
        before = snapshot(repo, "one")
        run = f"one-{round}"
        env = {"PAUSE": "0.8", "SEISIN_SHORTCUT": "0" if round % 4 == 1 else "1"}
        other = repo.start("run", "two", "--", *churn(repo, f"two-{round}", 200, TWO))
        argv = churn(repo, f"{who}-{run}", min(IN_A_ROUND, OPERATIONS_IN_ALL), ONE)
        done += json.loads(
            succeed(repo.cli("run", "one", "--run-id", run, "--", *argv, env=env)).stdout
        )
        assert other.wait() == 0, other.stderr.read()
        after, theirs = snapshot(repo, "one"), snapshot(repo, "two")
        assert_all_listed(changes(repo, run), before, after)
        assert_patch_applies(repo, make_repo, run, before, after)

        succeed(repo.cli("undo", run))
        assert differences(snapshot(repo, "one"), before) == {}
        assert snapshot(repo, "two") == theirs

        succeed(repo.cli("undo"))
        assert differences(snapshot(repo, "one"), after) == {}
        assert snapshot(repo, "two") == theirs
    print(f"{done.total():,} operations: {dict(done)}")
    assert done.keys() == set(OPERATIONS)


def test_it_holds_on_overlayfs_as_in_a_container(filled):
    repo = filled("root")
    for name in ("upper", "work"):
        (repo.base / name).mkdir()
    layers = f"lowerdir={repo.root},upperdir={repo.base}/upper,workdir={repo.base}/work,index=on"
    succeed(repo.call("mount", "-t", "overlay", "-o", layers, "none", repo.root))
    try:
        before = snapshot(repo, "one")
        succeed(repo.cli("run", "one", "--", *churn(repo, "overlay", 300, ONE)))
        assert_all_listed(changes(repo), before, snapshot(repo, "one"))
        succeed(repo.cli("undo"))
        assert differences(snapshot(repo, "one"), before) == {}
    finally:
        subprocess.run(["umount", "-l", repo.root], check=True)


@pytest.mark.parametrize("victims", ["supervisor", "supervisor and reaper"])
def test_a_run_that_is_killed_in_the_middle_is_undone_exactly(filled, victims):
    repo = filled("user")
    before = snapshot(repo, "one")
    once, for_ever = (" ".join(map(str, churn(repo, n, n, ONE))) for n in (300, 10**9))
    run = repo.start("run", "one", "--", "sh", "-c", f"echo $PPID $$; {once}; exec {for_ever}")
    reaper, command = map(int, run.stdout.readline().split())
    assert run.stdout.readline()
    waits = [os.pidfd_open(pid) for pid in (reaper, command)]
    if victims != "supervisor":
        os.kill(reaper, signal.SIGSTOP)
    run.kill()
    run.wait()
    if victims != "supervisor":
        for pidfd in waits:
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    for pidfd in waits:
        os.close(pidfd)
    run.stdout.read()  # until its last process has gone
    assert snapshot(repo, "one") != before
    succeed(repo.cli("undo"))
    assert differences(snapshot(repo, "one"), before) == {}


def test_an_undo_that_is_killed_is_mended_by_running_it_again(filled):
    repo, draw = filled("user"), random.Random(SEED)
    for round in range(max(1, OPERATIONS_IN_ALL // (5 * IN_A_ROUND))):
        before = snapshot(repo, "one")
        succeed(repo.cli("run", "one", "--", *churn(repo, f"kill-{round}", 500, ONE)))
        after, between, patience = snapshot(repo, "one"), [], 10
        while (done := repo.call(repo.python, "-Bc", KILLED_AT, patience, "undo")).returncode:
            assert done.returncode == -signal.SIGKILL, done.stderr
            between.append(snapshot(repo, "one"))
            patience += draw.randrange(15)
        assert sum(state not in (before, after) for state in between) >= 3
        assert differences(snapshot(repo, "one"), before) == {}

        succeed(repo.cli("undo"))  # the whole undo, and not just its last attempt
        assert differences(snapshot(repo, "one"), after) == {}
