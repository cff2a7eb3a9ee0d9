"""The rules that keep the broker sound, each tried from inside a real run."""

import errno
import os
import platform
import shutil
import subprocess
import textwrap

import pytest

from seisin_linux.linux.syscalls import NR
from tests.support import SHOP_FILES, need

TRIES = int(os.environ.get("SEISIN_RACE_TRIES", 5000))

# `own` is served by the broker, as it holds an exception; `floor` by Landlock.
POLICY = """\
[roles.me]
writes = ["own/**", "floor/**", "*.md"]
never_writes = ["own/shut/**", "own/later/shut"]

[roles.other]
writes = ["src/api/**"]
"""
FOREIGN = "src/api/prices.js"
PRELUDE = f"""
import ctypes, errno, fcntl, os, signal, stat, struct, sys, threading, time
libc = ctypes.CDLL(None, use_errno=True)
NR, FOREIGN, TRIES = {NR!r}, {FOREIGN!r}, {TRIES}
def call(name, *args):
    words = [a.encode() if isinstance(a, str) else a for a in args]
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in words]
    result = libc.syscall(NR[name], *words)
    if result < 0: raise OSError(ctypes.get_errno(), name)
    return result
def fails(act, *args, **more):
    try: act(*args, **more)
    except OSError as error: return errno.errorcode[error.errno]
"""


@pytest.fixture
def repo(make_repo, who):
    return make_repo(POLICY, SHOP_FILES | {"own/file": "own", "floor/file": "floor"}, user=who)


def inside(repo, source, *flags, role="me"):
    done = repo.py(role, PRELUDE + textwrap.dedent(source), *flags, timeout=3000)
    assert done.returncode == 0, done.stderr
    return done.stdout


def state_of(path):
    info = os.stat(path)
    return info.st_mode, info.st_mtime_ns, info.st_ctime_ns, path.read_bytes()


def test_an_open_keeps_the_callers_umask_and_flags(repo):
    inside(repo, """
        os.umask(0o027)
        fd = os.open("own/new", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.mkdir("own/folder")
        assert [os.stat(p).st_mode & 0o777 for p in ("own/new", "own/folder")] == [0o640, 0o750]
        assert fcntl.fcntl(fd, fcntl.F_GETFL) & (os.O_APPEND | os.O_NONBLOCK) == os.O_APPEND
        assert not os.get_inheritable(fd)
        assert os.get_inheritable(call("openat", -100, "own/new", os.O_WRONLY))
        assert fails(os.open, "own/new", os.O_CREAT | os.O_EXCL) == "EEXIST"
        os.symlink("new", "own/link")
        assert fails(os.open, "own/link", os.O_WRONLY | os.O_NOFOLLOW) == "ELOOP"
        assert fails(os.open, FOREIGN, os.O_PATH | os.O_WRONLY) is None
    """)  # fmt: skip
    assert repo.events() == []


def test_a_nameless_file_gets_a_name_only_in_the_territory(repo):
    inside(repo, """
        fd = os.open("own", os.O_TMPFILE | os.O_WRONLY, 0o600)
        os.write(fd, b"made"); os.fchmod(fd, 0o644)
        unnamed = f"/proc/self/fd/{fd}"
        assert fails(call, "linkat", -100, unnamed, -100, "other.json", 0x400) == "EACCES"
        call("linkat", -100, unnamed, -100, "NEW.md", 0x400)
        assert fails(os.open, "src/api", os.O_TMPFILE | os.O_WRONLY) == "EACCES"
    """)  # fmt: skip
    assert repo.read("NEW.md") == "made"


def test_proc_self_and_dev_fd_mean_the_caller(repo):
    inside(repo, """
        own, foreign = os.open("own", os.O_PATH), os.open(FOREIGN, os.O_RDONLY)
        open(f"/proc/self/fd/{own}/a", "w"); open(f"/dev/fd/{own}/b", "w")
        open("/proc/thread-self/cwd/own/c", "w")
        open(f"/dev/fd/{os.open('own/file', os.O_RDONLY)}", "w").write("reopened")
        assert fails(open, f"/proc/self/fd/{foreign}", "w") == "EACCES"
        assert fails(os.chmod, f"/proc/self/fd/{foreign}", 0) == "EACCES"
        open(f"/dev/fd/{os.pipe()[1]}", "w")
    """)  # fmt: skip
    assert sorted(os.listdir(repo.root / "own")) == ["a", "b", "c", "file"]
    assert repo.read("own/file") == "reopened"
    assert {event["target"] for event in repo.events()} == {FOREIGN}


