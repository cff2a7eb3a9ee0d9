"""Try small acts inside a run and outside it, and hold a run open meanwhile."""

import json
import subprocess

DENIED = {"EACCES", "EPERM"}
_PRELUDE = """\
import errno, json, os, signal, sys
from socket import *

def listening(family, address):
    server = socket(family)
    server.bind(address)
    server.listen()
    return server

def reach(address, family=AF_INET, protocol=0):
    with socket(family, SOCK_STREAM, protocol) as client:
        client.connect(address)
"""
_TRY_EACH = """
results = {}
for name, act in acts.items():
    try:
        exec(act)
        results[name] = "ok"
    except OSError as error:
        results[name] = errno.errorcode.get(error.errno, repr(error))
print(json.dumps(results))
"""


def attempt(repo, role, acts, *flags, **options):
    """Each act's outcome, "ok" or an errno's name. With no role, they run unconfined."""
    source = f"{_PRELUDE}\nacts = {acts!r}\n{_TRY_EACH}"
    if role is None:
        done = repo.call(repo.python, "-BIc", source, **options)
    else:
        done = repo.py(role, source, *flags, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_allowed(repo, role, acts, *flags, **options):
    results = attempt(repo, role, acts, *flags, **options)
    assert results == dict.fromkeys(acts, "ok"), results


def assert_denied(repo, role, acts, *flags, errors=DENIED, **options):
    results = attempt(repo, role, acts, *flags, **options)
    assert set(results.values()) <= errors, results


def hold(repo, role, setup="", *flags, **options):
    """Start a run that does `setup` and waits. Returns it, with its pid, environment and `told`."""
    tell = "print(json.dumps([os.getpid(), dict(os.environ), told]), flush=True)"
    source = f"{_PRELUDE}\ntold = None\n{setup}\n{tell}\nsys.stdin.read()"
    command = (repo.python, "-BIc", source)
    run = repo.start("run", role, *flags, "--", *command, stdin=subprocess.PIPE, **options)
    line = run.stdout.readline()
    assert line, run.stderr.read()
    run.inner_pid, run.environ, run.told = json.loads(line)
    return run


def end(run):
    """Let a held run end, and check that nothing had harmed it."""
    _, errors = run.communicate(timeout=120)
    assert run.returncode == 0, errors


def denials(repo, kind, *fields):
    """The distinct values of `fields` among the events of one kind."""
    events = (event for event in repo.events() if event["kind"] == kind)
    return {tuple(_frozen(event[field]) for field in fields) for event in events}


def _frozen(value):
    return tuple(value) if isinstance(value, list) else value
