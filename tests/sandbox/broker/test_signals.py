import os
import signal

from tests.sandbox.probes import DENIED, assert_allowed, assert_denied, attempt, denials, end, hold

TKILL, TGKILL, SIGQUEUE, TGSIGQUEUE = {
    "x86_64": (200, 234, 129, 297),
    "aarch64": (130, 131, 138, 240),
}[os.uname().machine]
RAW = """
import ctypes, struct
libc = ctypes.CDLL(None, use_errno=True)
queued = struct.pack('iii116x', signal.SIGUSR1, 0, -1)

def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), 'failed')
"""
# Blocked, a signal stays pending, which /proc shows with no race.
BLOCK = "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGIO, signal.SIGURG])"


def pending(pid):
    with open(f"/proc/{pid}/status") as status:
        masks = [int(x.split()[1], 16) for x in status if x.startswith(("SigPnd", "ShdPnd"))]
    return {each for each in signal.Signals if (masks[0] | masks[1]) >> (each - 1) & 1}


def every_way_to_signal(pid):
    calls = {
        "tkill": f"{TKILL}, {pid}, signal.SIGUSR1",
        "tgkill": f"{TGKILL}, {pid}, {pid}, signal.SIGUSR1",
        "sigqueue": f"{SIGQUEUE}, {pid}, signal.SIGUSR1, queued",
        "tgsigqueue": f"{TGSIGQUEUE}, {pid}, {pid}, signal.SIGUSR1, queued",
    }
    return {
        "kill": f"os.kill({pid}, signal.SIGUSR1)",
        "pidfd": f"signal.pidfd_send_signal(os.pidfd_open({pid}), signal.SIGUSR1)",
        **{name: f"{RAW}\nchecked(libc.syscall({call}))" for name, call in calls.items()},
    }


def test_one_run_cannot_signal_another_and_the_denial_names_the_owner(any_shop):
    backend = hold(any_shop, "backend", BLOCK)
    acts = every_way_to_signal(backend.inner_pid)
    assert_denied(any_shop, "frontend", acts)
    assert pending(backend.inner_pid) == set()
    found = denials(any_shop, "signal", "role", "action", "target", "owners")
    assert found == {("frontend", "signal", str(backend.inner_pid), ("backend",))}
    assert_allowed(any_shop, None, acts)
    assert pending(backend.inner_pid) == {signal.SIGUSR1}
    end(backend)


def test_every_way_to_signal_works_inside_a_run(any_shop):
    start = f"{BLOCK}\nimport subprocess\nchild = subprocess.Popen(['sleep', '200'])"
    acts = {"start": start, **every_way_to_signal("child.pid")}
    acts["end"] = "child.terminate(); assert child.wait() == -signal.SIGTERM"
    acts["group"] = (
        "child = subprocess.Popen(['sleep', '200'], start_new_session=True);"
        "os.killpg(child.pid, signal.SIGTERM); assert child.wait() == -signal.SIGTERM"
    )
    assert_allowed(any_shop, "frontend", acts)
    assert denials(any_shop, "signal", "target") == set()


def test_a_run_cannot_signal_its_reaper_or_its_supervisor(any_shop):
    supervisor = "int(open(f'/proc/{os.getppid()}/stat').read().rpartition(')')[2].split()[1])"
    acts = {
        "reaper": "os.kill(os.getppid(), signal.SIGKILL)",
        "supervisor": f"os.kill({supervisor}, signal.SIGKILL)",
    }
    assert_denied(any_shop, "frontend", acts)


def test_a_signal_to_a_shared_group_reaches_only_the_runs_members(any_shop):
    # Both runs start in a process group made for this test.
    backend = hold(any_shop, "backend", BLOCK, process_group=0)
    group = os.getpgid(backend.inner_pid)
    acts = {
        "send": f"{BLOCK}; os.kill(0, signal.SIGURG)",
        "arrived": "assert signal.SIGURG in signal.sigpending()",
    }
    assert_allowed(any_shop, "frontend", acts, process_group=group)
    attempt(any_shop, "frontend", {"named": f"os.killpg({group}, signal.SIGURG)"})
    assert pending(backend.inner_pid) == set()
    assert_allowed(any_shop, None, acts, process_group=group)
    assert pending(backend.inner_pid) == {signal.SIGURG}
    end(backend)


def test_a_descriptor_cannot_be_made_to_signal_another_run(any_shop):
    backend = hold(any_shop, "backend", BLOCK)
    pid = backend.inner_pid
    owners = {
        "F_SETOWN": f"fcntl.fcntl(a, fcntl.F_SETOWN, {pid})",
        "F_SETOWN_EX": f"fcntl.fcntl(a, 15, struct.pack('ii', 1, {pid}))",
        "FIOSETOWN": f"fcntl.ioctl(a, 0x8901, struct.pack('i', {pid}))",
    }
    acts = {
        name: f"import fcntl, struct; a, b = socketpair(); {own}; "
        "fcntl.fcntl(a, fcntl.F_SETFL, os.O_ASYNC); b.send(b'x')"
        for name, own in owners.items()
    }
    # Landlock takes the owner and drops the signal; the broker denies the owner.
    assert set(attempt(any_shop, "frontend", acts).values()) <= {"ok", *DENIED}
    assert pending(pid) == set()
    assert_allowed(any_shop, None, acts)
    assert pending(pid) == {signal.SIGIO}
    end(backend)


def test_ptrace_stays_inside_the_run(any_shop):
    # PR_SET_PTRACER_ANY, so that Yama is not what denies it.
    backend = hold(any_shop, "backend", f"{RAW}\nlibc.prctl(0x59616D61, ctypes.c_long(-1))")
    seize = f"{RAW}\nchecked(libc.ptrace(0x4206, PID, None, None))"
    acts = {
        "seize": seize.replace("PID", str(backend.inner_pid)),
        "memory": f"open('/proc/{backend.inner_pid}/mem', 'rb')",
    }
    assert_denied(any_shop, "frontend", acts)
    assert_allowed(any_shop, None, acts)
    child = "import subprocess; child = subprocess.Popen(['sleep', '200'])"
    own = {"own": f"{child}\n{seize.replace('PID', 'child.pid')}\nchild.kill()"}
    assert_allowed(any_shop, "frontend", own)
    end(backend)