def test_the_broker_reads_no_other_process_for_the_caller(make_repo, who):
    repo = make_repo('[keys]\ndir = "keys"\n' + POLICY, {"keys/": "", "own/": ""}, user=who)
    other = repo.start("run", "other", "--", "sh", "-c", "echo $$; exec sleep 600")
    inside(repo, f"""
        assert open("/proc/self/environ").read()
        for pid in ({int(other.stdout.readline())}, {other.pid}, os.getppid()):
            os.symlink(f"/proc/{{pid}}/environ", f"own/{{pid}}")
            for path in (f"/proc/{{pid}}/environ", f"own/{{pid}}", f"/proc/{{pid}}/mem"):
                assert fails(open, path, "rb") == "EACCES", path
    """)  # fmt: skip


def test_an_open_that_waits_for_a_fifo_holds_up_nothing_else(repo):
    assert inside(repo, """
        os.mkfifo("own/fifo")
        writer = threading.Thread(target=lambda: open("own/fifo", "w").write("through"))
        writer.start(); time.sleep(0.1)
        open("own/meanwhile", "w")
        print(open("own/fifo").read())
    """) == "through\n"  # fmt: skip


def test_a_program_can_be_run_as_soon_as_it_is_written(repo):
    inside(repo, """
        for n in range(30):
            fd = os.open(f"own/p{n}", os.O_WRONLY | os.O_CREAT, 0o755)
            os.write(fd, b"#!/bin/sh\\n"); os.close(fd)
            assert os.waitpid(os.posix_spawn(f"own/p{n}", ["p"], {}), 0)[1] == 0
    """)  # fmt: skip


def test_a_folder_that_carries_a_rule_is_copied_and_not_renamed(repo):
    inside(repo, 'assert fails(os.rename, "floor", "own/floor") == "EXDEV"')
    assert repo.sh("me", "mv floor own/floor").returncode == 0
    assert repo.read("own/floor/file") == "floor"


def test_a_signal_never_makes_a_call_happen_twice(repo):
    inside(repo, """
        signal.signal(signal.SIGALRM, lambda *_: None); signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        for n in range(TRIES // 10):
            os.mkdir("own/once"); os.rmdir("own/once")
        signal.setitimer(signal.ITIMER_REAL, 0)
    """)  # fmt: skip


METADATA = """
def acts(path):
    fd, value = os.open(path, os.O_RDONLY), ctypes.create_string_buffer(b"v")
    xattr_args = struct.pack("QII", ctypes.addressof(value), 1, 0)
    yield "chmod", lambda: os.chmod(path, 0o600)
    yield "fchmod", lambda: os.fchmod(fd, 0o640)
    yield "fchmodat2", lambda: call("fchmodat2", fd, "", 0o660, 0x1000)
    yield "chown", lambda: os.chown(path, -1, os.getgid())
    yield "fchown", lambda: os.fchown(fd, os.getuid(), -1)
    yield "lchown", lambda: os.lchown(path, -1, -1)
    yield "utimensat", lambda: os.utime(path, (1, 2))
    yield "futimens", lambda: os.utime(fd)
    if "utime" in NR:
        yield "utime", lambda: call("utime", path, struct.pack("2q", 3, 4))
        yield "utimes", lambda: call("utimes", path, struct.pack("4q", 5, 6, 7, 8))
        yield "futimesat", lambda: call("futimesat", -100, path, None)
    yield "setxattr", lambda: os.setxattr(path, "user.a", b"v")
    yield "fsetxattr", lambda: os.setxattr(fd, "user.b", b"v")
    yield "setxattrat", lambda: call("setxattrat", -100, path, 0, "user.c", xattr_args, 16)
    yield "removexattr", lambda: os.removexattr(path, "user.a")
    yield "fremovexattr", lambda: os.removexattr(fd, "user.b")
    yield "removexattrat", lambda: call("removexattrat", -100, path, 0, "user.c")
    yield "file_setattr", lambda: call("file_setattr", -100, path, bytes(24), 24, 0)
    yield "setflags", lambda: fcntl.ioctl(fd, 0x40086602, struct.pack("i", 0x80040))
    yield "fssetxattr", lambda: fcntl.ioctl(fd, 0x401C5820, bytes(28))
    yield "truncate", lambda: os.truncate(path, 1)
    yield "read and truncate", lambda: os.open(path, os.O_RDONLY | os.O_TRUNC)
    yield "openat2", lambda: call("openat2", -100, path, struct.pack("3Q", os.O_TRUNC, 0, 0), 24)
for name, act in acts(%r):
    print(name, fails(act))
"""


