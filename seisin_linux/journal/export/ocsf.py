"""Events in the Open Cybersecurity Schema Framework, one JSON object a line."""

import ipaddress
import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from ... import __version__
from ..escape import escape
from ..event import LOST, Event
from ..render import as_json, describe

VERSION = "1.3.0"
Json = dict[str, object]


class _Class(NamedTuple):
    uid: int
    name: str
    category: str


_FILE = _Class(1001, "File System Activity", "System Activity")
_PROCESS = _Class(1007, "Process Activity", "System Activity")
_NETWORK = _Class(4001, "Network Activity", "Network Activity")
_API = _Class(6003, "API Activity", "Application Activity")
_BASE = _Class(0, "Base Event", "Uncategorized")
_CLASSES = {
    "file": _FILE,
    "key": _FILE,
    "signal": _PROCESS,
    "network": _NETWORK,
    "socket": _NETWORK,
    "tool": _API,
}
_OTHER = 99
# By a part of the system call's name; "unlink" must come before "link".
_FILE_ACTIVITIES = (
    (("unlink", "rmdir"), (4, "Delete")),
    (("rename",), (5, "Rename")),
    (("mkdir", "mknod", "link", "creat"), (1, "Create")),
    (("chmod", "chown"), (7, "Set Security")),
    (("utime", "xattr"), (6, "Set Attributes")),
)
_NETWORK_ACTIVITIES = {"connect": (1, "Open"), "bind": (7, "Listen")}
_PRODUCT = {"name": "seisin-linux", "vendor_name": "seisin-linux", "version": __version__}
_UNMAPPED = ("role", "policy", "source", "kind", "syscall", "target", "other", "owners", "reason")


def encode(events: Sequence[Event]) -> bytes:
    return "".join([json.dumps(record(event)) + "\n" for event in events]).encode()


def record(event: Event) -> Json:
    kind = _CLASSES.get(event.kind, _BASE)
    activity, activity_name = _activity(event, kind)
    ours = as_json(event)
    severity = (3, "Medium") if event.kind == LOST else (2, "Low")
    profiles = [] if kind in (_BASE, _API) else ["host", "security_control"]
    return {
        "time": event.at,
        "category_uid": kind.uid // 1000,
        "category_name": kind.category,
        "class_uid": kind.uid,
        "class_name": kind.name,
        "activity_id": activity,
        "activity_name": activity_name,
        "type_uid": kind.uid * 100 + activity,
        "severity_id": severity[0],
        "severity": severity[1],
        "message": describe(event),
        "count": event.count,
        "metadata": {
            "version": VERSION,
            "product": _PRODUCT,
            "profiles": profiles,
            "uid": f"{ours['run']}:{event.seq}",
            "correlation_uid": ours["run"],
            "sequence": event.seq,
        },
        **({} if kind is _BASE else _status(event) | _actor(event) | _object(event, kind)),
        **(_control(event) if profiles else {}),
        "unmapped": {name: ours[name] for name in _UNMAPPED if ours[name] is not None},
    }


def _activity(event: Event, kind: _Class) -> tuple[int, str]:
    if kind is _FILE:
        for parts, activity in _FILE_ACTIVITIES:
            if any(part in (event.syscall or "") for part in parts):
                return activity
        return (2, "Read") if event.action == "read" else (3, "Update")
    other = (_OTHER, event.action or event.kind)
    return _NETWORK_ACTIVITIES.get(other[1], other) if kind is _NETWORK else other


def _status(event: Event) -> Json:
    if event.verdict == "observed":
        return {"status_id": 0, "status": "Unknown"}
    code = {"status_code": event.errno} if event.errno else {}
    return {"status_id": 2, "status": "Failure", **code}


def _control(event: Event) -> Json:
    device = {"device": {"type_id": 0, "name": escape(os.uname().nodename)}}
    if event.verdict == "observed":
        verdict = {"action_id": 1, "action": "Allowed", "disposition_id": 17}
        return {**device, **verdict, "disposition": "Logged"}
    return {
        **device,
        "action_id": 2,
        "action": "Denied",
        "disposition_id": 2,
        "disposition": "Blocked",
    }


def _actor(event: Event) -> Json:
    actor: Json = {"app_name": event.role, "session": {"uid": escape(event.run)}}
    if event.pid:
        actor["process"] = {"pid": event.pid, "name": escape(event.comm or "")}
    return {"actor": actor}


def _object(event: Event, kind: _Class) -> Json:
    target = escape(event.target or "")
    if kind is _FILE:
        return {"file": {"name": os.path.basename(target), "path": target, "type_id": 0}}
    if kind is _PROCESS:
        is_pid = target.isascii() and target.isdigit() and len(target) < 10
        return {"process": {"pid": int(target)} if is_pid else {"uid": target}}
    if kind is _API:
        return {"api": {"operation": target}, "src_endpoint": {"name": event.role}}
    return {"dst_endpoint": _endpoint(target) if event.kind == "network" else {"name": target}}


def _endpoint(target: str) -> Json:
    host, _, port = target.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
        return {"name": target}
    try:
        address = ipaddress.ip_address(host.strip("[]").partition("%")[0])
    except ValueError:
        is_name = all(label.replace("-", "").isalnum() for label in host.split("."))
        return {"hostname" if is_name and host.isascii() else "name": host, "port": int(port)}
    return {"ip": str(address), "port": int(port)}
