"""`hook` without Typer. It only carries bytes to the control socket and back, and always exits 0.

To an agent, status 2 means "block the tool". No fault of ours may say that.
"""

import os
import select

from ..base.variables import inside_run
from ..control import client

_SILENCE = 10  # seconds without input, after which the event counts as complete
_MAX_DRAINED = 32 * client.MAX_BODY


def main(arguments: list[str]) -> int:
    flags = (
        "--policy",
        "--state-dir",
    )  # every command takes them; here the control socket knows both
    named = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if word.isascii() and word.isalnum() and before not in flags
    ]
    origin = "wired" if "--wired" in arguments else "launch"
    try:
        event = _read_event()
        if not inside_run():
            return 0
        if event is None:
            os.write(2, b"seisin: ignored a hook event of more than %d bytes\n" % client.MAX_BODY)
        elif event:
            answer = client.exchange(f"hook {named[0] if named else 'any'} {origin}", event)
            while answer:
                answer = answer[os.write(1, answer) :]
    except OSError as error:
        os.write(2, f"seisin: the hook got no answer from its run: {error}\n".encode())
    return 0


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
