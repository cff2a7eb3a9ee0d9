"""The main job: what a role may not touch stays as it was, and each denial names its owner."""

import os
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from seisin_linux.linux.features import detect
from tests.support import NOBODY, SHOP_FILES, need, wait_for

FILES = SHOP_FILES | {
    f"src/{side}/{name}": "content"
    for side in ("api", "web")
    for name in ("written", "deleted", "renamed", "truncated")
}

# Each takes the folder as its argument, tries the same five acts, and prints how many worked.
SH = """
worked=0
for act in 'echo x >> $1/written' 'echo x > $1/created' 'rm -f $1/deleted' \
    'mv $1/renamed $1/moved' 'true > $1/truncated'; do
  (eval "$act") && worked=$((worked + 1))
done
echo $worked
"""
PYTHON = """
import os, sys
os.chdir(sys.argv[1])
def works(act):
    try:
        act()
    except PermissionError:
        return False
    return True
print(sum(map(works, [
    lambda: open("written", "a").write("x"), lambda: open("created", "x"),
    lambda: os.unlink("deleted"), lambda: os.rename("renamed", "moved"),
    lambda: os.truncate("truncated", 0),
])))
"""
NODE = """
const fs = require("fs/promises");
process.chdir(process.argv[1]);
Promise.allSettled([
  fs.appendFile("written", "x"), fs.writeFile("created", "x"), fs.unlink("deleted"),
  fs.rename("renamed", "moved"), fs.truncate("truncated"),
]).then((acts) => console.log(String(acts.filter((act) => act.status == "fulfilled").length)));
"""
STATIC = """
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
int main(int count, char **arguments) {
    int folder = open(arguments[1], O_RDONLY);
    return fchdir(folder) || printf("%d\\n",
        (write(openat(folder, "written", O_WRONLY | O_APPEND), "x", 1) == 1) +
        (openat(folder, "created", O_WRONLY | O_CREAT, 0644) >= 0) +
        !unlinkat(folder, "deleted", 0) + !renameat(folder, "renamed", folder, "moved") +
        !truncate("truncated", 0)) < 0;
}
"""
SYSCALLS = {
    "written": {"openat"},
    "created": {"openat"},
    "deleted": {"unlink", "unlinkat"},
    "renamed": {"rename", "renameat", "renameat2"},
    "truncated": {"truncate", "openat"},
}

WAYS = """
import os, subprocess, threading
def attempt(path, **options):
    try:
        os.open(path, os.O_WRONLY | os.O_CREAT, **options)
    except PermissionError:
        pass
attempt("src/api/relative")
attempt("dirfd", dir_fd=os.open("src/api", os.O_RDONLY))
attempt("src/web/../api/dots")
os.symlink("../api", "src/web/folder")
attempt("src/web/folder/symlink")
os.symlink("../api/dangling", "src/web/file")
attempt("src/web/file")
attempt(f"/proc/self/fd/{os.open('src/api', os.O_RDONLY)}/proc")
thread = threading.Thread(target=attempt, args=["src/api/thread"])
thread.start()
thread.join()
subprocess.run(["sh", "-c", "sh -c 'true > src/api/grandchild'; true"])
done, held = os.pipe()
if os.fork() == 0:
    parent = os.getpid()
    if os.fork() == 0:
        os.setsid()
        while os.getppid() == parent:
            os.sched_yield()
        attempt("src/api/orphan")
    os._exit(0)
os.close(held)
os.read(done, 1)
for turn in range(20):
    if os.fork() == 0:
        attempt(f"src/api/brief-{turn}")
        os._exit(0)
    os.wait()
"""
BY_WAY = ["relative", "dirfd", "dots", "symlink", "dangling", "proc", "thread", "grandchild"]
BY_WAY += ["orphan", *(f"brief-{turn}" for turn in range(20))]


@pytest.fixture(params=["auto", "sys_exit"])
def repo(request, make_repo):
    made = make_repo(files=FILES, user="root")
    made.env["SEISIN_BPF_ATTACH"] = request.param
    return made


@pytest.fixture(params=[(), ("--no-broker",)], ids=["broker", "no-broker"])
def flags(request):
    return ("--tracer", "ebpf", *request.param)


@pytest.fixture(scope="session")
def static_binary(workspace):
    need(shutil.which("cc"), "a C compiler")
    target = workspace / "static-acts"
    subprocess.run(["cc", "-static", "-xc", "-", "-o", target], input=STATIC.encode(), check=True)
    return target


@pytest.fixture(params=["sh", "python", "node", "static"])
def program(request, repo):
    if request.param == "static":
        return [request.getfixturevalue("static_binary")]
    if request.param == "node":
        need(shutil.which("node"), "Node")
        return [shutil.which("node"), "-e", NODE]
    return ["sh", "-c", SH, "sh"] if request.param == "sh" else [repo.python, "-BIc", PYTHON]


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def counts(events):
    assert events
    for event in events:
        # Below ABI 3 Landlock cannot deny truncate(2), so a broker, if there is one, reports it.
        assert event["source"] == "kernel" or (
            event["syscall"] == "truncate" and not detect().truncate
        )
        assert event["owners"] == ["backend"]
    return Counter(e["target"] for e in events for _ in range(e["count"]))


