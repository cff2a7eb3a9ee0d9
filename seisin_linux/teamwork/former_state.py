"""A worktree's own `.seisin`, from when worktrees did not share the main checkout's.

Its journal, handoffs and decisions are copied into the shared folder when a command is first used
in that worktree, and again if they have changed. The folder itself is left as it is.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

from ..base.files import write_atomically
from ..base.text import printable
from ..base.variables import RUN_ID
from ..journal.merging import merge
from . import store

_FILES = ("journal.db", "journal.db-wal", store.FILE)


def take_over(former: str, state_dir: str, say: Callable[[str], None]) -> None:
    if RUN_ID in os.environ:
        return  # a run cannot write there, and its launch has done this
    stamp_file = f"{state_dir}/merged-{sha256(os.fsencode(former)).hexdigest()[:16]}"
    stamp = _stamp(former)
    with suppress(FileNotFoundError), open(stamp_file, "rb") as file:
        if file.read() == stamp:
            return
    _copy_teamwork(former, state_dir)
    if merge(former, state_dir, os.path.basename(os.path.dirname(former))):
        store.make_folder(state_dir)
        write_atomically(stamp_file, stamp)
    else:
        where = f"--state-dir {printable(former)}"
        say(
            f"a run still writes this worktree's own journal; until it ends, read that with {where}"
        )


def _stamp(former: str) -> bytes:
    """Reading a journal can make an empty log beside it, which is no change."""
    found = (os.lstat(path) for name in _FILES if os.path.lexists(path := f"{former}/{name}"))
    return repr([(s.st_ino, s.st_size, s.st_mtime_ns) for s in found if s.st_size]).encode()


def _copy_teamwork(former: str, state_dir: str) -> None:
    handoffs = store.stored_rows(former, "SELECT * FROM handoffs ORDER BY rowid")
    decisions = store.stored_rows(former, "SELECT * FROM decisions ORDER BY rowid")
    if not (handoffs or decisions):
        return
    with store.transaction(state_dir) as db:
        for row in handoffs:
            db.execute(f"INSERT OR IGNORE INTO handoffs VALUES ({','.join('?' * len(row))})", row)
        known = db.execute("SELECT * FROM decisions ORDER BY rowid").fetchall()
        # The last decision on a request holds, so all go back in by their time.
        db.execute("DELETE FROM decisions")
        both = sorted(dict.fromkeys([*known, *decisions]), key=lambda row: row[2])
        db.executemany("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)", both)
