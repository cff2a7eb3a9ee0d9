"""What the service and its clients say to each other over a unix stream socket.

A client sends fixed-size requests: OPEN once, then WATCH and TAKE. Each gets one reply. Between
replies the service sends one READY when records wait, which makes the client's socket readable.
"""

import struct
from typing import NamedTuple

from ..layout import NO_SLOT
from ..probe import RawBatch

VERSION = 1  # also covers the records' layout, which the client decodes

OPEN = 1  # value: the ring's size; option: 1 forces sys_exit
WATCH = 2  # the process comes as a pidfd
TAKE = 3

DONE = 1  # to OPEN: the tracepoints, with spaces between
REFUSED = 2  # cause, NUL, fix
BATCH = 3
READY = 4

REQUEST = struct.Struct("=HBBI")  # version, verb, option, value
REPLY = struct.Struct("=II")  # kind, length of what follows
MAX_REPLY = 1 << 20

_BATCH_HEAD = struct.Struct("=Q?")  # lost; whether the folded counts follow
_FOLDED = struct.Struct(f"={NO_SLOT}Q")


class ServiceRequest(NamedTuple):
    version: int
    verb: int
    option: int = 0
    value: int = 0


def pack_batch(batch: RawBatch) -> bytes:
    folded = _FOLDED.pack(*batch.folded) if batch.folded else b""
    return _BATCH_HEAD.pack(batch.lost, bool(folded)) + folded + batch.records


def unpack_batch(data: bytes) -> RawBatch:
    """Raises struct.error if it is cut short."""
    lost, with_folded = _BATCH_HEAD.unpack_from(data)
    folded = _FOLDED.unpack_from(data, _BATCH_HEAD.size) if with_folded else ()
    return RawBatch(data[_BATCH_HEAD.size + 8 * len(folded) :], folded, lost)
