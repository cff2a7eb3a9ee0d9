"""A run as a job of a real shell, on a real pty."""

import fcntl
import os
import select
import struct
import subprocess
import termios

import pytest

from tests.support import wait_for

COUNTER = """
import signal, sys
for name in ("SIGINT", "SIGWINCH", "SIGCONT"):
    signal.signal(getattr(signal, name), lambda *_, n=name: os.write(1, f"got {n}\\n".encode()))
import os
print("ready", flush=True)
for line in sys.stdin:
    if line.startswith("stop"):
        os.kill(0, signal.SIGTSTP)
    open("src/web/line", "w").write(line)
    print("read", line.upper(), flush=True)
"""


class Shell:
    def __init__(self, repo):
        self.master, slave = os.openpty()
        if repo.user:
            os.fchown(slave, repo.user.pw_uid, -1)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        options = repo._options({"env": {"PS1": "prompt> ", "TERM": "dumb"}, **streams})
        self.process = subprocess.Popen(["setsid", "-c", "bash", "--norc", "-i"], **options)
        os.close(slave)
        self.seen = ""
        self._from = 0

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        def arrived():
            while select.select([self.master], [], [], 0)[0]:
                self.seen += os.read(self.master, 4096).decode()
            return text in self.seen[self._from :]

        wait_for(arrived)
        self._from = self.seen.index(text, self._from) + len(text)

    def close(self):
        os.close(self.master)
        self.process.wait()


@pytest.fixture
def job(any_shop):
    any_shop.write({"counter.py": COUNTER})
    shell = Shell(any_shop)
    shell.type("seisin-linux run frontend -- python -B counter.py\n")
    shell.expect("ready")
    yield shell
    shell.close()


def finish(job):
    job.type("last\n")
    job.expect("read LAST")
    job.type("\x04")
    job.expect("0 denials, 0 lost")


def test_ctrl_c_and_a_resize_reach_the_command_once(job):
    job.type("\x03")
    job.expect("got SIGINT")
    fcntl.ioctl(job.master, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
    job.expect("got SIGWINCH")
    finish(job)
    assert (job.seen.count("got SIGINT"), job.seen.count("got SIGWINCH")) == (1, 1)


@pytest.mark.parametrize("keys", ["\x1a", "stop\n"], ids=["ctrl-z", "it stops itself"])
def test_a_stopped_run_gives_the_terminal_back_and_fg_resumes_it(job, keys):
    job.type(keys)
    job.expect("Stopped")
    job.type("fg\n")
    job.expect("got SIGCONT")
    finish(job)
    assert job.seen.count("got SIGCONT") == 1


def test_a_run_cannot_type_into_its_terminal(any_shop):
    source = "import fcntl, termios\ntry: fcntl.ioctl(0, termios.TIOCSTI, b' ')\n"
    source += "except OSError as error: print('errno', error.errno)\nelse: print('errno', 0)"
    any_shop.write({"type.py": source})
    shell = Shell(any_shop)
    shell.type("python -B type.py; seisin-linux run frontend -- python -B type.py\n")
    shell.expect("0 denials")
    shell.close()
    free, confined = (line.split()[-1] for line in shell.seen.splitlines() if "errno" in line)
    assert confined == "1" != free
