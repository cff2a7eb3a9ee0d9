"""The confined tree, as the supervisor sees it: start it, pass signals to it, wait for its end."""

import errno
import os
import select
import signal
import socket
import struct
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress

from ..base.errors import Refusal
from ..linux import raw
from ..linux.features import no_listener, no_reading, read_fork
from . import reaper
from .command import HANDOVER, NO_LANDLOCK, NO_PROCESS, READY, Command
from .run_folder import RunFolder

_PASSED_ON = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGALRM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT),
)
_SIGINFO = struct.Struct("I4xiI112x")  # of signalfd(2): the signal, si_code, the sender
_SI_KERNEL = 0x80
_ENDING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_LAST_OUTPUT = 1.0  # seconds that output may still take once the run was told to end


def block_signals() -> set[int]:
    """Before any thread starts. Returns the mask that the command must get back."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, wait(2) learns nothing
    return set(
        signal.pthread_sigmask(signal.SIG_BLOCK, (*_PASSED_ON, signal.SIGTTIN, signal.SIGTTOU))
    )


def terminal_group() -> int | None:
    """With a terminal, the command shares our process group, as part of the shell's job.
    Without one it gets its own, so that a signal to our group reaches it once, through us."""
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return None
    return os.getpgrp()


class Tree:
    """The command confines itself, and then waits for `release`."""

    def __init__(self, command: Command, folder: RunFolder):
        self.leftovers = 0  # processes that outlived the command and had to be ended
        self.listener: int | None = None
        # Entered for as long as the supervisor is stopped, as by Ctrl-Z.
        self.while_stopped: Callable[[], AbstractContextManager[object]] = nullcontext
        self._was_told_to_end = False
        self._shares_terminal = command.group is not None
        raw.prctl(raw.PR_SET_CHILD_SUBREAPER, 1)  # in case the reaper is killed
        self._orders, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._handover, commands = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.reaper = os.fork()
        if self.reaper == 0:
            self._orders.close()
            self._handover.close()
            reaper.keep(command, theirs, commands, folder)
        theirs.close()
        commands.close()
        os.close(command.floor.fd)

    def await_confinement(self) -> int:
        """Returns the command's pid."""
        data, rights, *_ = self._handover.recvmsg(HANDOVER.size, 64, socket.MSG_CMSG_CLOEXEC)
        if len(data) < HANDOVER.size:
            raise Refusal("the command's process died while it was being confined", "try again")
        step, code, pid = HANDOVER.unpack(data)
        if step == NO_PROCESS:
            raise OSError(code, os.strerror(code))
        if step == NO_LANDLOCK:
            fix = (
                "start it outside the other sandboxes"
                if code == errno.E2BIG
                else "run `seisin-linux doctor`"
            )
            raise Refusal(f"Landlock did not take effect: {os.strerror(code)}", fix)
        if step != READY:
            raise no_listener(code)
        if rights:
            self.listener = struct.unpack("i", rights[0][2])[0]
            try:
                read_fork(pid)
            except OSError as error:
                raise no_reading(error.errno or 0) from None
        return int(pid)

    def release(self) -> None:
        with suppress(OSError):  # if it was killed meanwhile, the reaper will say so
            self._handover.send(b"g")
        self._handover.close()

    def wait(self, watched: Mapping[int, Callable[[], None]]) -> int:
        """The command's status, once no process is left. `watched` has further descriptors,
        each with a function to call when it first becomes readable."""
        signals = raw.signalfd(n for n in _PASSED_ON if signal.getsignal(n) != signal.SIG_IGN)
        poll = select.poll()
        for fd in (signals, self._orders.fileno(), *watched):
            poll.register(fd, select.POLLIN)
        status: int = 128 + signal.SIGKILL
        while True:
            for fd, _ in poll.poll():
                if fd == signals:
                    self._pass_on(*_SIGINFO.unpack(os.read(signals, _SIGINFO.size)))
                elif fd in watched:
                    poll.unregister(fd)
                    watched[fd]()
                elif news := self._news():
                    status = self._hear(status, *reaper.NEWS.unpack(news))
                else:
                    self._mind_dead_reaper()
                    return status

    def _news(self) -> bytes:
        try:
            return self._orders.recv(reaper.NEWS.size)
        except OSError:
            return b""

    def _mind_dead_reaper(self) -> None:
        poll = select.poll()
        poll.register(self._orders, select.POLLHUP)
        if poll.poll(0):  # closed, and not just shut down: its orphans are ours now
            reaper.end_descendants()

    def _hear(self, status: int, what: int, value: int) -> int:
        if what == reaper.EXITED:
            code = os.waitstatus_to_exitcode(value)
            return code if code >= 0 else 128 - code
        if what == reaper.ENDED_LEFTOVERS:
            self.leftovers = value
        elif self._shares_terminal:
            with self.while_stopped():
                self._stop_too(value)
        return status

    def _stop_too(self, number: int) -> None:
        """The shell sees only us, and takes the terminal back only if we stop."""
        pending = select.poll()
        pending.register(self._orders, select.POLLIN)
        if pending.poll(0) or signal.SIGCONT in signal.sigpending():
            return  # it has gone on since
        os.kill(os.getpid(), number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.pthread_sigmask(signal.SIG_BLOCK, [number])

    def _pass_on(self, number: int, code: int, sender: int) -> None:
        if sender == self.reaper:
            return
        hangup = number == signal.SIGHUP and os.getsid(0) == os.getpid()  # only a leader gets it
        if code == _SI_KERNEL and self._shares_terminal and not hangup:
            number |= reaper.HAS_IT  # the terminal sent it to the whole group
        self._order(number)

    def terminate(self) -> None:
        """SIGTERM for the command, and SIGKILL if it outlasts the reaper's grace."""
        self._order(signal.SIGTERM)

    def await_output(self, is_written: Callable[[float], bool]) -> None:
        """After `wait`: let a slow reader, such as a pager, take what is left. A signal ends that.
        `is_written` waits for at most so many seconds."""
        while not self._was_told_to_end:
            if is_written(0.1):
                return
            pending = _ENDING.intersection(signal.sigpending())
            self._was_told_to_end = any(signal.getsignal(n) != signal.SIG_IGN for n in pending)
        is_written(_LAST_OUTPUT)

    def _order(self, number: int) -> None:
        self._was_told_to_end |= number & ~reaper.HAS_IT in (signal.SIGTERM, signal.SIGHUP)
        with suppress(OSError):
            self._orders.send(bytes([number]))

    def close(self) -> None:
        """The reaper now ends whatever is left, cleans up and exits."""
        self._handover.close()
        self._orders.close()
        with suppress(ChildProcessError):
            os.waitpid(self.reaper, 0)
