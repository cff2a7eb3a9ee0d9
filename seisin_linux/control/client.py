"""Asks the control socket from inside a run. Every hook call loads this, so it imports little.

A message is one line of words that ends with the length of a body, and then that body. The
server sends its answer and closes the connection.
"""

import os
import socket

from ..base.variables import CONTROL_SOCKET

TYPE_CHECKING = False  # importing `typing` would cost each hook call a fifth of its time
if TYPE_CHECKING:
    from typing import Any

MAX_BODY = 8 * 1024 * 1024
PATIENCE = 50  # seconds; the agents give up on our hook at 60


def exchange(words: str, body: bytes) -> bytes:
    """Raises OSError if the control socket cannot be reached."""
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        connection.connect(os.environ.get(CONTROL_SOCKET, ""))
        connection.settimeout(PATIENCE)
        connection.sendall(f"{words} {len(body)}\n".encode() + body)
        return b"".join(iter(lambda: connection.recv(65536), b""))
    finally:
        connection.close()


def ask(op: str, **arguments: object) -> "Any":
    import json

    from ..base.errors import Refusal

    body = json.dumps({"op": op, "arguments": arguments}).encode()
    if len(body) > MAX_BODY:
        raise Refusal(f"the question is larger than the limit of {MAX_BODY:,} bytes", "shorten it")
    try:
        answer = json.loads(exchange("ask", body))
    except (OSError, ValueError) as error:
        cause = (
            f"the run's control socket did not answer: {getattr(error, 'strerror', None) or error}"
        )
        raise Refusal(cause, f"if that run has ended, unset {CONTROL_SOCKET}") from None
    if "cause" in answer:
        raise Refusal(answer["cause"], answer["fix"])
    return answer["result"]
