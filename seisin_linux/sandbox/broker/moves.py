"""rename(2) and link(2): calls that give a file, or a whole folder, another name."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from ...base.removal import remove_tree
from ...linux import raw
from ...linux.features import WRITE_FILE
from ...policy.rules.paths import within
from ...policy.rules.temporary import folder_made_by_a_toolchain, read_name
from ...policy.rules.verdict import Rules, Verdict
from . import long_paths
from .call import CONTINUE, Call, Denied
from .entries import guarded
from .gate import Gate
from .resolve import Place, open_descriptor, resolve

_CWD = raw.AT_FDCWD
_RENAME_WHITEOUT = 4  # leaves overlayfs's mark of a removed file at the old name
_LEAVES_SOMETHING = raw.RENAME_EXCHANGE | _RENAME_WHITEOUT


class Moves:
    def __init__(self, gate: Gate, pause: Callable[[str, str], None]):
        """`pause` lets other calls go on, but for those that write at the two ends of a rename."""
        self.gate = gate
        self._pause = pause

    def handlers(self) -> dict[str, Callable[[Call], int]]:
        return {
            "renameat2": lambda c: self.rename(c, *c.args[:5]),
            "renameat": lambda c: self.rename(c, *c.args[:4]),
            "rename": lambda c: self.rename(c, _CWD, c.args[0], _CWD, c.args[1]),
            "linkat": lambda c: self.link(c, *c.args[:5]),
            "link": lambda c: self.link(c, _CWD, c.args[0], _CWD, c.args[1]),
        }

    def _in_floor(self, place: Place) -> bool:
        return self.gate.floor.grants(place.above if place.name else place.path, WRITE_FILE)

    def _landlock_allows(self, old: Place, new: Place) -> bool:
        movable = self.gate.plan.features.refer or old.above == new.above
        ends = (self.gate.is_left_to_floor(end, entry=bool(end.name)) for end in (old, new))
        # A folder may carry a protected or hidden name, which only a look inside it shows.
        has_cargo = stat.S_IFDIR in (old.kind, new.kind) and self._names_count(old.path, new.path)
        return movable and all(ends) and not has_cargo

    def _names_count(self, *folders: str) -> bool:
        rules = self.gate.rules
        return any(rules.protected_names.may_lie_in(f) or rules.may_hide_in(f) for f in folders)

    def rename(
        self, call: Call, dirfd: int, at: int, new_dirfd: int, to: int, flags: int = 0
    ) -> int:
        flags &= 0xFFFFFFFF
        with (
            resolve(call, dirfd, call.text(at), False) as old,
            resolve(call, new_dirfd, call.text(to), False) as new,
        ):
            if _kernel_rejects(old, new, flags):
                return CONTINUE
            exchange = bool(flags & raw.RENAME_EXCHANGE)
            pause = partial(self._pause, old.path, new.path)
            if self._landlock_allows(old, new):
                self.gate.hook.before_rename(old.path, new.path, exchange, pause)
                return CONTINUE
            moves = [(old, new), (new, old)] if exchange else [(old, new)]
            temporary = self._judge_ends(call, old, new, flags)
            for source, target in moves:
                self._judge_contents(call, source, target)
            self.gate.hook.before_rename(old.path, new.path, exchange, pause)
            self.gate.begin(call, old, new)
            racing = [(source, target) for source, target in moves if self._in_floor(source)]
            _rename(old, new, flags | (raw.RENAME_NOREPLACE if temporary and not new.info else 0))
            for source, target in racing:
                self._judge_arrival(call, source, target)
            self.gate.temporaries.drop(old.path)
            if temporary:
                was_real = call.observed or self.gate.rules.judge("write", old.path).allowed
                self.gate.temporaries.add(new, former=old.path if was_real else "")
        return 0

    def _judge_ends(self, call: Call, old: Place, new: Place, flags: int) -> bool:
        """Returns only if both names may be written: True if the new one is a temporary name."""
        gate, temporaries = self.gate, self.gate.temporaries
        theirs, verdict = gate.objection("write", old), gate.objection("write", new)
        is_observed = theirs and gate.observes("write", old.path, theirs)
        if is_observed and verdict and _is_a_save(gate.rules, old):
            theirs = None  # a call is reported once, so name the file that is saved
        if theirs:
            gate.deny_or_defer(call, "write", old.path, theirs, other=new.path)
        is_temporary = not theirs and not gate.rules.judge("write", old.path).allowed
        if flags & _LEAVES_SOMETHING and (temporaries.holds(old) or temporaries.holds(new)):
            raise Denied(errno.EINVAL, "a temporary name would be left to another file")
        if temporaries.holds(new) and old.kind != stat.S_IFREG:
            verdict = gate.rules.judge("write", new.path)
        if verdict is None or verdict.allowed:
            return verdict is None and temporaries.holds(new)
        # An editor moves the file that it saves to a backup name beside it.
        is_backup = old.kind == stat.S_IFREG and not is_temporary
        if is_backup and temporaries.may_make_file(gate.rules, new, verdict, private=False):
            return True
        backed = not is_temporary  # else Landlock would blame the temporary name
        gate.deny_or_defer(call, "write", new.path, verdict, other=old.path, backed=backed)
        return False

    def _judge_contents(self, call: Call, source: Place, target: Place) -> None:
        """What moves must be writable where it is and where it will be."""
        gate = self.gate
        if source.kind == stat.S_IFDIR:
            # After EXDEV, `mv` would copy all but the hidden file, and leave both folders.
            for path in (each for each in gate.plan.hidden if within(each, source.path)):
                if gate.rules.hidden_by(path) and os.path.lexists(path):
                    verdict = gate.rules.judge("write", path)
                    gate.deny(call, "file", "write", path, verdict, other=target.path)
            self._keep_rules_in_place(source, target)
        for path, verdict in self._objections(source.path, source.kind, source.path, target.path):
            other = target.path if within(path, source.path) else source.path
            gate.deny_or_defer(call, "write", path, verdict, other=other, backed=False)

    def _keep_rules_in_place(self, folder: Place, target: Place) -> None:
        """A Landlock rule follows its folder, so refuse a move that would take one elsewhere.
        The answer is EXDEV, after which `mv` copies the folder instead."""
        plan, floor = self.gate.plan, self.gate.floor
        ruled = (path for path in floor.folders if floor.grants(path, WRITE_FILE))
        for path in (*ruled, *filter(os.path.lexists, plan.hidden)):
            if within(path, folder.path):
                raise Denied(errno.EXDEV, "it would carry a rule along")
        if any(within(path, target.path) for path in plan.hidden):
            raise Denied(errno.EXDEV, "its rule for reading would cover a hidden path")

    def _objections(
        self, where: str, kind: int, old: str, new: str
    ) -> Iterator[tuple[str, Verdict]]:
        """Each path that forbids moving a folder's contents, or a symlink, from `old` to `new`.
        `where` is the one of the two at which it lies now."""
        rules, temporaries = self.gate.rules, self.gate.temporaries
        if kind == stat.S_IFLNK and not rules.may_link_at(new):
            yield new, guarded(self.gate, new)
        pending = [""] if kind == stat.S_IFDIR else []
        while pending:
            folder = pending.pop()
            ends = (old + folder, new + folder)
            if not self._names_count(*ends) and all(map(rules.writes_all_of, ends)):
                continue
            for name, is_folder, is_link in _listing(where + folder):
                if where == old:  # once it has arrived, nobody may see it before it is judged
                    self._pause(old, new)
                inner = f"{folder}/{name}"
                for path in (old + inner, new + inner):
                    verdict = rules.judge("write", path)
                    if not (verdict.allowed or temporaries.may_hold(rules, path, verdict)):
                        yield path, verdict
                if is_link and not rules.may_link_at(new + inner):
                    yield new + inner, guarded(self.gate, new + inner)
                if is_folder:
                    pending.append(inner)

    def _judge_arrival(self, call: Call, source: Place, target: Place) -> None:
        """Under the floor, a call that was continued earlier can swap or fill the source between
        our look and the rename. So look again at what arrived, and send it back if need be."""
        if call.observed:
            return
        kind = stat.S_IFMT(os.lstat(target.name, dir_fd=target.fd).st_mode)
        try:
            found = next(self._objections(target.path, kind, source.path, target.path), None)
        except Denied:
            found = target.path, Verdict(False, "unreadable")
        if found:
            _send_back(target, source)
            self.gate.deny(call, "file", "write", found[0], found[1], other=source.path)

    def link(self, call: Call, dirfd: int, at: int, new_dirfd: int, to: int, flags: int = 0) -> int:
        gate = self.gate
        path = call.text(at)
        if flags & 0xFFFFFFFF & ~(raw.AT_SYMLINK_FOLLOW | raw.AT_EMPTY_PATH):
            return CONTINUE
        with (
            resolve(call, dirfd, path, bool(flags & raw.AT_SYMLINK_FOLLOW))
            if path or not flags & raw.AT_EMPTY_PATH
            else Place(open_descriptor(call, dirfd)) as named,
            named.pinned() as old,
            resolve(call, new_dirfd, call.text(to), False) as new,
        ):
            if new.info or new.slash or _on_other_mounts(old, new):
                return CONTINUE
            source = None if old.unlinked else old.path
            if self._landlock_allows(named, new):
                gate.hook.before_link(source, new.path)
                return CONTINUE
            theirs, mine = gate.objection("write", old), gate.objection("write", new)
            if theirs and not _is_nameless(old):
                # Under a second name it could be written. EXDEV is what Landlock says to that.
                code = errno.EACCES if mine else errno.EXDEV
                if gate.plan.mode.observe:  # the second name would outlast this run
                    gate.deny(call, "file", "write", old.path, theirs, other=new.path, code=code)
                backed = bool(mine) or self._in_floor(new)
                gate.deny_or_defer(
                    call, "write", old.path, theirs, other=new.path, backed=backed, code=code
                )
            temporary = (
                mine is not None
                and old.kind == stat.S_IFREG
                and gate.temporaries.may_make_file(gate.rules, new, mine, private=False)
            )
            if mine and not temporary:
                backed = not gate.temporaries.holds(old)
                gate.deny_or_defer(call, "write", new.path, mine, other=old.path, backed=backed)
            if old.kind == stat.S_IFLNK and not gate.rules.may_link_at(new.path):
                gate.deny(call, "file", "write", new.path, guarded(gate, new.path), other=old.path)
            gate.hook.before_link(source, new.path)
            gate.begin(call, old, new)
            os.link(f"/proc/self/fd/{old.fd}", new.name, dst_dir_fd=new.fd, follow_symlinks=True)
            if temporary:
                gate.temporaries.add(new, old.info)
        return 0


def _is_a_save(rules: Rules, source: Place) -> bool:
    return bool(read_name(rules, source.path) or folder_made_by_a_toolchain(source.path))


def _is_nameless(file: Place) -> bool:
    """Was it made with O_TMPFILE? The kernel refuses to link any other file that has no name."""
    return file.info is not None and file.info.st_nlink == 0


def _on_other_mounts(old: Place, new: Place) -> bool:
    """Are they on different mounts? The kernel then says EXDEV."""
    return old.above != new.above and raw.mount_id(old.fd) != raw.mount_id(new.fd)


def _kernel_rejects(old: Place, new: Place, flags: int) -> bool:
    """Would the rename fail before Landlock is asked?"""
    if not (old.name and new.name and old.info) or _on_other_mounts(old, new):
        return True
    if flags != raw.RENAME_EXCHANGE and flags & ~(raw.RENAME_NOREPLACE | _RENAME_WHITEOUT):
        return True
    if flags & (raw.RENAME_NOREPLACE if new.info else raw.RENAME_EXCHANGE):
        return True
    if new.path.startswith(f"{old.path}/") or old.path.startswith(f"{new.path}/"):
        return True
    if flags == raw.RENAME_EXCHANGE:
        return any(place.slash and place.kind != stat.S_IFDIR for place in (old, new))
    return bool(old.slash or new.slash) and old.kind != stat.S_IFDIR


def _rename(old: Place, new: Place, flags: int, name: str | None = None) -> None:
    names = os.fsencode(old.name), os.fsencode(name or new.name)
    raw.syscall("renameat2", old.fd, names[0], new.fd, names[1], flags)


def _send_back(arrived: Place, source: Place) -> None:
    """Undo a rename. If the old name is taken, use a random one beside it; if its folder is gone
    too, remove what arrived."""
    for name in (source.name, f"returned-{os.urandom(8).hex()}"):
        with suppress(OSError):
            return _rename(arrived, source, raw.RENAME_NOREPLACE, name)
    return remove_tree(arrived.name, arrived.fd)


def _listing(folder: str) -> list[tuple[str, bool, bool]]:
    try:
        return long_paths.entries_of(folder)
    except OSError:
        raise Denied(errno.EXDEV, "what it holds cannot be judged") from None
