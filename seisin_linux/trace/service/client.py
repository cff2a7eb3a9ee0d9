"""A probe that the tracer service holds for us."""

import os
import socket
import struct

from ...base.errors import Refusal
from ...linux import raw
from ..probe import RawBatch
from ..settings import Settings
from ..tracer import TracerGone
from . import protocol

PATIENCE_SECONDS = 30
_RESTART = "restart it: sudo systemctl restart seisin-linux-tracer"


class RemoteProbe:
    def __init__(self, path: str, settings: Settings) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._socket.settimeout(PATIENCE_SECONDS)
        self._lost = 0
        try:
            self._connect(path)
            names = self._ask(protocol.OPEN, settings.force_sys_exit, settings.ring_bytes)
        except (OSError, TracerGone) as error:
            self._socket.close()
            cause = f"the tracer service does not answer: {getattr(error, 'strerror', '') or error}"
            raise Refusal(cause, _RESTART, file=path) from None
        except Refusal:
            self._socket.close()
            raise
        self.tracepoints = frozenset(names.decode(errors="replace").split())

    def _connect(self, path: str) -> None:
        self._socket.connect(path)
        peer = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        # Whatever answers here writes our journal's events.
        if struct.unpack("=iII", peer)[1] != 0:
            cause = "what listens here is not root's, so it is not the tracer service"
            raise Refusal(cause, "unset SEISIN_SERVICE, or correct it", file=path)

    def watch(self, pid: int) -> None:
        pidfd = raw.pidfd_open(pid)
        try:
            self._ask(protocol.WATCH, pidfd=pidfd)
        except TracerGone as error:
            raise Refusal(f"the tracer service went away: {error}", _RESTART) from None
        finally:
            os.close(pidfd)

    def fileno(self) -> int:
        return self._socket.fileno()

    def take(self) -> RawBatch:
        try:
            batch = protocol.unpack_batch(self._ask(protocol.TAKE))
        except (Refusal, struct.error) as error:
            raise TracerGone("it sent no records") from error
        self._lost = batch.lost
        return batch

    def lost(self) -> int:
        return self._lost

    def close(self) -> None:
        self._socket.close()

    def _ask(self, verb: int, option: int = 0, value: int = 0, pidfd: int | None = None) -> bytes:
        request = protocol.REQUEST.pack(protocol.VERSION, verb, option, value)
        rights = [] if pidfd is None else [struct.pack("=i", pidfd)]
        control = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, fd) for fd in rights]
        try:
            # A service that refuses at the door hangs up at once; its reason can still be read.
            try:
                self._socket.sendmsg([request], control, socket.MSG_NOSIGNAL)
            except BrokenPipeError:
                self._socket.settimeout(0)
            kind = protocol.READY
            while kind == protocol.READY:
                kind, length = protocol.REPLY.unpack(self._receive(protocol.REPLY.size))
            if length > protocol.MAX_REPLY:
                raise TracerGone("its reply is past the size limit")
            body = self._receive(length)
        except OSError as error:
            raise TracerGone(error.strerror or str(error)) from None
        if kind == protocol.REFUSED:
            cause, _, fix = body.decode(errors="replace").partition("\0")
            raise Refusal(cause, fix)
        return body

    def _receive(self, length: int) -> bytes:
        parts = []
        while length:
            parts.append(self._socket.recv(length))
            if not parts[-1]:
                raise TracerGone("it hung up")
            length -= len(parts[-1])
        return b"".join(parts)
