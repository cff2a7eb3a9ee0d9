"""Serves the control socket, through which a run asks its supervisor. `client.py` is the far end.

All that arrives here was chosen by the agent. The role, the run and the time are ours to supply.
"""

import contextlib
import json
import os
import socket
import time

from ..agents.adapter import Json, adapter_for
from ..base.errors import Refusal
from . import client
from .handoff_news import HandoffNews
from .hooks import Hooks
from .questions import Questions
from .state import RunState

_MAX_HEADER = 128
_DEADLINE = 20  # seconds to send a whole message, so that idle callers cannot take every slot


class ControlServer:
    def __init__(self, run: RunState):
        self._run = run
        news = HandoffNews(run)
        self._hooks = Hooks(run, news)
        self._questions = Questions(run, news)

    def serve(self, connection: socket.socket) -> None:
        """Answer one message. A caller that breaks the protocol gets no answer."""
        with contextlib.closing(connection), contextlib.suppress(OSError):
            match _receive(connection):
                case ["hook", agent, origin], body:
                    answer = self._hooks.answer(agent, origin, body)
                case ["login"], body:
                    answer = {"saved": self._save_login(body)}
                case ["logins"], _:
                    answer = self._lend_logins()
                case ["ask"], body:
                    answer = self._ask(body)
                case _:
                    return
            if answer:
                connection.settimeout(_DEADLINE)
                connection.sendall(json.dumps(answer).encode() + b"\n")

    def closing(self) -> list[str]:
        """Lines for the run's summary."""
        return self._hooks.closing()

    def _save_login(self, body: bytes) -> bool:
        """If this fails the agent tries the file itself, and that denial is shown."""
        run = self._run
        if not run.agent or run.rules.context.own_home:  # there the login is the role's own file
            return False
        try:
            message = json.loads(body)
            return isinstance(message, dict) and adapter_for(run.agent).save_login(
                message, run.environ
            )
        except (OSError, ValueError, RecursionError):
            return False

    def _lend_logins(self) -> Json:
        run = self._run
        if not run.agent or run.rules.context.own_home:
            return {}
        try:
            return adapter_for(run.agent).lend_logins(
                run.environ, lambda path: run.rules.judge("read", os.path.realpath(path)).allowed
            )
        except OSError as error:
            return {"fault": str(error)}

    def _ask(self, body: bytes) -> dict[str, object] | None:
        try:
            return {"result": self._questions.answer(body)}
        except Refusal as refusal:
            return {"cause": refusal.cause, "fix": refusal.fix}


def _receive(connection: socket.socket) -> tuple[list[str], bytes] | None:
    deadline = time.monotonic() + _DEADLINE
    data = bytearray()

    def more(limit: int) -> bool:
        left = deadline - time.monotonic()
        if left <= 0 or len(data) >= limit:
            return False
        connection.settimeout(left)
        part = connection.recv(min(limit - len(data), 1 << 16))
        data.extend(part)
        return bool(part)

    while b"\n" not in data:
        if not more(_MAX_HEADER):
            return None
    header, _, data = data.partition(b"\n")
    *words, length = header.decode("ascii", "replace").split(" ")
    if not length.isdigit() or int(length) > client.MAX_BODY:
        return None
    while len(data) < int(length):
        if not more(int(length)):
            return None
    return words, bytes(data[: int(length)])
