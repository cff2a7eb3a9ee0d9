"""A terminal for an agent's interactive interface: a pty, and a screen to read it from."""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import pyte


class Screen(pyte.Screen):
    def report_device_status(self, mode, private=False):
        if not private:
            super().report_device_status(mode)

    def select_graphic_rendition(self, *attributes, private=False):
        """Colours do not matter here."""


class Terminal:
    def __init__(self, repo, argv, env):
        self.master, slave = os.openpty()
        self.screen = Screen(100, 30)
        self.screen.write_process_input = self.type  # answers to the program's queries
        self.stream = pyte.ByteStream(self.screen)
        self.resize(100, 30)
        if repo.user:
            os.fchown(slave, repo.user.pw_uid, repo.user.pw_gid)
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        options = repo._options({"env": env | {"TERM": "xterm-256color"}, **streams})
        self.process = subprocess.Popen(["setsid", "--ctty", *argv], **options)
        repo.started.append(self.process)
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def type(self, keys):
        with contextlib.suppress(OSError):  # the program has gone
            os.write(self.master, keys.encode())

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def until(self, probe, press=None, seconds=120):
        """Read until `probe` holds. Keys sent too early get lost, so `press` is sent again."""
        deadline, again = time.monotonic() + seconds, 0
        while not probe():
            assert time.monotonic() < deadline, self.text
            assert self.process.poll() is None or probe(), self.text
            if press and time.monotonic() > again:
                self.type(press)
                again = time.monotonic() + 1
            if select.select([self.master], [], [], 0.05)[0]:
                with contextlib.suppress(OSError):
                    self.stream.feed(os.read(self.master, 65536))

    def shows(self, text, press=None):
        self.until(lambda: text in self.text, press)
