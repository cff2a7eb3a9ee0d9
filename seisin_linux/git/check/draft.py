"""The repository's next index, made in the scratch folder while a publication is checked.

To read and write a large index is the slowest step, and it needs no object and no lock.
"""

import os
import shutil
import subprocess
from contextlib import suppress

from .plumbing import STAGING, TreeChange, index_entries
from .repository import Repository


class IndexDraft:
    """It makes `index` from `old-index`. Git starts reading at once, and waits for `stage`."""

    def __init__(self, repository: Repository, scratch: str):
        self._repository = repository
        self._real = f"{repository.checkout.folder}/index"
        self._old, self._new = f"{scratch}/old-index", f"{scratch}/index"
        self._staged: set[TreeChange] = set()
        os.makedirs(scratch)
        self._git = repository.start([repository.program, *STAGING], subprocess.PIPE, self._link())

    def _link(self) -> dict[str, str]:
        linked_index(self._real, self._old)
        return linked_index(self._old, self._new)

    def stage(self, changes: list[TreeChange]) -> None:
        assert self._git.stdin
        self._staged = set(changes)
        with suppress(BrokenPipeError), self._git.stdin as pipe:  # `finish` sees the failure
            pipe.write(os.fsencode(index_entries(changes)))

    def finish(self, changes: list[TreeChange]) -> None:
        """Call it with the real index locked. It begins again if a person has staged meanwhile."""
        self.close()
        is_current = _is_same(self._real, self._old) and self._staged == set(changes)
        if self._git.returncode or not is_current:
            self._repository.stage(changes, self._link())
        if not changes or _is_same(self._new, self._old):
            with suppress(FileNotFoundError):
                os.unlink(self._new)

    def close(self) -> None:
        with self._git:  # which closes its pipes, and waits
            pass


def linked_index(index: str, path: str) -> dict[str, str]:
    """Git replaces an index and never writes into one, so a link is as good as a copy."""
    with suppress(FileNotFoundError):
        os.unlink(path)
    with suppress(FileNotFoundError):  # nothing was ever staged
        try:
            os.link(index, path)
        except OSError:  # it is another user's, or the file system has no links
            shutil.copy2(index, path)
    return {"GIT_INDEX_FILE": path}


def _is_same(one: str, other: str) -> bool:
    return os.path.exists(one) and os.path.exists(other) and os.path.samefile(one, other)
