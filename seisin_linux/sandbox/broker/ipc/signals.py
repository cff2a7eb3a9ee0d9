"""Signals stay inside the run.

Below ABI 6 the broker checks each signal. From ABI 6 Landlock does, and the filter sends here only
those that the broker must report: see `_signals` in `sandbox/seccomp.py`.
"""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from ....linux.processes import descendants, descends_from, look_up, read_proc
from ....policy.rules.verdict import Verdict
from ..call import CHECKED, Call, Denied, signed
from ..gate import Gate

_OUTSIDE = Verdict(False, "outside")
_PIDFD_SELF = (-10000, -10001)


class Signals:
    def __init__(self, gate: Gate, reaper: int):
        self.gate = gate
        self._reaper = reaper
        self._depth = _depth("/proc/self")

    def handlers(self) -> dict[str, Callable[[Call], int]]:
        return {
            "kill": self.kill,
            "tkill": lambda c: self._to_one(c, c.args[0], c.args[1]),
            "tgkill": lambda c: self._to_one(c, c.args[1], c.args[2]),
            "rt_sigqueueinfo": lambda c: self._to_one(c, c.args[0], c.args[1]),
            "rt_tgsigqueueinfo": lambda c: self._to_one(c, c.args[1], c.args[2]),
            "pidfd_send_signal": self.by_pidfd,
            "prlimit64": self.prlimit,
            "fcntl": self.set_owner,
        }

    def _is_member(self, call: Call, pid: int) -> bool:
        member = pid == call.tid or descends_from(pid, self._reaper)
        if member is None:
            raise Denied(errno.ESRCH, "no such process")
        return member

    def _deny(self, call: Call, target: int, number: int) -> int:
        if signed(number) == 0:
            raise Denied(errno.EPERM, "no event: signal 0 only asks whether a process lives")
        if self.gate.plan.features.scopes and self.gate.kernel_sees("signal"):
            return CHECKED
        self.gate.deny(call, "signal", "signal", str(target), _OUTSIDE, code=errno.EPERM)

    def _to_one(self, call: Call, pid: int, number: int) -> int:
        """The target is in a register, so it cannot change after the check."""
        pid = signed(pid)
        if pid <= 0 or self._in_own_namespace(call) or self._is_member(call, pid):
            return CHECKED
        return self._deny(call, pid, number)

    def _in_own_namespace(self, call: Call) -> bool:
        """In a pid namespace that the run made, every number names a member."""
        return _depth(f"/proc/{call.tid}") > self._depth

    def kill(self, call: Call) -> int:
        pid, number = map(signed, call.args[:2])
        if pid == -(1 << 31):
            raise Denied(errno.ESRCH, "no group has that number")
        if pid > 0:
            return self._to_one(call, pid, number)
        caller = look_up(call.tid)
        group = -pid if pid else caller and caller.group
        if pid and self._in_own_namespace(call):
            return CHECKED
        members = [p.pid for p in descendants(self._reaper) if pid == -1 or p.group == group]
        if pid == -1:
            members = [member for member in members if member != call.pid()]
        elif not members:
            os.killpg(-pid, 0)  # ESRCH if there is no such group
            return self._deny(call, -pid, number)
        elif self.gate.plan.features.scopes and group != os.getpgrp():
            return CHECKED
        # The group may hold the supervisor and the user's pipeline. Only members get the signal.
        call.confirm()
        for member in members:
            with suppress(ProcessLookupError):
                os.kill(member, number)
        return 0

    def by_pidfd(self, call: Call) -> int:
        fd, number = map(signed, call.args[:2])
        if fd in _PIDFD_SELF and not call.args[3] & 0xFFFFFFFF:
            return CHECKED
        scoped = self.gate.plan.features.scopes
        try:
            info = read_proc(f"/proc/{call.tid}/fdinfo/{fd}")
            pid = int(info.partition(b"\nPid:\t")[2].partition(b"\n")[0])
        except (OSError, ValueError):
            if scoped:
                return CHECKED
            raise Denied(errno.EBADF, "not a pidfd") from None
        if pid <= 0:
            raise Denied(errno.ESRCH, "it has ended")
        if not self._is_member(call, pid):
            return self._deny(call, pid, number)
        if scoped:
            return CHECKED
        call.confirm()
        os.kill(pid, number)  # not continued: another pidfd could take that number
        return 0

    def prlimit(self, call: Call) -> int:
        """Setting another process's CPU limit to 0 kills it, and Landlock does not check that."""
        pid = signed(call.args[0])
        if not (self._in_own_namespace(call) or self._is_member(call, pid)):
            self.gate.deny(call, "signal", "signal", str(pid), _OUTSIDE, code=errno.EPERM)
        return CHECKED

    def set_owner(self, call: Call) -> int:
        """F_SETOWN names who gets SIGIO: a process, or a group, which outsiders may be in."""
        owner = signed(call.args[2])
        if owner < 0:
            self.gate.deny(call, "signal", "signal", str(-owner), _OUTSIDE, code=errno.EPERM)
        return self._to_one(call, owner, 1)


def _depth(process: str) -> int:
    line = read_proc(f"{process}/status").partition(b"\nNSpid:")[2].partition(b"\n")[0]
    return line.count(b"\t")
