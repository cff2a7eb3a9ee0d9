"""The reaper: the parent of the command and of every orphan, so that none outlives the run."""

import os
import select
import signal
import socket
import struct
import time
from contextlib import suppress
from typing import NoReturn

from ..linux import raw
from ..linux.processes import descendants
from .command import HANDOVER, NO_PROCESS, Command, become
from .leftovers import take_back_all
from .run_folder import RunFolder, clean_up
from .strays import mark_for, set_mark

GRACE = 3.0  # seconds that what is left may go on after the command has ended
TERM_GRACE = 1.0  # from SIGTERM to SIGKILL for those
STOP_GRACE = 5.0  # for the command itself, after the supervisor got SIGTERM or SIGHUP

HAS_IT = 0x80  # in an order: the command has already got this signal
STOPPED, EXITED, ENDED_LEFTOVERS = range(3)
NEWS = struct.Struct("ii")  # one of the above; a signal, a wait status or a count


def keep(
    command: Command, orders: socket.socket, handover: socket.socket, folder: RunFolder
) -> NoReturn:
    """`orders` brings signals to pass on. When it closes, the supervisor is dead."""
    supervisor = os.getppid()
    try:
        # Out of the supervisor's group, or one SIGKILL to the job would take us both.
        os.setpgid(0, 0)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        raw.prctl(raw.PR_SET_CHILD_SUBREAPER, 1)
        try:
            child = os.fork()
        except OSError as error:
            handover.send(HANDOVER.pack(NO_PROCESS, error.errno or 0, 0))
            raise
        if child == 0:
            set_mark(mark_for(folder.path))
            become(command, handover)
        _close_all_but(orders.fileno(), folder.lock)
        if _Reaper(child, command.group is None, orders, supervisor).wait():
            # The supervisor still needs the run's folder. It closes its end when it is done.
            orders.shutdown(socket.SHUT_WR)
            while orders.recv(1):
                pass
        else:
            end_descendants()
            take_back_all(f"{folder.path}/leftovers")
            folder.last_act()
    finally:
        end_descendants()
        clean_up(folder.path)
        os._exit(0)


def _close_all_but(*kept: int) -> None:
    """Also stdout, or its reader would wait for us. `os.closerange` will not do: where Python was
    built without close_range(2), it tries every number in turn."""
    for fd in map(int, os.listdir("/proc/self/fd")):
        if fd not in kept:
            with suppress(OSError):  # the listing's own descriptor
                os.close(fd)


class _Reaper:
    def __init__(self, child: int, own_group: bool, orders: socket.socket, supervisor: int):
        self._child: int | None = child
        self._target = -child if own_group else child
        self._orders = orders
        self._supervisor = supervisor
        self._deadline: float | None = None
        self._warned = self._stopped = False

    def wait(self) -> bool:
        """True when the last process has ended; False if the supervisor died before."""
        children = raw.signalfd([signal.SIGCHLD])
        poll = select.poll()
        poll.register(children, select.POLLIN)
        poll.register(self._orders, select.POLLIN)
        while self._reap():
            left = self._deadline and max(0.0, self._deadline - time.monotonic())
            ready = dict(poll.poll(None if left is None else left * 1000))
            if children in ready:
                os.read(children, 4096)
            if self._orders.fileno() in ready and not self._obey():
                return False
            if self._deadline and time.monotonic() >= self._deadline:
                self._press()
        return True

    def _reap(self) -> bool:
        """False once no process is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid != self._child:
                continue
            self._stopped = os.WIFSTOPPED(status)
            if self._stopped:
                self._tell(STOPPED, os.WSTOPSIG(status))
                continue
            # The supervisor stops when the command does, and must go on when it does.
            if os.getppid() == self._supervisor:
                os.kill(self._supervisor, signal.SIGCONT)
            if not os.WIFCONTINUED(status):
                self._child = None
                self._deadline = time.monotonic() + (0 if self._deadline else GRACE)
                self._tell(EXITED, status)

    def _obey(self) -> bool:
        try:
            order = self._orders.recv(1)
        except OSError:
            return False
        if not order:
            return False
        number = order[0] & ~HAS_IT
        ending = number in (signal.SIGTERM, signal.SIGHUP)
        if number == signal.SIGCONT and not (self._reap() and self._stopped):
            return True  # `fg` has already woken the whole group
        if self._child:
            with suppress(OSError):
                os.kill(self._target, 0 if order[0] & HAS_IT else number)
            if ending and not self._deadline:
                self._deadline = time.monotonic() + STOP_GRACE
        elif (ending or number == signal.SIGINT) and not self._warned:
            self._deadline = time.monotonic()
        return True

    def _press(self) -> None:
        number = signal.SIGKILL if self._child or self._warned else signal.SIGTERM
        count = _signal_descendants(number)
        if not self._child and not self._warned:
            self._tell(ENDED_LEFTOVERS, count)
        self._deadline = time.monotonic() + (0.01 if number == signal.SIGKILL else TERM_GRACE)
        self._warned = True

    def _tell(self, what: int, value: int) -> None:
        with suppress(OSError):
            self._orders.send(NEWS.pack(what, value))


def _signal_descendants(number: int) -> int:
    found = descendants(os.getpid())
    for process in found:
        with suppress(OSError):
            os.kill(process.pid, number)
    return len(found)


def end_descendants() -> None:
    """A subreaper inherits the children of each one that it kills, so go on until it has none."""
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                _signal_descendants(signal.SIGKILL)
                time.sleep(0.002)
