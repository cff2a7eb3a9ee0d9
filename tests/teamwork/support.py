"""Denials put into a real journal, and the queue as the commands show it."""

import json
import os
import time

from seisin_linux.journal.event import Event
from seisin_linux.journal.writer import RunStart, Writer
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.teamwork.requests import read_queue


def state(repo):
    return str(repo.root / ".seisin")


def policy_path(repo):
    return str(repo.root / "seisin.toml")


def denial(target, reason="unowned", **fields):
    now = time.time_ns() // 1_000_000
    event = Event(now, "", "", "0" * 16, "broker", "denied", "file", "write", "openat", "EACCES")
    return event._replace(target=target, reason=reason, pid=7, comm="sh", **fields)


def connection(target, source="proxy", action="connect"):
    return denial(target, "unlisted", kind="network", action=action, source=source)


def journal(repo, *events, role="frontend", tracer="seccomp"):
    """Record one whole run."""
    run = os.urandom(4).hex()
    start = RunStart(run, role, "0" * 16, ("sh",), tracer, True, False, "6.1", 2, os.getpid())
    writer = Writer(state(repo), start)
    assert writer.append([event._replace(run=run, role=role) for event in events])
    assert writer.finish(0) == 0


def queue(repo):
    return read_queue(load_policy(policy_path(repo)), state(repo)).requests


def listed(repo, command, *flags):
    done = repo.cli(command, "--json", *flags)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)
