"""One script of denials gives one list of events, on every kernel and under every tracer."""

import socket
import subprocess

import pytest

from tests.kernels.support import NO_BTF, mounted
from tests.support import SHOP, SHOP_FILES
from tools.guests.kernels import current

POLICY = SHOP + '\n[roles.reviewer]\nwrites = ["src/api/shared/**"]\n\n[keys]\ndir = ".secrets"\n'
FILES = SHOP_FILES | {
    ".secrets/token": "made-up\n",
    **{
        f"src/{side}/{name}": "" for side in ("api", "web") for name in ("old", "empty/", "shared/")
    },
}

# Only calls that x86-64 and arm64 share. It prints the errno of each act, in the folder argv[1].
SCRIPT = """
import errno, os, socket, sys, _thread
side, port, daemon, pid = sys.argv[1:]
here = os.open(".", os.O_RDONLY)
there = os.open(side, os.O_RDONLY)
both = {"src_dir_fd": here, "dst_dir_fd": there}

def attempt(act, *arguments, **options):
    try:
        act(*arguments, **options)
        print("ok", flush=True)
    except OSError as error:
        print(errno.errorcode[error.errno], flush=True)

def in_thread(*arguments):
    (done := _thread.allocate_lock()).acquire()
    _thread.start_new_thread(lambda: (attempt(*arguments), done.release()), ())
    done.acquire()

attempt(os.open, f"{side}/old", os.O_WRONLY)
attempt(os.open, f"src/web/../../{side}/new", os.O_WRONLY | os.O_CREAT)
attempt(os.open, "shared/new", os.O_WRONLY | os.O_CREAT, dir_fd=there)
attempt(os.truncate, f"{side}/old", 0)
attempt(os.chmod, "old", 0o600, dir_fd=there)
attempt(os.utime, "old", (1, 1), dir_fd=there)
attempt(os.mkdir, "folder", dir_fd=there)
attempt(os.mkfifo, "fifo", dir_fd=there)
attempt(os.symlink, "old", "symlink", dir_fd=there)
attempt(os.link, "src/web/cart.js", "link", **both)
attempt(os.rename, "src/web/cart.js", "renamed", **both)
attempt(os.rmdir, "empty", dir_fd=there)
in_thread(os.open, f"{side}/threaded", os.O_WRONLY | os.O_CREAT)
if os.fork() == 0:
    attempt(os.unlink, "old", dir_fd=there)
    os._exit(0)
os.wait()
attempt(os.open, ".secrets/token", os.O_RDONLY)
attempt(socket.socket().connect, ("127.0.0.1", int(port)))
attempt(socket.socket(socket.AF_UNIX).connect, daemon)
attempt(os.kill, int(pid), 18)
"""
BACKEND = ("backend",)
FILE_EVENTS = [
    ("openat", "src/api/old", BACKEND),
    ("openat", "src/api/new", BACKEND),
    ("openat", "src/api/shared/new", ("backend", "reviewer")),
    ("truncate", "src/api/old", BACKEND),
    ("fchmodat", "src/api/old", BACKEND),
    ("utimensat", "src/api/old", BACKEND),
    ("mkdirat", "src/api/folder", BACKEND),
    ("mknodat", "src/api/fifo", BACKEND),
    ("symlinkat", "src/api/symlink", BACKEND),
    ("linkat", "src/api/link", BACKEND),
    ("renameat", "src/api/renamed", BACKEND),
    ("unlinkat", "src/api/empty", BACKEND),
    ("openat", "src/api/threaded", BACKEND),
    ("unlinkat", "src/api/old", BACKEND),
]
# BCC compiles against the running kernel's headers, which only a guest is sure to have.
TRACERS = [("root", "ebpf"), ("user", "seccomp")]
TRACERS += [("root", "bcc")] if current() and current().headers else []


@pytest.fixture
def outsiders():
    """Start a port, a socket and a process outside the run; gives the script's arguments."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as daemon:
        sleepers = []

        def start(repo):
            daemon.bind(str(repo.base / "daemon.sock"))
            daemon.listen()
            repo.hand_over()
            user = repo.user and repo.user.pw_uid
            sleepers.append(subprocess.Popen(["sleep", "600"], user=user))
            return server.getsockname()[1], daemon.getsockname(), sleepers[0].pid

        yield start
        for sleeper in sleepers:
            sleeper.kill()
            sleeper.wait()


@pytest.mark.timeout(0)  # the run has its own limit, long enough for an emulated compiler
@pytest.mark.parametrize(("who", "tracer"), TRACERS)
def test_one_script_of_denials_gives_the_same_events(make_repo, outsiders, who, tracer):
    repo = make_repo(POLICY, FILES, user=who)
    port, daemon, pid = outside = outsiders(repo)
    # With BTF hidden, `auto` must find its way to BCC.
    prefix, flag = (mounted(NO_BTF), "auto") if tracer == "bcc" else ((), tracer)
    script = (repo.python, "-BISc", SCRIPT, "src/api", *outside)
    run = (repo.command, "run", "frontend", "--tracer", flag, "--")
    done = repo.call(*prefix, *run, *script, timeout=900)

    assert f"tracer {tracer}" in done.stderr
    assert done.stdout.split() == ["EACCES"] * (len(FILE_EVENTS) + 3) + ["EPERM"], done.stderr
    events = repo.events()
    assert sorted((e["syscall"], e["target"], tuple(e["owners"])) for e in events) == sorted(
        [
            *FILE_EVENTS,
            ("openat", ".secrets/token", ()),
            ("connect", f"127.0.0.1:{port}", ()),
            ("connect", daemon, ()),
            ("kill", str(pid), ()),
        ]
    )
    assert {event["count"] for event in events} == {1}
    sources = {event["source"] for event in events if event["syscall"] in ("unlinkat", "mkdirat")}
    assert sources == {"broker" if tracer == "seccomp" else "kernel"}


def test_the_script_succeeds_where_it_is_allowed(make_repo, outsiders):
    repo = make_repo(POLICY, FILES, user="user")
    script = (repo.python, "-BISc", SCRIPT)
    outside = outsiders(repo)
    confined = repo.cli("run", "frontend", "--", *script, "src/web", *outside).stdout.split()
    assert confined[: len(FILE_EVENTS)] == ["ok"] * len(FILE_EVENTS)
    repo.write(SHOP_FILES)
    assert repo.call(*script, "src/api", *outside).stdout.split() == ["ok"] * len(confined)
