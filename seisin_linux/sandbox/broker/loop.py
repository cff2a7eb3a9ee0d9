"""The broker's loop: one trapped call after another, each to its handler."""

import errno
import fcntl
import os
import select
from collections.abc import Callable
from contextlib import suppress

from ...linux.processes import read_proc
from ...linux.syscalls import AUDIT_ARCH, MACHINE
from ...policy.rules.verdict import Verdict
from ..seccomp import OTHER_ARCH
from .call import CHECKED, CONTINUE, LATER, NAMES, NOTIF_SET_FLAGS, Call, Denied, Memory, Unreadable
from .entries import Entries
from .gate import Gate, LeftToLandlock, own_umask
from .ipc.connections import Connections
from .ipc.signals import Signals
from .ipc.sockets import Sockets
from .long_paths import Unnamed
from .metadata import Metadata
from .moves import Moves
from .opens import Opens
from .pauses import Pauses, Postponed
from .resolve import NoFolder
from .shortcut import Receiver, receiver_for
from .write_hook import may_write

_SYNC_WAKE_UP = 1
_OWN_ARCH = AUDIT_ARCH[MACHINE]
_CONNECTING = ("connect", "listen", "socketpair")
_UNREADABLE = Verdict(False, "unreadable")
_32_BIT = Verdict(False, "32_bit")


class Broker:
    def __init__(
        self,
        gate: Gate,
        reaper: int,
        control: str,
        proxy_port: int | None,
        fault: Callable[[str], None],
    ):
        self.gate = gate
        self._fault = fault
        self._last_32_bit = 0  # the thread that was last reported for it
        self._opens = Opens(gate)
        self.connections = Connections(gate, control, proxy_port)
        self._memory = Memory()
        self._pauses = Pauses(gate, self._answer_next)
        files = Entries(gate).handlers() | Moves(gate, self._pauses.pause).handlers()
        self._open_calls = self._opens.handlers()
        self._always_backed = {*files, "bind", "landlock_restrict_self"}
        self._handlers = (
            files
            | self._open_calls
            | Metadata(gate).handlers()
            | self.connections.handlers()
            | Sockets(gate, self.connections.unix).handlers()
            | Signals(gate, reaper).handlers()
            | {"landlock_restrict_self": self._note_nesting, OTHER_ARCH: self._refuse_32_bit}
        )

    def serve(self, listener: int) -> None:
        """Returns when the last process of the run has ended."""
        try:
            self._serve(listener)
        except Exception as error:  # with the listener left open, each trapped call would hang
            self._fault(f"the broker has stopped, so every trapped call now fails: {error!r}")
            with open(os.devnull) as placeholder:  # its owner closes that number later
                os.dup2(placeholder.fileno(), listener, inheritable=False)

    def _serve(self, listener: int) -> None:
        own_umask()
        with suppress(OSError):  # Linux 6.6: the caller hands us its CPU, and gets it back
            fcntl.ioctl(listener, NOTIF_SET_FLAGS, _SYNC_WAKE_UP)
        receiver = receiver_for(listener, self.gate, self._opens.system)
        while self._answer_next(receiver) or not _is_abandoned(listener):
            while self._pauses.postponed:
                self._answer(self._pauses.postponed.popleft())

    def _answer_next(self, receiver: Receiver) -> bool:
        """False if there was no call after all."""
        try:
            id, tid, number, arch, *args = receiver.receive()
        except (FileNotFoundError, InterruptedError):
            return False
        name = NAMES[number] if arch == _OWN_ARCH else OTHER_ARCH
        call = Call(receiver.listener, self._memory, id, tid, name, args)
        call.entry = receiver.entry
        self._answer(call)
        return True

    def _answer(self, call: Call) -> None:
        result, code = CONTINUE, 0
        self._pauses.begin(call)
        try:
            if self.gate.plan.mode.live:
                self.gate.refresh()
            result = self._handlers[call.name](call)
        except LeftToLandlock:
            pass
        except Postponed:
            self._pauses.postponed.append(call)
            return
        except Denied as denial:
            result, code = 0, denial.errno or errno.EACCES
        except Unnamed:
            result, code = 0, errno.EACCES
            self.gate.report(call, "file", "write", "?", _UNREADABLE)
        except Unreadable:
            if not self._is_backed(call):
                if call.name in _CONNECTING:
                    self.gate.report(call, "network", "connect", "?", _UNREADABLE)
                else:
                    self.gate.report(call, "file", "write", "?", _UNREADABLE)
            elif may_write(call):
                self.gate.hook.unseen()
        except OSError as error:
            result, code = self._failed(call, error)
        except Exception as error:  # a bug here must deny one call, not hang the run
            self._fault(f"the broker failed on {call.name}, and denied it: {error!r}")
            result, code = 0, errno.EIO
        if result == CHECKED:
            result = CONTINUE
        elif result == CONTINUE and not self._is_backed(call):
            result, code = 0, errno.ENOSYS if call.name == "openat2" else errno.EACCES
        if result != LATER:
            call.answer(result, code)

    def _failed(self, call: Call, error: OSError) -> tuple[int, int]:
        """A handler met an error. Unless it has acted, let the kernel give its own answer."""
        # But not for a missing folder: by the time that the kernel looks, we may have made it for
        # another caller, and Landlock would then deny a call that the policy allows.
        if isinstance(error, NoFolder) and call.shares_our_root():
            return 0, errno.ENOENT
        if not call.acted and self._is_backed(call):
            return CONTINUE, 0
        return 0, error.errno or errno.EIO

    def _is_backed(self, call: Call) -> bool:
        """Is continuing safe whatever the call's memory and descriptors hold by then?"""
        if call.name in self._open_calls:
            return self._opens.is_backed(call)
        if call.name == "connect":
            return self.connections.is_backed()
        return call.name in self._always_backed

    def _refuse_32_bit(self, call: Call) -> int:
        """Its calls have other numbers and layouts, which nothing here judges."""
        if call.tid != self._last_32_bit:
            self._last_32_bit = call.tid
            program = "?"
            with suppress(OSError):
                program = os.readlink(f"/proc/{call.tid}/exe")
            self.gate.report(call, "file", "use", program, _32_BIT, code=errno.ENOSYS)
        raise Denied(errno.ENOSYS, "a 32-bit call")

    def _note_nesting(self, call: Call) -> int:
        """A process is confining itself. A run inside this run also adds a seccomp filter, so from
        now on `Gate.is_nested` tells such processes by their number of filters."""
        own = read_proc("/proc/self/status").partition(b"\nSeccomp_filters:\t")[2]
        self.gate.base_filters = int(own.partition(b"\n")[0]) + 1
        return CONTINUE


def _is_abandoned(listener: int) -> bool:
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    return any(events & select.POLLHUP for _, events in poll.poll(0))
