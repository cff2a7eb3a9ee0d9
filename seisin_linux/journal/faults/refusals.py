"""What a failure of SQLite or of the file system means to the user."""

import errno
import os

from ...base.errors import Refusal
from ...base.text import printable
from ..folder import database_path
from .kinds import SET_ASIDE, DiskFull, Unavailable, code_of, is_damage

_ACCESS = "check the state folder's owner and permissions, or name another with --state-dir"


def refusal_for(error: Exception, state_dir: str) -> Refusal:
    if isinstance(error, Refusal):
        return error
    path, code = database_path(state_dir), code_of(error)
    if isinstance(error, BlockingIOError) or code.startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
        from .locks import describe_lock

        return Unavailable(*describe_lock(state_dir), file=path)
    if isinstance(error, OSError):
        return _of_system_error(error, state_dir)
    if is_damage(error):
        return Refusal(f"the journal is damaged ({printable(str(error))})", SET_ASIDE, file=path)
    if code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
        return DiskFull(path)
    if code == "SQLITE_IOERR_SHORT_READ":
        cause = "journal.db-wal was removed or cut while another process has the journal open"
        return Unavailable(cause, "try again once that process has closed it", file=path)
    if code.startswith("SQLITE_IOERR"):
        fix = "check the disk and its free space"
        return Refusal("the journal's disk fails or is full", fix, file=path)
    if code.startswith("SQLITE_CANTOPEN"):
        return Refusal("cannot open the journal", f"{_ACCESS}; or raise `ulimit -n`", file=path)
    if code.startswith("SQLITE_READONLY"):
        return Refusal("cannot write the journal", _ACCESS, file=path)
    return Refusal(
        f"an unexpected error in seisin-linux ({type(error).__name__}: {printable(str(error))})",
        "keep the journal as it is, and report this with the output of `seisin-linux doctor`",
        file=path,
    )


def _of_system_error(error: OSError, state_dir: str) -> Refusal:
    path = database_path(state_dir)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFull(path)
    if error.errno == errno.EACCES and (refusal := _foreign_folder(state_dir)):
        return refusal
    fix = "raise `ulimit -n`" if error.errno == errno.EMFILE else _ACCESS
    return Refusal(f"cannot use the journal: {error.strerror}", fix, file=path)


def _foreign_folder(state_dir: str) -> Refusal | None:
    """Root meets this too: a run gives up its capabilities before it opens the journal."""
    nearest = os.path.abspath(state_dir)
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if (owner := os.stat(nearest).st_uid) == os.geteuid():
        return None
    cause = f"cannot use the journal: this folder belongs to uid {owner}, not to {os.geteuid()}"
    fix = "run as that user, chown the folder, or name another with --state-dir"
    return Refusal(cause, fix, file=nearest)
