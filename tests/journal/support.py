"""Journals written through the real writer, and names that an agent could choose."""

import json
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

from seisin_linux.journal.event import LOST, Event
from seisin_linux.journal.writer import RunStart, Writer, now
from tests.support import wait_for

CHECKOUT = Path(__file__).resolve().parents[2]
POLICY = "0123456789abcdef"
HOSTILE = [
    "line\nbreak\r<14>1 - - forged - - - message",
    "\x1b[2J\x1b]0;title\x07\x9b31m\x7f",
    "<script>document.title='owned'</script><img src=x onerror=alert(1)>",
    "=HYPERLINK(1)+cmd|' /C calc'!A0",
    "'quoted' \"twice\", ] and \\",
    "bytes-\udcff\udcfe-\\x41-\\\udc80",
    "right\u202eto-left\u2028ü😀",
    "@abstract\0socket",
    "$top ${events} [bold]%s",
]


def state_of(repo):
    return str(repo.root / ".seisin")


def start(run="r1", role="frontend", **fields):
    usual = RunStart(run, role, POLICY, ("sh", "-c", "true"), "ebpf", True, False, "6.12", 6, 1)
    return usual._replace(**fields)


def denial(target="src/api/prices.js", run="r1", role="frontend", **fields):
    usual = Event(now(), run, role, POLICY, "kernel", "denied", "file", "write", "openat", "EACCES")
    named = usual._replace(target=target, owners=("backend",), reason="owned", pid=41, comm="sh")
    return named._replace(**fields)


def gap(count, run="r1", role="frontend", reason="ring", **fields):
    usual = Event(now(), run, role, POLICY, "kernel", None, LOST, reason=reason, count=count)
    return usual._replace(**fields)


def one_of_each_kind(run="r1"):
    nobody = {"owners": (), "run": run}
    return [
        denial(run=run, count=3),
        denial("src/api/old.js", run, syscall="renameat2", other="src/web/new.js"),
        denial(".secrets/token", kind="key", action="read", reason="key", **nobody),
        denial("127.0.0.1:8080", run, kind="network", action="connect", source="broker"),
        denial("[::1]:80", kind="network", action="bind", reason="unlisted", **nobody),
        denial("example.com:443", kind="network", action="connect", source="proxy", **nobody),
        denial("/run/docker.sock", kind="socket", action="connect", reason="unlisted", **nobody),
        denial("4242", run, kind="signal", action="signal", syscall="kill", errno="EPERM"),
        denial("github", kind="tool", action="use", source="hook", pid=None, comm=None, **nobody),
        denial("README.md", verdict="observed", errno=None, reason="unowned", **nobody),
        gap(17, run),
        gap(0, run, reason="unwatched"),
    ]


def write_run(state, events=(), run="r1", role="frontend", status=0, **fields):
    writer = Writer(str(state), start(run, role, **fields))
    assert writer.append(list(events)), writer.fault
    assert writer.finish(status) == 0


def write_many(state, count, run="r1", role="frontend"):
    writer = Writer(str(state), start(run, role))
    usual = denial(run=run, role=role)
    for first in range(0, count, 5000):
        numbers = range(first, min(first + 5000, count))
        assert writer.append([usual._replace(target=f"src/api/{n}") for n in numbers])
    assert writer.finish(0) == 0


def python(source, *arguments, before=(), **options):
    """Start a process that has this module's names, and its arguments as `argv`."""
    program = f"from tests.journal.support import *\nargv = sys.argv[1:]\n{source}"
    command = [*before, sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True, **options)


def sql(state, script):
    with closing(sqlite3.connect(f"{state}/journal.db")) as db:
        db.executescript(script)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def original(text):
    """Undo the escape as docs/events.md tells a reader to."""
    raw = re.sub(rb"\\x([0-9a-f]{2})", lambda found: bytes([int(found[1], 16)]), text.encode())
    return raw.decode(errors="surrogateescape")


class Lines:
    """Collects what a process prints, so that it never blocks on its pipe."""

    def __init__(self, stream):
        self.lines = []
        threading.Thread(target=self._collect, args=[stream], daemon=True).start()

    def _collect(self, stream):
        for line in stream:
            self.lines.append(line)

    def wait(self, text):
        return wait_for(lambda: next((line for line in self.lines if text in line), None))

    def wait_count(self, count):
        wait_for(lambda: len(self.lines) >= count, 200)
        return self.lines
