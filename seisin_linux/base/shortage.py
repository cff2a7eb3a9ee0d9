"""Errors that mean that the machine ran out of something, as refusals that name the limit."""

import errno

from .errors import Refusal


def as_refusal(error: BaseException) -> Refusal | None:
    code = error.errno if isinstance(error, OSError) else None
    if code in (errno.ENOSPC, errno.EDQUOT):
        return Refusal(f"cannot write: {_reason(error)}", "free some space, and try again")
    # The dynamic loader's errors have no errno.
    if code in (errno.EMFILE, errno.ENFILE) or "Too many open files" in str(error):
        return Refusal("too many files are open", "raise the limit: ulimit -n 1024")
    if code == errno.EAGAIN or (type(error) is RuntimeError and "start new thread" in str(error)):
        return no_processes()
    if code == errno.ENOMEM or isinstance(error, MemoryError):
        return Refusal("out of memory", "raise `ulimit -v`, or free some memory")
    return None


def no_processes() -> Refusal:
    fix = "raise `ulimit -u`, which counts threads too, or the cgroup's pids.max"
    return Refusal("cannot start another process or thread", fix)


def _reason(error: BaseException) -> str:
    return str(getattr(error, "strerror", error))
