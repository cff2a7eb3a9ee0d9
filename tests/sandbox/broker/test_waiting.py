"""A signal interrupts a call that waits in the broker, as it would one that waits in the kernel."""

import signal
import textwrap

import pytest

from tests.sandbox.broker.test_broker import POLICY, PRELUDE, inside
from tests.support import wait_for

# Each defines `wait`, a call that blocks, and `release`, which lets it succeed.
WAITS = {
    "connect": """
        import socket
        server = socket.create_server(("127.0.0.1", 0), backlog=0)
        filler = socket.create_connection(server.getsockname())
        client, port = socket.socket(), server.getsockname()[1]
        address = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
        def wait(): call("connect", client.fileno(), address, len(address))
        def release(): server.accept()
    """,
    "fifo": """
        os.mkfifo("own/fifo")
        def wait(): call("openat", -100, "own/fifo", os.O_WRONLY)
        def release(): os.open("own/fifo", os.O_RDONLY)
    """,
}


@pytest.fixture
def repo(make_repo):
    policy = POLICY.replace("[roles.me]", "[roles.me]\nlocal_binding = true")
    return make_repo(policy, {"own/": ""}, user="user")


def waiting(repo, kind, source):
    return inside(repo, textwrap.dedent(WAITS[kind]) + textwrap.dedent(source))


@pytest.mark.timeout(120)
@pytest.mark.parametrize("kind", WAITS)
def test_an_alarm_interrupts_a_wait_and_sa_restart_resumes_it(repo, kind):
    waiting(repo, kind, """
        handled, handler_ran = os.pipe()
        os.set_blocking(handler_ran, False)
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        assert fails(wait) == "EINTR"

        signal.set_wakeup_fd(handler_ran)
        signal.siginterrupt(signal.SIGALRM, False)
        if os.fork() == 0:
            os.read(handled, 1); release(); os._exit(0)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        assert fails(wait) is None
    """)  # fmt: skip


def test_a_blocked_signal_or_another_threads_interrupts_nothing(repo):
    waiting(repo, "fifo", """
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1)
        outcome = []
        waiter = threading.Thread(target=lambda: outcome.append(fails(wait)))
        waiter.start()
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01); time.sleep(0.3)
        signal.setitimer(signal.ITIMER_REAL, 0)
        release(); waiter.join()
        assert outcome == [None]
    """)  # fmt: skip


@pytest.mark.timeout(120)
def test_ctrl_c_ends_a_program_that_waits_for_a_fifo(repo):
    source = 'os.mkfifo("own/fifo"); print(os.getpid(), flush=True); open("own/fifo", "w")'
    run = repo.start("run", "me", "--", repo.python, "-BIc", PRELUDE + source)
    run.stdout.readline()

    def broker_holds_the_fifo():
        links = repo.call("find", f"/proc/{run.pid}/fd", "-lname", "*/own/fifo")
        return links.stdout

    wait_for(broker_holds_the_fifo)
    run.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in run.communicate()[1]


def test_a_reader_that_was_killed_takes_nothing_from_the_next_writer(repo):
    inside(repo, """
        os.mkfifo("own/fifo")
        if (reader := os.fork()) == 0:
            os.open("own/fifo", os.O_RDONLY | os.O_TRUNC)  # with that flag the broker waits
        time.sleep(0.5)
        os.kill(reader, signal.SIGKILL); os.waitpid(reader, 0)
        assert fails(os.open, "own/fifo", os.O_WRONLY | os.O_NONBLOCK) == "ENXIO"
        os.open("own/fifo", os.O_RDONLY | os.O_NONBLOCK)
        assert fails(os.open, "own/fifo", os.O_WRONLY | os.O_NONBLOCK) is None
    """)  # fmt: skip
