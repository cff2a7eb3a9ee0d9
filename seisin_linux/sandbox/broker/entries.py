"""Calls that make or remove one name in a folder."""

import os
import stat
from collections.abc import Callable

from ...linux import raw
from ...policy.rules.paths import within
from ...policy.rules.temporary import DRAW
from ...policy.rules.verdict import Verdict
from ..spares import place_spare
from .call import CONTINUE, Call
from .gate import Gate
from .resolve import Place, resolve
from .write_hook import Effect

_CWD = raw.AT_FDCWD


class Entries:
    def __init__(self, gate: Gate):
        self.gate = gate

    def handlers(self) -> dict[str, Callable[[Call], int]]:
        return {
            "mkdirat": lambda c: self.mkdir(c, *c.args[:3]),
            "mkdir": lambda c: self.mkdir(c, _CWD, *c.args[:2]),
            "mknodat": lambda c: self.mknod(c, *c.args[:3]),
            "mknod": lambda c: self.mknod(c, _CWD, *c.args[:2]),
            "symlinkat": lambda c: self.symlink(c, *c.args[:3]),
            "symlink": lambda c: self.symlink(c, c.args[0], _CWD, c.args[1]),
            "unlinkat": lambda c: self.remove(c, *c.args[:3]),
            "unlink": lambda c: self.remove(c, _CWD, c.args[0], 0),
            "rmdir": lambda c: self.remove(c, _CWD, c.args[0], raw.AT_REMOVEDIR),
        }

    def _needs_no_help(self, place: Place) -> bool:
        """The name is taken, so the kernel says EEXIST; or Landlock allows it."""
        return place.info is not None or self._floor_allows(place, Effect.ENTRY)

    def _floor_allows(self, place: Place, effect: Effect) -> bool:
        """If so the call is continued, and the hook has been told."""
        allowed = self.gate.is_left_to_floor(place, entry=True)
        if allowed:
            self.gate.hook.before(place.path, effect)
        return allowed

    def mkdir(self, call: Call, dirfd: int, address: int, mode: int) -> int:
        gate = self.gate
        with resolve(call, dirfd, call.text(address), False) as place:
            if self._needs_no_help(place):
                return CONTINUE
            verdict = gate.objection("write", place)
            destinations: tuple[str, ...] = ()
            if verdict and not gate.rules.leads_to_grant(place.path):
                destinations = self._as_temporary(call, place, verdict, mode)
                if not destinations:
                    gate.deny_or_defer(call, "write", place.path, verdict)
            gate.hook.before(place.path, Effect.ENTRY)
            gate.begin(call, place, creates=True)
            inside = within(place.path, gate.rules.context.root)
            if not (inside and place_spare(gate.floor, place.fd, place.path, mode, destinations)):
                os.mkdir(place.name, mode & 0o7777, dir_fd=place.fd)
            if destinations:
                gate.temporaries.add(place, destinations=destinations)
        return 0

    def _as_temporary(
        self, call: Call, place: Place, verdict: Verdict, mode: int
    ) -> tuple[str, ...]:
        """Where this folder may be going, if it can be made as a temporary one."""
        gate = self.gate
        destinations = gate.temporaries.destinations(gate.rules, place, verdict, not mode & 0o077)
        if destinations:
            gate.redraws.settle(call.tid, place.above)
        elif len(place.name) > DRAW and place.name[-DRAW:].isalnum():
            # cargo makes a missing `target` as `targetXXXXXX`, and then renames it.
            real = place.path[:-DRAW]
            if not os.path.lexists(real) and gate.rules.writes_all_of(real):
                gate.ask_for_another_name(call, place, verdict)
        return destinations

    def mknod(self, call: Call, dirfd: int, address: int, mode: int) -> int:
        gate = self.gate
        with resolve(call, dirfd, call.text(address), False) as place:
            if self._needs_no_help(place) or place.slash:
                return CONTINUE
            if verdict := gate.objection("write", place):
                gate.deny_or_defer(call, "write", place.path, verdict)
            if stat.S_IFMT(mode & 0xFFFF) not in (0, stat.S_IFREG, stat.S_IFIFO, stat.S_IFSOCK):
                return CONTINUE
            gate.hook.before(place.path, Effect.ENTRY)
            gate.begin(call, place, creates=True)
            os.mknod(place.name, mode & 0xFFFF, dir_fd=place.fd)
        return 0

    def symlink(self, call: Call, text_address: int, dirfd: int, address: int) -> int:
        gate = self.gate
        with resolve(call, dirfd, call.text(address), False) as place:
            if self._needs_no_help(place) or place.slash:
                return CONTINUE
            text = call.text(text_address)
            if verdict := gate.objection("write", place):
                gate.deny_or_defer(call, "write", place.path, verdict)
            if not gate.rules.may_link_at(place.path):
                gate.deny(call, "file", "write", place.path, guarded(gate, place.path))
            gate.hook.before(place.path, Effect.ENTRY)
            gate.begin(call, place)
            os.symlink(text, place.name, dir_fd=place.fd)
        return 0

    def remove(self, call: Call, dirfd: int, address: int, flags: int) -> int:
        gate = self.gate
        flags &= 0xFFFFFFFF
        with resolve(call, dirfd, call.text(address), False) as place:
            effect = Effect.ENTRY if flags or place.slash else Effect.REMOVAL
            if not (place.name and place.info) or self._floor_allows(place, effect):
                return CONTINUE
            if flags & ~raw.AT_REMOVEDIR or (place.slash and not flags):
                return CONTINUE  # the kernel rejects these unasked
            if verdict := gate.objection("write", place):
                gate.deny_or_defer(call, "write", place.path, verdict)
            gate.hook.before(place.path, effect)
            gate.begin(call, place)
            (os.rmdir if flags else os.unlink)(place.name, dir_fd=place.fd)
            gate.temporaries.drop(place.path)
        return 0


def guarded(gate: Gate, path: str) -> Verdict:
    """The verdict on a symlink that would lead a guarded name elsewhere."""
    return Verdict(False, "protected", gate.rules.owners(path))
