"""Writes one run's rows. A committed row survives SIGKILL, and no fault passes silently.

Events go into the backlog, and the writer tries to commit it. If that fails they stay there, with
a copy in a spool file, and it tries again later.
"""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ..base.errors import Refusal
from . import folder
from .backlog import Backlog, RunStart, now
from .event import Event
from .faults.kinds import DiskFull, Unavailable
from .faults.refusals import refusal_for
from .schema import Writable

if TYPE_CHECKING:
    from .faults.spool import Spool

__all__ = ["RunStart", "Writer", "now"]

BACKLOG = 50_000  # events that are kept while the journal cannot be written
_PATIENCE = 2.0  # seconds to wait for another process's lock
_RETRY_PATIENCE = 0.05  # the same, once that has failed
_RETRY_AFTER = 0.5
_LONG_LOG = 1 << 20  # bytes; whoever connects next reads the whole log
_LONGEST_LOG = 16 << 20  # the same in a storm, which leaves no idle moment to empty it


class Writer:
    """Used by one thread at a time. Making one records the run's start, or refuses."""

    def __init__(self, state_dir: str, start: RunStart):
        self.refusal: Refusal | None = None  # why the last write failed, if it did
        self.has_ended = False  # the run's end is in the journal
        self.spooled: str | None = None  # the file that holds the rest, if the end is not
        self._state_dir = state_dir
        self._backlog = Backlog(start)
        self._store: Writable | None = None
        self._live: folder.LiveFile | None = None
        self._spool: Spool | None = None
        self._failed_at = 0.0
        if self._flush():
            self._adopt_spools()
        elif not (isinstance(self.refusal, Unavailable) and self._save_spool()):
            self._close()
            assert self.refusal
            raise self.refusal

    @property
    def fault(self) -> str | None:
        return self.refusal.cause if self.refusal else None

    @property
    def was_cut(self) -> bool:
        """True if rows that this run had committed were removed from the journal."""
        return self._backlog.was_cut

    @property
    def is_connected(self) -> bool:
        return self._store is not None

    def append(self, events: Sequence[Event]) -> bool:
        """True once these and all earlier events are committed. Never raises."""
        self._backlog.events += events
        if self._backlog.is_empty() and not self.refusal:
            return True
        # A try on a full disk costs the whole backlog's work, too much for each batch of a flood.
        is_due = not self.refusal or not events or time.monotonic() > self._failed_at + _RETRY_AFTER
        if is_due and self._flush():
            if self._log_size() > _LONGEST_LOG:
                self.rest()
            return True
        self._backlog.keep_only(BACKLOG)
        self._save_spool()
        return False

    def rest(self) -> None:
        """Disconnect until the next event. SQLite recovers from the loss of its side files only
        when nobody is connected, and a process that is not connected holds none of its locks."""
        if self._log_size() > _LONG_LOG:
            self._checkpoint()
        self._disconnect()

    def finish(self, status: int) -> int:
        """Record the end. Returns how many denials of this run have no row of their own."""
        backlog = self._backlog
        backlog.status, backlog.ended = status, now()
        self.has_ended = self._flush(_PATIENCE)
        if self.has_ended and self._store and self._store.is_stale():
            self.has_ended = self._flush()  # the files changed during that commit: is it there?
        if self.has_ended:
            self._adopt_spools()
        elif self._save_spool() and self._spool:
            self.spooled = self._spool.path
        else:
            self.has_ended = self._finish_on_reserve()
        if backlog.denials or backlog.lost or self._log_size() > _LONG_LOG:
            self._checkpoint()
        self._close()
        return backlog.missing

    def _finish_on_reserve(self) -> bool:
        """Give up the reserved disk space. If the events still do not fit, write their number."""
        if self._live:
            self._live.spend_reserve()
        if self._flush():
            return True
        self._backlog.keep_only(0)
        return self._flush()

    def _flush(self, patience: float | None = None) -> bool:
        patience = patience or (_RETRY_PATIENCE if self.refusal else _PATIENCE)
        try:
            store, live = self._connect(patience)
            if not self._backlog.start_seq:
                self._backlog.refuse_used_id(store.db)  # reading works under another's write lock
            live.announce(self._backlog.commit(store.db, live.known_end, live.hold))
            store.note_files()
        except Exception as error:  # whatever it is, the run goes on and its events are kept
            self._disconnect()
            self.refusal = refusal_for(error, self._state_dir)
            self._failed_at = time.monotonic()
            return False
        if self._spool:
            self._spool.remove()
        self.refusal = self._spool = None
        return True

    def _connect(self, patience: float) -> tuple[Writable, folder.LiveFile]:
        if self._live and self._live.is_stale():
            self._disconnect()
            self._live.close()
            self._live = None
        if self._store and self._store.is_stale():
            self._disconnect()
        if not (self._store and self._live):
            folder.prepare(self._state_dir)
            self._live = self._live or folder.LiveFile(self._state_dir)
            self._store = Writable(self._state_dir, self._live, patience)
            # A checkpoint of SQLite's own makes the connection look stale. The next one would
            # not know of it, and so would copy the whole log again, at every commit.
            self._store.db.execute("PRAGMA wal_autocheckpoint = 0").fetchall()
            if self._backlog.status is None:
                self._live.keep_reserve()
        self._store.wait_at_most(patience)
        return self._store, self._live

    def _save_spool(self) -> bool:
        """True if a spool file now holds the whole backlog."""
        if isinstance(self.refusal, DiskFull):
            return False  # it would take the space that the journal waits for
        try:
            from .faults.spool import Spool

            if self._spool and not self._spool.exists():
                self._spool.close()
                self._spool = None
            self._spool = self._spool or Spool(self._state_dir)
            self._spool.save(self._backlog)
        except OSError:
            return False
        return True

    def _adopt_spools(self) -> None:
        """Commit what ended runs had to leave in spool files. What fails stays for the next run."""
        store, live = self._store, self._live
        assert store and live
        for path in folder.spool_paths(self._state_dir):
            from .faults import spool

            with (
                suppress(OSError, OverflowError, sqlite3.Error, Refusal),
                spool.opened(path, claim=True) as (backlog, is_alive),
            ):
                if backlog and not backlog.is_committed(store.db):
                    live.announce(backlog.commit(store.db, live.known_end, hold=None))
                    self._checkpoint()
                if not is_alive:
                    os.unlink(path)

    def _checkpoint(self) -> None:
        if self._store and not self._store.is_stale():
            self._store.checkpoint()

    def _log_size(self) -> int:
        log = folder.file_states(self._state_dir).log
        return log.size if log else 0

    def _disconnect(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    def _close(self) -> None:
        self._disconnect()
        if self._spool:
            self._spool.close()
        if self._live:
            self._live.close()
        self._live = self._spool = None