def test_modes_times_and_attributes_follow_the_write_verdict(repo):
    before = state_of(repo.root / FOREIGN)
    denied = inside(repo, METADATA % FOREIGN).splitlines()
    assert [line for line in denied if not line.endswith("EACCES")] == []
    assert state_of(repo.root / FOREIGN) == before
    assert sum(e["count"] for e in repo.events("--owner", "other")) == len(denied)
    allowed = inside(repo, METADATA % "own/file").splitlines()
    free = repo.call(repo.python, "-BIc", PRELUDE + METADATA % "floor/file").stdout.splitlines()
    # The broker does newer calls with older ones, so it has them on a kernel that lacks them.
    assert all(a == b or b.endswith("ENOSYS") for a, b in zip(allowed, free, strict=True))
    assert allowed[:3] == ["chmod None", "fchmod None", "fchmodat2 None"]


def test_openat2_keeps_its_restrictions(repo):
    inside(repo, """
        def openat2(folder, path, resolve):
            how = struct.pack("3Q", os.O_WRONLY | os.O_CREAT, 0o600, resolve)
            return fails(call, "openat2", os.open(folder, os.O_PATH), path, how, 24)
        os.symlink("file", "own/link")
        assert openat2("own", "link", 0) is None and openat2("own", "link", 4) == "ELOOP"
        assert openat2("own", "../A.md", 0) is None and openat2("own", "../B.md", 8) == "EXDEV"
        assert openat2("own", "/rooted", 16) is None and os.path.exists("own/rooted")
    """)  # fmt: skip


def test_calls_that_would_go_around_the_filter_are_shut(repo):
    source = 'print(fails(call, "io_uring_setup", 1, ctypes.create_string_buffer(120)))'
    assert inside(repo, source) == inside(repo, source, "--no-broker", role="other") == "ENOSYS\n"
    assert repo.call(repo.python, "-BIc", PRELUDE + source).stdout == "None\n"


def test_the_32_bit_entry_is_shut(shop):
    need(platform.machine() == "x86_64" and shutil.which("cc"), "a C compiler for x86-64")
    source = """static char path[] = "src/api/prices.js";
        int main(void) { int r;
        __asm__ volatile("int $0x80" : "=a"(r) : "a"(15), "b"(path), "c"(0600));
        return -r; }"""
    subprocess.run(
        ["cc", "-no-pie", "-xc", "-o", shop.root / "chmod32", "-"],
        input=source.encode(),
        check=True,
    )
    assert shop.sh("frontend", "./chmod32").returncode == errno.ENOSYS
    assert shop.call("./chmod32").returncode == 0


def test_what_the_kernel_answers_first_makes_no_event(repo):
    script = (
        "mkdir -p src/api && rm -f src/api/missing && ! cat src/api/missing && ! mkdir src/api/a/b"
    )
    assert repo.sh("me", script).returncode == 0
    inside(
        repo,
        'os.open(FOREIGN, os.O_CREAT | os.O_RDONLY); assert fails(open, "src", "w") == "EISDIR"',
    )
    assert repo.events() == []


