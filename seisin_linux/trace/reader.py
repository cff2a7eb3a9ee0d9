"""The tracer itself: a source of raw batches, here or in the service, joined to a decoder."""

from typing import Protocol

from ..base.errors import Refusal
from ..base.terms import Kind
from .decode import Decoder
from .overflow import Overflow
from .probe import RawBatch
from .tracer import Denial, TracerGone

_KINDS: dict[str, Kind] = {
    "landlock_deny_access_net": "network",
    "landlock_deny_scope_abstract_unix_socket": "socket",
    "landlock_deny_scope_signal": "signal",
}


class BatchSource(Protocol):
    tracepoints: frozenset[str]

    def watch(self, pid: int) -> None: ...
    def fileno(self) -> int: ...
    def take(self) -> RawBatch: ...
    def lost(self) -> int: ...
    def close(self) -> None: ...


class Reader:
    def __init__(self, name: str, source: BatchSource) -> None:
        self.name = name
        self.exact = "sys_exit" not in source.tracepoints
        self.sees: frozenset[Kind] = frozenset(
            _KINDS.get(point, "file") for point in source.tracepoints
        )
        self._source = source
        self._decoder = Decoder()
        self._lost = 0
        self._overflow: Overflow | None = None

    @property
    def is_behind(self) -> bool:
        return bool(self._overflow and self._overflow.is_behind)

    @property
    def waiting(self) -> int:
        return self._overflow.waiting if self._overflow else 0

    def overflow_into(self, folder: str) -> None:
        self._overflow = Overflow(self._source.take, self.fileno(), folder)

    def watch(self, pid: int) -> None:
        try:
            self._source.watch(pid)
        except OSError as error:
            cause = f"cannot trace process {pid}: {error.strerror}"
            raise Refusal(cause, "use Linux 5.19 or later, or --tracer seccomp") from None

    def fileno(self) -> int:
        return self._source.fileno()

    def drain(self) -> list[Denial]:
        while True:
            batch = (self._overflow or self._source).take()
            try:
                denials = self._decoder.decode(batch.records, batch.folded)
            except ValueError as error:
                raise TracerGone("it sent a malformed record") from error
            if denials or batch.folded:
                return denials

    def lost(self) -> int:
        before, self._lost = self._lost, self._source.lost()
        return self._lost - before

    def close(self) -> None:
        if self._overflow:
            self._overflow.close()
        self._source.close()