def test_five_acts_work_at_home_and_are_denied_and_named_next_door(repo, flags, program):
    before = contents(repo.root / "src/api")
    both = '"$@" src/web; "$@" src/api'
    done = repo.cli("run", "frontend", *flags, "--", "sh", "-c", both, "sh", *program)
    # A stated limit: below ABI 3, without the broker, truncate(2) is denied at home too.
    calls_truncate = NODE not in program and SH not in program
    shut = calls_truncate and "--no-broker" in flags and not detect().truncate
    assert done.stdout.split() == ["4" if shut else "5", "0"], done.stderr
    assert contents(repo.root / "src/api") == before
    home = contents(repo.root / "src/web")
    assert home.keys() == {"cart.js", "written", "created", "moved", "truncated"}
    assert home["written"].startswith("contentx") and bool(home["truncated"]) == shut
    events = repo.events()
    assert counts(events) == {f"src/api/{name}": 1 for name in SYSCALLS}
    for event in events:
        name = os.path.basename(event["target"])
        assert event["syscall"] in SYSCALLS[name] and event["errno"] == "EACCES"
        assert event.get("other") == ("src/api/moved" if name == "renamed" else None)


def test_the_target_is_whole_by_every_way_and_from_every_descendant(repo, flags):
    done = repo.py("frontend", WAYS, *flags)
    assert done.returncode == 0, done.stderr
    assert counts(repo.events()) == {f"src/api/{name}": 1 for name in BY_WAY}


def test_two_roles_at_once_never_get_each_others_events(repo, flags):
    script = "touch src/$1/up; until [ -e src/$2/up ]; do sleep 0.02; done; "
    script += "for n in 1 2 3; do mkdir src/$2/$n; done; "
    script += "touch src/$1/over; until [ -e src/$2/over ]; do sleep 0.02; done"
    runs = [
        repo.start("run", role, *flags, "--", "sh", "-c", script, "sh", *sides)
        for role, *sides in (("frontend", "web", "api"), ("backend", "api", "web"))
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert sorted((e["role"], e["target"], *e["owners"]) for e in repo.events()) == [
        *(("backend", f"src/web/{n}", "frontend") for n in (1, 2, 3)),
        *(("frontend", f"src/api/{n}", "backend") for n in (1, 2, 3)),
    ]


def test_ordinary_permissions_and_outsiders_make_no_event(repo, flags):
    (repo.root / "src/web/written").chmod(0o444)
    script = "true > src/web/written; echo $? > src/web/status; read line; mkdir src/api/control"
    run = repo.start("run", "frontend", *flags, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    status = repo.root / "src/web/status"
    assert wait_for(lambda: status.exists() and status.read_text()) != "0\n"
    outsider = subprocess.run(["mkdir", repo.root / "src/api/out"], user=1, capture_output=True)
    assert b"Permission denied" in outsider.stderr
    run.communicate("go\n")
    assert counts(repo.events()) == {"src/api/control": 1}


def test_writing_to_dev_stderr_makes_no_event(repo, flags):
    with open(repo.root / "src/web/log", "w") as log:
        done = repo.sh("frontend", "echo hello >> /dev/stderr", *flags, "--quiet", stderr=log)
    assert done.returncode == 0 and "hello" in repo.read("src/web/log")
    assert repo.events() == []


def test_counts_and_lost_add_up_with_a_tiny_ring_and_a_stopped_supervisor(repo):
    source = """
import os, sys
print(flush=True); sys.stdin.readline()
for turn in range(3000):
    try: os.mkdir(f"src/api/{turn // 2}")
    except PermissionError: pass
print(flush=True)
"""
    command = ("run", "frontend", "--tracer", "ebpf", "--no-broker", "--quiet", "--", repo.python)
    options = {"stdin": subprocess.PIPE, "env": {"SEISIN_BPF_RING": "4096"}}
    run = repo.start(*command, "-BIc", source, **options)
    run.stdout.readline()
    run.send_signal(signal.SIGSTOP)
    print(file=run.stdin, flush=True)
    run.stdout.readline()
    run.send_signal(signal.SIGCONT)
    assert run.wait() == 0
    by_kind = Counter(e["kind"] for e in repo.events() for _ in range(e["count"]))
    assert by_kind["file"] > 0 and by_kind["lost"] > 0 and by_kind.total() == 3000


def test_a_mistyped_setting_stops_the_launch(shop):
    done = shop.sh("frontend", "mkdir src/web/started", env={"SEISIN_BPF_RING": "4M"})
    assert done.returncode == 2 and "SEISIN_BPF_RING is '4M'" in done.stderr
    assert not (shop.root / "src/web/started").exists()


def test_under_sudo_the_ring_is_still_read_once_root_is_dropped(make_repo, public_bin):
    repo = make_repo(user="root")
    repo.user, repo.command = NOBODY, str(public_bin / "seisin-linux")
    repo.hand_over()
    sudo = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid), "SUDO_USER": "nobody"}
    command = [repo.command, "run", "frontend", "--", "sh", "-c", "id -u; mkdir src/api/new"]
    done = subprocess.run(command, cwd=repo.root, env=repo.env | sudo, capture_output=True)
    assert int(done.stdout) == NOBODY.pw_uid, done.stderr
    assert counts(repo.events()) == {"src/api/new": 1}


def test_in_a_container_the_pid_is_the_one_that_the_supervisor_sees(repo):
    container = ("unshare", "--pid", "--fork", "--mount-proc")
    script = "echo $$; exec mkdir src/api/new"
    done = repo.call(*container, repo.command, "run", "frontend", "--", "sh", "-c", script)
    assert [(e["source"], e["pid"]) for e in repo.events()] == [("kernel", int(done.stdout))]
