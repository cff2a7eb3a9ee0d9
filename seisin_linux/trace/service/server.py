"""The tracer service: it holds each run's probe, and relays the records without reading them.

No descriptor of a map ever reaches a client, and no path in a record is ever opened here.
"""

import contextlib
import os
import select
import signal
import socket
import stat
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

from ...base.errors import Refusal
from ..choice import may_load_programs
from ..libbpf import load_probe
from ..probe import Probe, close_all
from ..settings import DEFAULT_RING, Settings, ring_size
from . import protocol
from .callers import Caller, identify, require_own_descendant

MAX_RUNS = 256
PATIENCE_SECONDS = 10  # for a new connection's first request


class Quota:
    """A run costs a thread, a ring and its programs, so each user gets only so many at once."""

    def __init__(self, per_user: int) -> None:
        self._per_user = per_user
        self._held: Counter[int] = Counter()
        self._lock = threading.Lock()

    def take(self, uid: int) -> None:
        with self._lock:
            if self._held[uid] >= self._per_user or self._held.total() >= MAX_RUNS:
                limits = f"{self._per_user} for one user, {MAX_RUNS} in all"
                cause = f"the tracer service is at its limit of runs at once ({limits})"
                raise Refusal(cause, "end a run, or use --tracer seccomp")
            self._held[uid] += 1

    def give_back(self, uid: int) -> None:
        with self._lock:
            self._held -= Counter([uid])


def serve(path: str, runs_per_user: int, announce: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    if os.geteuid() != 0 or not may_load_programs():
        raise Refusal("the tracer service needs root", "run: sudo seisin-linux service serve")
    load_probe(Settings(ring_size(1))).close()  # a kernel that cannot trace is refused now
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    quota = Quota(runs_per_user)
    with _listening(path) as listener:
        announce(f"the tracer service listens on {path}")
        _tell_systemd()
        while True:
            try:
                _admit(listener.accept()[0], quota)
            except OSError:  # out of descriptors, or a caller that is gone already
                time.sleep(0.05)


def _tell_systemd() -> None:
    """`systemctl start` waits for this, so it fails if the service does. See sd_notify(3)."""
    if (address := os.environ.get("NOTIFY_SOCKET", "")).startswith("/"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", address)


@contextlib.contextmanager
def _listening(path: str) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        umask = os.umask(0o022)
        try:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            _clear_stale_socket(path)
            os.umask(0o111)  # every user may connect
            listener.bind(path)
            listener.listen(MAX_RUNS)
        except OSError as error:
            cause = f"cannot listen here: {error.strerror or error}"
            raise Refusal(cause, "choose another path with --socket", file=path) from None
        finally:
            os.umask(umask)
        try:
            yield listener
        finally:
            with contextlib.suppress(OSError):
                os.unlink(path)


def _clear_stale_socket(path: str) -> None:
    if not os.path.lexists(path) or not stat.S_ISSOCK(os.lstat(path).st_mode):
        return
    with socket.socket(socket.AF_UNIX) as visitor:
        try:
            visitor.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
    raise Refusal("a service already listens here", "stop it first", file=path)


def _admit(connection: socket.socket, quota: Quota) -> None:
    with contextlib.ExitStack() as held:
        held.enter_context(connection)
        connection.settimeout(PATIENCE_SECONDS)
        caller = identify(connection)
        held.callback(os.close, caller.pidfd)
        try:
            quota.take(caller.uid)
        except Refusal as refusal:
            _refuse(connection, refusal)
            return
        held.callback(quota.give_back, caller.uid)
        arguments = (connection, caller, held.pop_all())
        threading.Thread(target=_attend, args=arguments, daemon=True).start()


def _attend(connection: socket.socket, caller: Caller, held: contextlib.ExitStack) -> None:
    with held, contextlib.suppress(OSError, EOFError):
        try:
            with _request(connection) as (request, _):
                probe = _open(request, caller)
            held.callback(probe.close)
            _reply(connection, protocol.DONE, " ".join(sorted(probe.tracepoints)).encode())
            connection.settimeout(None)  # a stopped run holds only its own share
            _relay(connection, caller, probe)
        except Refusal as refusal:
            _refuse(connection, refusal)


def _open(request: protocol.ServiceRequest, caller: Caller) -> Probe:
    if request.verb != protocol.OPEN:
        raise _malformed()
    ring = ring_size(min(max(request.value, 1), DEFAULT_RING))
    return load_probe(Settings(ring, bool(request.option)), user=caller.uid)


def _relay(connection: socket.socket, caller: Caller, probe: Probe) -> None:
    waiting = select.poll()
    for fd in (connection.fileno(), probe.fileno()):
        waiting.register(fd, select.POLLIN)
    while True:
        if connection.fileno() not in dict(waiting.poll()):
            waiting.unregister(probe)  # the client is told once, until it takes
            _reply(connection, protocol.READY)
            continue
        with _request(connection) as (request, fds):
            if request.verb == protocol.TAKE:
                _reply(connection, protocol.BATCH, protocol.pack_batch(probe.take()))
            elif request.verb == protocol.WATCH and len(fds) == 1:
                require_own_descendant(caller, fds[0])
                probe.tag(fds[0])
                _reply(connection, protocol.DONE)
            else:
                raise _malformed()
        waiting.register(probe, select.POLLIN)


@contextlib.contextmanager
def _request(connection: socket.socket) -> Iterator[tuple[protocol.ServiceRequest, list[int]]]:
    data, fds, _, _ = socket.recv_fds(connection, protocol.REQUEST.size, 1)
    try:
        if not data:
            raise EOFError
        if len(data) != protocol.REQUEST.size:
            raise _malformed()
        request = protocol.ServiceRequest(*protocol.REQUEST.unpack(data))
        if request.version != protocol.VERSION:
            cause = "the tracer service belongs to another version of seisin-linux"
            raise Refusal(cause, "upgrade both, then run: sudo seisin-linux service install")
        yield request, fds
    finally:
        close_all(fds)


def _malformed() -> Refusal:
    return Refusal("the tracer service did not understand the request", "use seisin-linux run")


def _reply(connection: socket.socket, kind: int, body: bytes = b"") -> None:
    connection.sendall(protocol.REPLY.pack(kind, len(body)) + body)


def _refuse(connection: socket.socket, refusal: Refusal) -> None:
    _reply(connection, protocol.REFUSED, f"{refusal.cause}\0{refusal.fix}".encode(errors="replace"))
