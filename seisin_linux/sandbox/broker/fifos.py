"""Waiting for a FIFO's other end. A blocked open would outlive a killed caller, so this polls."""

import errno
import fcntl
import os
import select
import time
from collections.abc import Callable

from ...linux import raw
from .call import Call

_PAUSE = 0.005


def open_fifo(call: Call, open_at_once: Callable[[], int]) -> int:
    while True:
        try:
            fd = open_at_once()
            break
        except OSError as error:
            if error.errno != errno.ENXIO:  # no reader yet
                raise
        _pause(call)
    try:
        while fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY and not _had_writer(fd):
            _pause(call)
    except OSError:
        os.close(fd)
        raise
    return fd


def _pause(call: Call) -> None:
    time.sleep(_PAUSE)
    call.confirm()


def _had_writer(fd: int) -> bool:
    """poll(2) tells of one that wrote or left, and tee(2), with EAGAIN, of one that is silent."""
    poll = select.poll()
    poll.register(fd, select.POLLIN)
    spare = os.pipe()
    try:
        return bool(raw.libc.tee(fd, spare[1], 1, os.SPLICE_F_NONBLOCK) or poll.poll(0))
    finally:
        for end in spare:
            os.close(end)
