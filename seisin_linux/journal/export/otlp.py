"""OpenTelemetry logs in OTLP's JSON encoding. A line of the file is one request's body."""

import json
import os
from collections.abc import Iterator, Sequence

from ... import __version__
from ..backlog import now
from ..escape import escape
from ..event import LOST, Event
from ..render import as_json, describe

Json = dict[str, object]

MAX_REQUEST = 1 << 20  # bytes, with the line end: what file receivers take by default
_RECORDS_A_REQUEST = 500
_SHORTENED = 4096  # characters that are kept of a path that is too long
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
    scope = {"scope": {"name": "seisin_linux.journal", "version": __version__}, "logRecords": []}
    logs = {"resource": {"attributes": _attributes(resource)}, "scopeLogs": [scope]}
    front, _, back = _compact({"resourceLogs": [logs]}).rpartition(b"[]")
    room = MAX_REQUEST - len(front + b"[]" + back + b"\n")
    records: list[bytes] = []
    size = 0
    for event in events:
        record = _fitted(event, room)
        if len(records) == _RECORDS_A_REQUEST or size + len(record) > room:
            yield b"%s[%s]%s" % (front, b",".join(records), back)
            records, size = [], 0
        records.append(record)
        size += len(record) + 1
    if records:
        yield b"%s[%s]%s" % (front, b",".join(records), back)


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _fitted(event: Event, room: int) -> bytes:
    """One record. If it would not fit in a request of its own, its paths lose their ends."""
    record = _compact(_record(event))
    if len(record) <= room:
        return record
    target, other = (text and text[:_SHORTENED] for text in (event.target, event.other))
    return _compact(_record(event._replace(target=target, other=other), is_truncated=True))


def _record(event: Event, *, is_truncated: bool = False) -> Json:
    number, text = _SEVERITIES.get(event.verdict or "", (17, "ERROR"))
    fields = {
        _STANDARD_NAMES.get(name) or f"seisin.{name}": value
        for name, value in as_json(event).items()
        if value is not None and name != "at"
    }
    fields["event.name"] = f"seisin.{LOST if event.kind == LOST else event.verdict}"
    if is_truncated:
        fields["seisin.truncated"] = "true"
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
