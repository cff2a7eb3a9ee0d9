"""The two sockets by which a run talks to its supervisor. What serves them loads at first use."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ..base.errors import Refusal
from ..base.terms import Reason
from ..policy.rules.network.connections import Surroundings, judge_connection
from ..policy.rules.network.hosts import join_target
from ..policy.rules.verdict import Verdict

if TYPE_CHECKING:
    from ..control.server import ControlServer
    from ..control.state import RunState
    from ..git.service import Service
    from ..sandbox.inject.interceptor import Injection
    from .attribution import Attribution

MAX_CONTROL_CALLERS = 32
_FIRST_WORD = 20  # seconds for a caller to begin its message


class ControlListener:
    def __init__(self, path: str):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            self.socket.bind(path)
        except OSError as error:
            fix = "set SEISIN_RUNTIME_DIR to a folder with a shorter path"
            raise Refusal(f"cannot make the run's socket: {error}", fix) from None
        self.socket.listen(128)
        self._control: ControlServer | None = None
        self._git: Service | None = None
        self._lock = threading.Lock()

    def open(self, run: "RunState", git: Callable[[], "Service"]) -> None:
        threading.Thread(target=self._accept, args=(run, git), daemon=True).start()

    def closing(self, run: "RunState", status: int) -> list[str]:
        ran_an_agent = run.agent and status not in (126, 127)  # those mean that it never started
        return self._control_of(run).closing() if self._control or ran_an_agent else []

    def _control_of(self, run: "RunState") -> "ControlServer":
        with self._lock:
            if not self._control:
                from ..control.server import ControlServer

                self._control = ControlServer(run)
            return self._control

    def _git_of(self, make: Callable[[], "Service"]) -> "Service":
        with self._lock:
            self._git = self._git or make()
            return self._git

    def _accept(self, run: "RunState", git: Callable[[], "Service"]) -> None:
        listener = socket.socket(fileno=os.dup(self.socket.fileno()))
        slots = threading.Semaphore(MAX_CONTROL_CALLERS)

        def attend(connection: socket.socket) -> None:
            try:
                with connection, suppress(OSError):
                    connection.settimeout(_FIRST_WORD)
                    if connection.recv(4, socket.MSG_PEEK) == b"git ":
                        self._git_of(git).serve(connection)
                    else:
                        self._control_of(run).serve(connection)
            finally:
                slots.release()

        while slots.acquire():
            try:
                threading.Thread(target=attend, args=(listener.accept()[0],), daemon=True).start()
            except (OSError, RuntimeError):
                slots.release()


class ProxyListener:
    def __init__(self) -> None:
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
        self.port: int | None = None
        with suppress(OSError):  # with loopback down, the network is simply shut
            self.socket.bind(("127.0.0.1", 0))
            self.socket.listen(1024)
            self.port = self.socket.getsockname()[1]

    def open(
        self, run: "RunState", attribution: "Attribution", injection: "Injection | None" = None
    ) -> None:
        # A denial's holders are looked up for its event, where they are remembered for a while.
        around = Surroundings(serves_port=run.surroundings.serves_port)

        def denied(host: str, port: int, reason: Reason) -> None:
            target = join_target(host, port)
            event = run.event("proxy", "network", "connect", target)
            verdict = attribution.with_holders("network", target, event.at, Verdict(False, reason))
            run.record([event._replace(owners=verdict.owners, reason=verdict.reason)])

        def serve() -> None:
            from ..sandbox.proxy import server
            from ..sandbox.proxy.admission import Admission

            admission = Admission(
                judge=lambda endpoint: judge_connection(run.rules, endpoint, around),
                environ=run.environ,
                denied=denied,
            )
            if injection:
                from .injecting import interceptor_for

                admission = admission._replace(interceptor=interceptor_for(injection, run))
            server.serve(self.socket.dup(), admission)

        threading.Thread(target=serve, daemon=True).start()
