"""OpenTelemetry logs in OTLP's JSON encoding. A line of the file is one request's body."""

import json
import os
from collections.abc import Iterator, Sequence

from ... import __version__
from ..escape import escape
from ..event import LOST, Event
from ..render import as_json, describe
from ..writer import now

Json = dict[str, object]

_RECORDS_A_REQUEST = 500  # keeps a line under the 1 MiB that file receivers take by default
_STANDARD_NAMES = {"pid": "process.pid"}
_SEVERITIES = {"denied": (13, "WARN"), "observed": (9, "INFO")}


def encode(events: Sequence[Event]) -> bytes:
    return b"".join(body + b"\n" for body in requests(events))


def requests(events: Sequence[Event]) -> Iterator[bytes]:
    resource = {
        "service.name": "seisin-linux",
        "service.version": __version__,
        "host.name": escape(os.uname().nodename),
    }
    for start in range(0, len(events), _RECORDS_A_REQUEST):
        scope = {
            "scope": {"name": "seisin_linux.journal", "version": __version__},
            "logRecords": [_record(event) for event in events[start : start + _RECORDS_A_REQUEST]],
        }
        logs = {"resource": {"attributes": _attributes(resource)}, "scopeLogs": [scope]}
        yield json.dumps({"resourceLogs": [logs]}, separators=(",", ":")).encode()


def _record(event: Event) -> Json:
    number, text = _SEVERITIES.get(event.verdict or "", (17, "ERROR"))
    fields = {
        _STANDARD_NAMES.get(name) or f"seisin.{name}": value
        for name, value in as_json(event).items()
        if value is not None and name != "at"
    }
    fields["event.name"] = f"seisin.{LOST if event.kind == LOST else event.verdict}"
    return {
        "timeUnixNano": f"{event.at * 1_000_000}",
        "observedTimeUnixNano": f"{now() * 1_000_000}",
        "severityNumber": number,
        "severityText": text,
        "body": _value(describe(event)),
        "attributes": _attributes(fields),
    }


def _attributes(fields: Json | dict[str, str]) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in fields.items()]


def _value(value: object) -> Json:
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}
