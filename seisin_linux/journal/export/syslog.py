"""Syslog messages as RFC 5424 has them, with the event's fields as structured data."""

import os
import re
from collections.abc import Sequence

from ..escape import escape_unprintable, unescape
from ..event import Event
from ..render import as_json, describe, timestamp

# 32473 is the enterprise number that RFC 5612 sets aside for examples; the project has none.
SD_ID = "seisin@32473"
LONGEST = 8000  # bytes; rsyslog cuts or splits what is longer than 8,096
_LOG_AUDIT = 13
_SEVERITIES = {"denied": 4, "observed": 5}
_ERROR = 3
_PARAMETER = str.maketrans({"\\": "\\\\", '"': '\\"', "]": "\\]"})


def encode(events: Sequence[Event]) -> bytes:
    return b"".join([message(event) + b"\n" for event in events])


def message(event: Event) -> bytes:
    encoded = _message(event, "")
    size = 2048
    while len(encoded) > LONGEST and size:
        short = event._replace(
            target=event.target and event.target[:size],
            other=event.other and event.other[:size],
            owners=event.owners[:size],
        )
        encoded, size = _message(short, ' truncated="true"'), size // 2
    return encoded


def _message(event: Event, more: str) -> bytes:
    priority = _LOG_AUDIT * 8 + _SEVERITIES.get(event.verdict or "", _ERROR)
    host = re.sub("[^!-~]", "", os.uname().nodename) or "-"
    header = (
        f"<{priority}>1 {timestamp(event.at)} {host} seisin-linux - {event.verdict or event.kind}"
    )
    fields = "".join(
        f' {name}="{_parameter(value)}"'
        for name, value in as_json(event).items()
        if value is not None and name != "at"
    )
    text = f"{escape_unprintable(event.role)}: {describe(event)}"
    mark = "" if text.isascii() else "\ufeff"
    return f"{header} [{SD_ID}{fields}{more}] {mark}{text}".encode()


def _parameter(value: object) -> str:
    text = " ".join(value) if isinstance(value, list) else str(value)
    return (text if text.isprintable() else escape_unprintable(unescape(text))).translate(
        _PARAMETER
    )