def test_a_caller_that_cannot_be_read_keeps_only_the_floor(repo):
    before = state_of(repo.root / FOREIGN)
    inside(repo, """
        libc.prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
        assert fails(open, "floor/new", "w") is None
        assert fails(open, "NEW.md", "w") == fails(os.chmod, FOREIGN, 0) == "EACCES"
    """)  # fmt: skip
    assert state_of(repo.root / FOREIGN) == before
    assert "unreadable" in {event["reason"] for event in repo.events()}


@pytest.mark.parametrize(("policy", "trapped"), [("", False), ('[keys]\ndir = "keys"\n', True)])
def test_reads_are_trapped_only_if_the_plan_says_why(make_repo, policy, trapped):
    """With the supervisor stopped, a call that needs the broker waits, and /proc shows it."""
    import psutil

    from tests.support import wait_for

    repo = make_repo(policy + POLICY)
    assert ("keys is hidden" in repo.cli("check", "me").stdout) == trapped
    source = f"import os; print(os.getpid(), flush=True); input(); open({FOREIGN!r}); os._exit(0)"
    run = repo.start("run", "me", "--", repo.python, "-BIc", source, stdin=subprocess.PIPE)
    command = psutil.Process(int(run.stdout.readline()))
    supervisor = psutil.Process(run.pid)
    supervisor.suspend()
    wait_for(lambda: supervisor.status() == psutil.STATUS_STOPPED)
    print(file=run.stdin, flush=True)

    def outcome():
        try:
            with open(f"/proc/{command.pid}/syscall") as file:
                return "waits" if file.read().startswith(f"{NR['openat']} ") else None
        except OSError:
            return "ended"

    assert wait_for(outcome) == ("waits" if trapped else "ended")
    supervisor.resume()
    assert run.wait() == 0


RACES = {
    "a thread flips the path": """
        names = [name.encode() + b"\\0" for name in ("own/file", FOREIGN, "floor/file", FOREIGN)]
        import mmap
        shared = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE)
        path = (ctypes.c_char * 64).from_buffer(shared)
        def flip():
            while True:
                for name in names: ctypes.memmove(path, name, len(name))
        sys.setswitchinterval(1e-5)
        threading.Thread(target=flip, daemon=True).start()
    """,
    "a process swaps a symlink": """
        os.symlink("../own", "floor/way"); os.symlink("../src/api", "floor/back")
        open("own/prices.js", "w")
        path = b"floor/way/prices.js"
        if os.fork() == 0:
            libc.prctl(1, signal.SIGKILL, 0, 0, 0)
            while True: call("renameat2", -100, "floor/way", -100, "floor/back", 2)
    """,
}


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("race", RACES)
def test_a_race_never_changes_a_denied_file(repo, race, shortcut):
    before = state_of(repo.root / FOREIGN)
    outcomes = inside(repo, textwrap.dedent(RACES[race]) + textwrap.dedent("""
        acts = [
            lambda: os.close(call("openat", -100, path, os.O_WRONLY | os.O_TRUNC)),
            lambda: os.close(call("openat", -100, path, os.O_RDONLY | os.O_TRUNC)),
            lambda: call("fchmodat", -100, path, 0o600),
            lambda: call("utimensat", -100, path, None, 0),
            lambda: call("truncate", path, 0),
        ]
        print(*{fails(acts[n % len(acts)]) for n in range(TRIES)}, flush=True)
        os._exit(0)
    """))  # fmt: skip
    assert state_of(repo.root / FOREIGN) == before
    assert {"None", "EACCES"} <= set(outcomes.split())


def test_a_folder_swapped_in_under_a_rename_does_not_stay_where_it_may_not(repo):
    """`floor/a` is by turns a file and a folder that holds `shut`, as it moves to `own/later`."""
    inside(repo, """
        os.makedirs("floor/b/shut"); open("floor/a", "w")
        swapper = os.fork()
        while swapper == 0:
            fails(call, "renameat2", -100, "floor/a", -100, "floor/b", 2)
        moved = 0
        for _ in range(TRIES // 5):
            if fails(os.rename, "floor/a", "own/later") is None:
                assert not os.path.exists("own/later/shut")
                os.rename("own/later", "floor/a"); moved += 1
        os.kill(swapper, 9)
        assert moved
    """)  # fmt: skip
