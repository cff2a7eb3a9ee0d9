"""Carry one hook event from stdin to the control socket, and its answer to stdout."""

import os
import select

from ..base.variables import inside_run
from . import client

_SILENCE = 10  # seconds without input, after which the event counts as complete
_MAX_DRAINED = 32 * client.MAX_BODY


def relay(agent: str, origin: str) -> None:
    """Outside a run it only reads the event. A fault is said on stderr, and is never raised."""
    try:
        event = _read_event()
        if not inside_run():
            return
        if event is None:
            os.write(2, b"seisin: ignored a hook event of more than %d bytes\n" % client.MAX_BODY)
        elif event:
            answer = client.exchange(f"hook {agent} {origin}", event)
            while answer:
                answer = answer[os.write(1, answer) :]
    except OSError as error:
        os.write(2, f"seisin: the hook got no answer from its run: {error}\n".encode())


def _read_event() -> bytes | None:
    """None if it is too large. It is still read, as a broken pipe would trouble the agent."""
    parts, size = [], 0
    while size < _MAX_DRAINED and not os.isatty(0) and select.select([0], [], [], _SILENCE)[0]:
        part = os.read(0, 1 << 20)
        if not part:
            break
        size += len(part)
        if size <= client.MAX_BODY:
            parts.append(part)
    return b"".join(parts) if size <= client.MAX_BODY else None
