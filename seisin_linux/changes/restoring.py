"""Putting paths back as they were. It goes by what is on the disk, so it can be run again.

Every path is reached by descriptors, through no symlink, and no name is written but the chosen
ones: not even a temporary one. A file that still exists is used again, which keeps its hard links.
"""

import errno
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from ..sandbox.broker.write_hook import Effect, WriteHook
from .contents import Content, are_equal, on_disk, stored, write_all
from .entries import TouchedPath
from .states import Disk, Identity, State
from .store import Record

_FOLDER = os.O_PATH | os.O_DIRECTORY


class Restorer:
    def __init__(
        self, record: Record, entries: list[TouchedPath], chosen: list[TouchedPath], hook: WriteHook
    ):
        self.failed: dict[str, str] = {}
        self.left: list[str] = []
        self._record, self._hook, self._disk = record, hook, Disk(record.header.root)
        self._entries, self._chosen = entries, sorted(chosen, key=lambda entry: entry.path)
        self._names: dict[Identity, list[TouchedPath]] = defaultdict(list)  # of each file as it was
        for entry in self._chosen:
            if entry.before.is_leaf:
                self._names[entry.before.identity].append(entry)
        self._holders: dict[Identity, set[str]] = defaultdict(set)  # of each file on the disk
        self._using: dict[Identity, Identity] = {}  # which file on the disk stands for each

    @staticmethod
    def spare_for(before: State) -> Content:
        """Where a large file that was only moved waits while its old name is being cleared."""
        return Content(f"spare-{before.inode}-{before.birth}", 0, before.size)

    def restore(self) -> None:
        top_down = self._chosen
        self._each(top_down, self._open_folder)
        self._survey()
        for entry in top_down:  # a file that was moved gets its old name before it loses the new
            with suppress(OSError):
                self._put_back(entry, only_links=True)
        self._each(reversed(top_down), self._clear)
        self._each(top_down, self._put_back)
        self._each((names[0] for names in self._names.values()), self._mend)
        self._each(reversed(top_down), self._close_folder)
        for names in self._names.values():
            if not (names[0].old or self.failed):
                with suppress(FileNotFoundError):
                    os.unlink(self._record.file(self.spare_for(names[0].before).file))

    def _each(self, entries: Iterable[TouchedPath], step: Callable[[TouchedPath], None]) -> None:
        for entry in entries:
            try:
                if entry.path not in self.failed:
                    step(entry)
            except OSError as error:
                planted = error.errno == errno.ELOOP
                why = "a symlink is on the way to it" if planted else error.strerror
                self.failed[entry.path] = why or "it could not be restored"

    def _survey(self) -> None:
        now = {entry.path: self._disk.look(entry.path) for entry in self._entries}
        chosen = {entry.path for entry in self._chosen}
        for entry in self._entries:
            if (state := now[entry.path]).is_leaf and entry.unkept != "foreign":
                self._holders[state.identity].add(entry.path)
                if state.links > 1:
                    self._tell(
                        entry.path, Effect.ENTRY
                    )  # so that the undo's record knows its names
        for identity, names in self._names.items():
            if holders := self._holders.get(identity):
                path = min(holders)
                leaving = len(holders & chosen - {entry.path for entry in names})
                # Changing it in place must not reach a name that it did not have before the run.
                is_private = now[path].links - leaving <= names[0].before.links
                can_be_mended = (
                    now[path].mode >> 12 == names[0].before.mode >> 12 and not now[path].is_symlink
                )
                if self._is_right(names[0], path, now[path]) or (is_private and can_be_mended):
                    self._using[identity] = identity
        taken = set(self._using.values())
        for identity, names in self._names.items():
            for entry in names if identity not in self._using else ():
                state = now[entry.path]
                alone = self._holders[state.identity] <= chosen
                if (
                    alone
                    and state.identity not in taken
                    and self._is_right(entry, entry.path, state)
                ):
                    self._using[identity] = state.identity
                    taken.add(state.identity)
                    break

    def _is_right(self, entry: TouchedPath, path: str, state: State) -> bool:
        same = (state.mode, state.target) == (entry.before.mode, entry.before.target)
        return same and self._has_old_bytes(entry, path, state)

    def _has_old_bytes(self, entry: TouchedPath, path: str, state: State) -> bool:
        if not state.is_file or (not entry.old and state.identity == entry.before.identity):
            return True
        old = entry.old or self.spare_for(entry.before)
        if state.size != old.size:
            return False
        return are_equal(stored(self._record, old), on_disk(self._disk, path, state))

    def _open_folder(self, entry: TouchedPath) -> None:
        state = self._disk.look(entry.path)
        if state.is_folder and state.mode & stat.S_IRWXU != stat.S_IRWXU:
            self._chmod(entry.path, state.mode | stat.S_IRWXU)

    def _close_folder(self, entry: TouchedPath) -> None:
        state = self._disk.look(entry.path)
        wanted = entry.before if entry.before.is_folder else entry.after
        if state.is_folder and wanted.is_folder and state.mode != wanted.mode:
            self._chmod(entry.path, wanted.mode)

    def _clear(self, entry: TouchedPath) -> None:
        path, before, state = entry.path, entry.before, self._disk.look(entry.path)
        if not state.mode or (state.is_folder and before.is_folder):
            return None
        if state.is_folder:
            return self._remove_folder(entry)
        if before.is_leaf and self._using.get(before.identity) == state.identity:
            return None
        others = self._holders[state.identity] - {path}
        if not others:
            self._set_aside(path, state)
        self._tell(path, Effect.ENTRY if others else Effect.REMOVAL)
        with self._at(path) as (folder, name):
            os.unlink(name, dir_fd=folder)
        self._holders[state.identity] = others

    def _remove_folder(self, entry: TouchedPath) -> None:
        self._tell(entry.path, Effect.REMOVAL)
        try:
            with self._at(entry.path) as (folder, name):
                os.rmdir(name, dir_fd=folder)
        except OSError as error:
            if error.errno != errno.ENOTEMPTY or entry.before.mode:
                raise
            self.left.append(entry.path)

    def _set_aside(self, path: str, state: State) -> None:
        names = self._names.get(state.identity)
        if names and state.is_file and not names[0].old:
            spare = self._record.file(self.spare_for(names[0].before).file)
            with open(f"{spare}.part", "wb") as file:
                file.writelines(on_disk(self._disk, path, state))
            os.rename(f"{spare}.part", spare)

    def _put_back(self, entry: TouchedPath, only_links: bool = False) -> None:
        path, before = entry.path, entry.before
        if not before.mode or self._disk.look(path).mode > 0:
            return None
        using = self._using.get(before.identity) if before.is_leaf else None
        holder = min(self._holders[using], default=None) if using else None
        if only_links and before.is_leaf and not holder:
            return None
        self._tell(path, Effect.ENTRY)
        with self._at(path, make=not only_links) as (folder, name):
            if before.is_folder:
                os.mkdir(name, stat.S_IRWXU, dir_fd=folder)
                return self._chmod(path, before.mode | stat.S_IRWXU)
            try:
                if using and holder:
                    return self._link(using, holder, path, folder)
            except OSError:
                if only_links:
                    raise
            self._create(entry, folder, name)
        self._using[before.identity] = made = self._disk.look(path).identity
        self._holders[made] = {path}

    def _link(self, identity: Identity, holder: str, path: str, folder: int) -> None:
        """By a descriptor, so that it is this very file, whatever has taken its name meanwhile."""
        self._tell(holder, Effect.ENTRY)
        fd = self._disk.open(holder, os.O_PATH | os.O_NOFOLLOW)
        try:
            if os.fstat(fd).st_ino != identity[0]:
                raise FileNotFoundError(errno.ENOENT, "it has just been replaced")
            name = os.path.basename(path)
            os.link(f"/proc/self/fd/{fd}", name, dst_dir_fd=folder, follow_symlinks=True)
        finally:
            os.close(fd)
        self._holders[identity].add(path)

    def _create(self, entry: TouchedPath, folder: int, name: str) -> None:
        before = entry.before
        if before.is_symlink:
            return os.symlink(before.target, name, dir_fd=folder)
        if not before.is_file:
            os.mknod(name, before.mode, dir_fd=folder)
            return self._chmod(entry.path, before.mode)
        content = entry.old or self.spare_for(before)
        os.stat(self._record.file(content.file))  # rather no file than an empty one
        fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        try:
            write_all(fd, stored(self._record, content))
            os.fchmod(fd, stat.S_IMODE(before.mode))
        finally:
            os.close(fd)

    def _mend(self, entry: TouchedPath) -> None:
        """The file that was there before is back under its name. Give it its bytes and its mode."""
        path, before, state = entry.path, entry.before, self._disk.look(entry.path)
        if state.identity != before.identity or state.is_symlink:
            return
        if entry.old and not self._has_old_bytes(entry, path, state):
            if ~state.mode & 0o600:
                self._chmod(path, state.mode | 0o600, state)
            self._tell(path, Effect.CONTENT)
            with self._pinned(path, state) as pinned, open(pinned, "wb") as file:
                file.writelines(stored(self._record, entry.old))
        if self._disk.look(path).mode != before.mode:
            self._chmod(path, before.mode, state)

    def _chmod(self, path: str, mode: int, state: State | None = None) -> None:
        self._tell(path, Effect.ENTRY)
        with self._pinned(path, state or self._disk.look(path)) as pinned:
            os.chmod(pinned, stat.S_IMODE(mode))

    def _tell(self, path: str, effect: Effect) -> None:
        self._hook.before(f"{self._disk.root}/{path}", effect)

    @contextmanager
    def _pinned(self, path: str, state: State) -> Iterator[str]:
        fd = self._disk.open(path, os.O_PATH)
        try:
            if os.fstat(fd).st_ino != state.inode:
                raise FileNotFoundError(errno.ENOENT, "it has just been replaced")
            yield f"/proc/self/fd/{fd}"
        finally:
            os.close(fd)

    @contextmanager
    def _at(self, path: str, make: bool = False) -> Iterator[tuple[int, str]]:
        above, name = os.path.split(path)
        try:
            folder = self._disk.open(above, _FOLDER)
        except FileNotFoundError:
            if not (make and above):
                raise
            self._tell(above, Effect.ENTRY)  # somebody removed it, and the undo was forced
            with self._at(above, make=True) as (outer, missing):
                os.mkdir(missing, dir_fd=outer)
            folder = self._disk.open(above, _FOLDER)
        try:
            yield folder, name
        finally:
            os.close(folder)
