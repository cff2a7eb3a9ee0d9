"""What a notification says. Paths and reasons are an agent's, so they are escaped and cut short."""

import os

from ...base.text import printable
from .. import handoffs, requests
from ..handoffs import Handoff
from ..requests import Request
from .webhook import Message

_MAX_SHOWN = 300


def about_request(request: Request, root: str) -> Message:
    want, command = request.want, f"seisin-linux grant {request.id}"
    owners = f", which belongs to {' and '.join(request.owners)}" if request.owners else ""
    denied = f"{want.role} was denied {want.action} {printable(want.target[:_MAX_SHOWN])}{owners}"
    return Message(
        key=want.digest,
        text=f"{_place(root)}: {denied}. To allow it: {command}",
        fields={"event": "request", **requests.as_json(request), "command": command},
    )


def about_handoff(handoff: Handoff, why: str, root: str) -> Message:
    command = f"seisin-linux run {handoff.owners[0]} --handoff {handoff.id} -- AGENT"
    target, owners = printable(handoff.target[:_MAX_SHOWN]), " or ".join(handoff.owners)
    handed = f"{handoff.role} handed {target} to {owners}"
    fields = handoffs.as_json(handoff._replace(patch=None))
    return Message(
        key=handoff.id,
        text=f"{_place(root)}: {handed}; {why}. To take it up: {command}",
        fields={"event": "handoff", **fields, "why_open": why, "command": command},
    )


def _place(root: str) -> str:
    return f"seisin in {printable(os.path.basename(root))}"
