"""Asks the control socket from inside a run. Every hook call loads this, so it imports little."""

from ..base.control_socket import exchange as exchange
from ..base.variables import CONTROL_SOCKET

TYPE_CHECKING = False  # importing `typing` would cost each hook call a fifth of its time
if TYPE_CHECKING:
    from typing import Any

MAX_BODY = 8 * 1024 * 1024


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
