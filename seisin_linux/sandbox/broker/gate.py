"""What every handler asks: is this allowed, will Landlock say the same, and who reports it?"""

import errno
import os
import time
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from ...base.terms import Action, Kind
from ...linux import raw
from ...linux.features import READ_FILE, WRITE_FILE
from ...policy.rules.paths import within
from ...policy.rules.verdict import Rules, Verdict
from ..floor import Floor
from ..plan import Plan
from .call import Call, Denied
from .callers import Callers
from .redraws import Redraws
from .resolve import Place
from .temporaries import OPEN_TO_TEMPORARIES, Temporaries
from .waiting import Waiting
from .write_hook import WriteHook

_OBSERVABLE = ("owned", "unowned", "never_writes", "git")


class Report(NamedTuple):
    """A call that the broker denied, or let pass under --observe."""

    at: int
    kind: Kind
    action: Action
    syscall: str
    code: int  # 0 if the caller got a stand-in for the file
    target: str
    other: str | None
    verdict: Verdict
    pid: int
    tid: int
    comm: str
    policy: str
    observed: bool = False


class LeftToLandlock(Exception):
    """Ends a handler: the call is continued."""


class Gate:
    def __init__(
        self,
        rules: Callable[[], Rules],
        plan: Plan,
        floor: Floor,
        temporaries: Temporaries,
        report: Callable[[Report], None],
        kernel_sees: Callable[[Kind], bool],
        hook: WriteHook | None = None,
    ):
        self._current = rules
        self.rules = rules()
        self.plan = plan
        self.floor = floor
        self.temporaries = temporaries
        self.kernel_sees = kernel_sees  # does a tracer in the kernel report this kind of denial?
        self.hook = hook or WriteHook()  # every handler tells it of a write that it allows
        self.base_filters: int | None = None  # set once a process of the run confines itself
        self.redraws = Redraws(report)
        self._report = report
        self._callers = Callers()
        self.waiting = Waiting()

    def refresh(self) -> None:
        self.rules = self._current()

    def is_left_to_floor(
        self, place: Place, right: int = WRITE_FILE, *, entry: bool = False
    ) -> bool:
        """Does Landlock allow a write here that the verdict need not be asked about? Making or
        removing an `entry` is a right on its folder. A rule cannot leave out a protected name, or
        a hidden one."""
        rules, path = self.rules, place.path
        granted = self.floor.grants(place.above if entry else path, right)
        return granted and not (rules.protected_names.touch(path) or rules.may_hide(path))

    def objection(self, action: Action, place: Place) -> Verdict | None:
        """The verdict that denies it, or None if it is allowed."""
        verdict = self.rules.judge(action, place.path)
        if verdict.allowed or self.temporaries.holds(place):
            return None
        return None if self.temporaries.may_hold(self.rules, place.path, verdict) else verdict

    def deny_or_defer(
        self,
        call: Call,
        action: Action,
        path: str,
        verdict: Verdict,
        *,
        other: str | None = None,
        backed: bool = True,
        code: int = errno.EACCES,
    ) -> None:
        """Deny a call on a file, or defer to Landlock if it will deny the call and eBPF will report
        that. Pass `backed=False` if Landlock would allow it, or deny it for another reason.

        Under --observe this may only report the call, and return.
        """
        if self.observes(action, path, verdict):
            if not call.observed:
                call.observed = True
                self.report(call, "file", action, path, verdict, other=other, observed=True)
            return
        right = READ_FILE if action == "read" else WRITE_FILE
        if backed and self.kernel_sees("file") and not self.floor.reaches(path, right):
            raise LeftToLandlock
        self.deny(call, "file", action, path, verdict, other=other, code=code)

    def observes(self, action: Action, path: str, verdict: Verdict) -> bool:
        """Does --observe let this denied act through?"""
        if not self.plan.mode.observe or action != "write" or verdict.reason not in _OBSERVABLE:
            return False
        return verdict.reason == "git" or within(path, self.rules.context.root)

    def deny(
        self,
        call: Call,
        kind: Kind,
        action: Action,
        target: str,
        verdict: Verdict,
        *,
        other: str | None = None,
        code: int = errno.EACCES,
    ) -> NoReturn:
        self.report(call, kind, action, target, verdict, other=other, code=code)
        raise Denied(code, "denied")

    def report(
        self,
        call: Call,
        kind: Kind,
        action: Action,
        target: str,
        verdict: Verdict,
        *,
        other: str | None = None,
        code: int = errno.EACCES,
        observed: bool = False,
    ) -> None:
        self._report(self._record(call, kind, action, target, verdict, other, code, observed))

    def _record(
        self,
        call: Call,
        kind: Kind,
        action: Action,
        target: str,
        verdict: Verdict,
        other: str | None,
        code: int,
        observed: bool,
    ) -> Report:
        now = time.time_ns() // 1_000_000
        pid, comm = self._callers.identify(call, now)
        return Report(
            at=now,
            kind=kind,
            action=action,
            syscall=call.name,
            code=code,
            target=target,
            other=other,
            verdict=verdict,
            pid=pid,
            tid=call.tid,
            comm=comm,
            policy=self.rules.policy.digest,
            observed=observed,
        )

    def ask_for_another_name(self, call: Call, place: Place, verdict: Verdict) -> None:
        """Fail the call as if the name were taken: see `redraws.py`. Returns if that is no use."""
        if verdict.reason not in OPEN_TO_TEMPORARIES:
            return
        report = self._record(call, "file", "write", place.path, verdict, None, errno.EEXIST, False)
        if self.redraws.ask(call.tid, place.path, report):
            raise Denied(errno.EEXIST, "draw again")

    def is_nested(self, call: Call) -> bool:
        """Has the caller a sandbox of its own? Acting for it would go around that one."""
        if self.base_filters is None:
            return False
        return int(call.status(b"Seccomp_filters")) > self.base_filters

    def begin(self, call: Call, *places: Place, creates: bool = False) -> None:
        """The last checks before the broker does a call that Landlock could have done."""
        if self.is_nested(call):
            raise LeftToLandlock
        for place in places:
            # Closing a descriptor of the journal would drop this process's locks on it.
            if is_special(place.path) or within(place.path, self.rules.context.state_dir):
                raise LeftToLandlock
            place.confirm()
        if creates:  # we cannot just mask the mode, as a default ACL overrides the umask
            os.umask(int(call.status(b"Umask"), 8))
        call.confirm()


def is_special(path: str) -> bool:
    """In /proc, /sys and /dev the broker never acts: it could do more there than the caller, such
    as read another process's memory."""
    return path.startswith(("/proc/", "/sys/", "/dev/")) and not path.startswith("/dev/shm/")


def own_umask() -> None:
    """Give this thread a umask of its own. Where that is blocked, it shares the process's."""
    raw.libc.unshare(raw.CLONE_FS)
