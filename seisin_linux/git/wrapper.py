"""The supervisor's end of native/git.c: every program that is started here runs inside the run."""

import os
import shutil
import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from ..linux import raw
from .check.plumbing import Done

MAX_INTRODUCTION = 8 * 1024 * 1024
_PATIENCE = 20  # seconds for the introduction
_MAX_HEADER = 32

Environment = Mapping[str, str | None]  # None unsets


class WrapperGoneError(Exception):
    """It was killed, did not answer in time, or is not our wrapper."""


class Wrapper:
    """All that it tells us was chosen by the role."""

    def __init__(self, connection: socket.socket, own_folder: str):
        self._connection = connection
        with self.within(_PATIENCE), _gone_if_broken(), connection.makefile("rb") as file:
            size = file.readline(_MAX_HEADER).removeprefix(b"git ").strip()
            if not size.isdigit() or int(size) > MAX_INTRODUCTION:
                raise WrapperGoneError
            fields = os.fsdecode(file.read(int(size))).split("\0")[:-1]
        if "" not in fields[1:]:
            raise WrapperGoneError
        end = fields.index("", 1)
        self.cwd = fields[0]
        self.env = dict(each.partition("=")[::2] for each in fields[1:end])
        self.arguments = fields[end + 1 :]
        folders = [*self.env.get("PATH", "").split(":"), *os.defpath.split(":")]
        path = ":".join(each for each in folders if each[:1] == "/" and each != own_folder)
        self.git = shutil.which("git", path=path)

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Limit the wait for each answer."""
        self._connection.settimeout(seconds)
        try:
            yield
        finally:
            self._connection.settimeout(None)

    def call(
        self,
        argv: Sequence[str],
        env: Environment,
        input: bytes = b"",
        output: BinaryIO | None = None,
    ) -> Done:
        """Run a program, and keep what it prints, unless that goes to `output`."""
        with ExitStack() as stack:
            files = [stack.enter_context(open(raw.memfd_create("git"), "w+b")) for _ in range(3)]
            files[0].write(input)
            files[0].seek(0)
            self._send(
                "c", env, argv, [f.fileno() for f in (files[0], output or files[1], files[2])]
            )
            status = self._status()
            for file in files:
                file.seek(0)
            return Done(status, output=files[1].read(), complaint=files[2].read())

    def run(self, argv: Sequence[str], env: Environment) -> int:
        """Run a program on the caller's own streams. A negative status is a signal."""
        self._send("r", env, argv)
        return self._status()

    def become(self, argv: Sequence[str], env: Environment) -> None:
        self._send("e", env, argv)

    def say(self, text: str) -> None:
        self._order("s", [f"seisin: {text}\n"])

    def exit(self, status: int) -> None:
        self._order("x", [str(status)])

    def _send(
        self, letter: str, env: Environment, argv: Sequence[str], fds: Sequence[int] = ()
    ) -> None:
        changes = [name if value is None else f"{name}={value}" for name, value in env.items()]
        self._order(letter, [*changes, "", *argv], fds)

    def _order(self, letter: str, strings: Sequence[str], fds: Sequence[int] = ()) -> None:
        body = os.fsencode(letter + "".join(f"{each}\0" for each in strings))
        message = struct.pack("I", len(body)) + body
        with _gone_if_broken():
            sent = socket.send_fds(self._connection, [message], fds) if fds else 0
            if message[sent:]:
                self._connection.sendall(message[sent:])

    def _status(self) -> int:
        with _gone_if_broken():
            answer = self._connection.recv(4)
        if len(answer) < 4:
            raise WrapperGoneError
        return int(struct.unpack("i", answer)[0])


@contextmanager
def _gone_if_broken() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise WrapperGoneError from None
