"""`memory` and `processes`, as an ordinary user in a cgroup that root has delegated."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import NOBODY, SHOP

MOUNT = Path("/sys/fs/cgroup")
POLICY = f'{SHOP}memory = "64M"\nprocesses = 5\n'
# Forks past the limit, asks for a place in the supervisors' cgroup, and then takes 100 MB.
GREEDY = """
import ctypes, os, struct, sys, time
started = 0
try:
    while started < 8:
        started += 1 if os.fork() else time.sleep(600)
except BlockingIOError:
    pass
print(started, flush=True)
cgroup = os.open(sys.argv[1], os.O_PATH)
arguments = struct.pack("11Q", 1 << 33, 0, 0, 0, 17, 0, 0, 0, 0, 0, cgroup)  # CLONE_INTO_CGROUP
child = ctypes.CDLL(None).syscall(435, arguments, len(arguments))
if child == 0:
    os._exit(0)
print("cloned" if child > 0 else "held", flush=True)
print(len(b"x" * 100_000_000))
"""


@pytest.fixture
def scope():
    if not (MOUNT / "cgroup.procs").exists():
        subprocess.run(["mount", "-t", "cgroup2", "none", MOUNT], check=True)
    (MOUNT / "cgroup.subtree_control").write_text("+memory +pids")
    scope = MOUNT / f"scope-{os.urandom(4).hex()}"
    (scope / "seisin-supervisors").mkdir(parents=True)
    subprocess.run(["chown", "-R", str(NOBODY.pw_uid), scope], check=True)
    return scope


def started_in(scope, repo, *arguments):
    """As `systemd-run --scope` does it: root moves the process, which then becomes the user."""
    become = f"setpriv --reuid={NOBODY.pw_uid} --regid={NOBODY.pw_gid} --clear-groups"
    script = f'echo $$ > {scope}/cgroup.procs && exec {become} "$@"'
    command = ["sh", "-c", script, "sh", repo.command, *map(str, arguments)]
    return subprocess.run(command, cwd=repo.root, env=repo.env, capture_output=True, text=True)


def test_a_run_is_held_to_its_limits_and_says_so(make_repo, scope):
    repo = make_repo(POLICY, user="user")
    command = ("--", repo.python, "-SIc", GREEDY, scope / "seisin-supervisors")
    free = started_in(scope, repo, "run", "frontend", *command)
    assert free.stdout.split() == ["8", "cloned", "100000000"], free.stderr
    held = started_in(scope, repo, "run", "backend", *command)
    assert (held.returncode, held.stdout.split()) == (137, ["4", "held"]), held.stderr
    assert "`memory` of 64 MiB" in held.stderr and "`processes` of 5" in held.stderr
    assert not list(scope.glob("seisin-run-*"))


def test_a_team_shares_its_cgroup_out_to_its_runs(make_repo, scope):
    repo = make_repo(POLICY + 'agent = ["cp", "/proc/self/cgroup", "src/api"]\n', user="user")
    done = started_in(scope, repo, "team", "--until-idle", "--task", "backend=go")
    assert done.returncode == 0, done.stderr
    assert f"{scope.name}/seisin-run-" in repo.read("src/api/cgroup")
