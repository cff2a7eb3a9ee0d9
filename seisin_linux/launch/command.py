"""The command's own process, from its fork to its exec."""

import errno
import os
import signal
import socket
import struct
from typing import NamedTuple, NoReturn

from ..base.text import printable
from ..linux import raw
from ..sandbox import seccomp
from ..sandbox.floor import Floor

READY, NO_LANDLOCK, NO_FILTER, NO_PROCESS = range(4)
HANDOVER = struct.Struct("iii")  # one of the above, an errno, the command's pid


class Command(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    floor: Floor
    filter: bytes
    listen: bool
    streams: dict[int, int]  # descriptors that take the place of stdout and stderr
    group: int | None  # the process group to join; None: one of its own
    signal_mask: set[int]
    hint: str  # said when the program is not found


def become(command: Command, channel: socket.socket) -> NoReturn:
    """Confine this process, hand the listener over, and start only when the supervisor says so."""
    status = 2
    try:
        _prepare(command)
        if _confine(command, channel) and channel.recv(1):
            status = _execute(command)
    finally:
        os._exit(status)


def _prepare(command: Command) -> None:
    raw.prctl(raw.PR_SET_PDEATHSIG, signal.SIGKILL)
    raw.prctl(raw.PR_SET_DUMPABLE, 1)  # dropping root cleared it, and the broker must read us
    os.setpgid(0, command.group or 0)
    for number, fd in command.streams.items():
        os.dup2(fd, number)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    for name in os.listdir("/proc/self/fd"):  # an inherited socket or file would be a way out
        if int(name) > 2:
            raw.libc.fcntl(int(name), 2, 1)  # F_SETFD, FD_CLOEXEC


def _confine(command: Command, channel: socket.socket) -> bool:
    step = NO_LANDLOCK
    try:
        command.floor.restrict_self()
        step = NO_FILTER
        listener = seccomp.install(command.filter, command.listen)
    except OSError as error:
        channel.send(HANDOVER.pack(step, error.errno or 0, 0))
        return False
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))]
    message = HANDOVER.pack(READY, 0, os.getpid())
    channel.sendmsg([message], rights if command.listen else [], seccomp.HANDOVER_FLAGS)
    if command.listen:
        os.close(listener)  # whoever holds it can answer the run's calls
    return True


def _execute(command: Command) -> int:
    """As execvp(3), with a shell's statuses."""
    name = command.argv[0]
    folders = command.env["PATH"].split(":")
    paths = [name] if "/" in name else [os.path.join(folder, name) for folder in folders]
    signal.pthread_sigmask(signal.SIG_SETMASK, command.signal_mask)
    code = errno.ENOENT
    for path in filter(os.path.lexists, paths if name else ()):
        try:
            os.execve(path, command.argv, command.env)
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                os.execve("/bin/sh", ["sh", path, *command.argv[1:]], command.env)
            code = error.errno or code
    cause = f"command not found{command.hint}" if code == errno.ENOENT else os.strerror(code)
    os.write(2, f"seisin: {printable(name)}: {cause}\n".encode())
    return 127 if code == errno.ENOENT else 126
