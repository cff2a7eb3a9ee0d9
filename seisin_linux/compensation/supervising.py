"""Start a `run` that is journalled beside the copies, and ends when they are removed."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import IO

from ..journal.query import Filter, read_events
from ..journal.render import describe
from .copies import Copies, Overrun

MAX_OUTPUT = 16 * 2**20
TOO_MUCH = f"print more than {MAX_OUTPUT:,} bytes"
_SECONDS_TO_END = 1
_SHOWN_DENIALS = 10


def supervise(
    copies: Copies,
    arguments: Sequence[str],
    folder: str,
    seconds: float,
    *,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    stderr: IO[bytes] | int = subprocess.STDOUT,
) -> tuple[int, str]:
    """The exit status and the output of `run` with these arguments."""
    # -P: an agent wrote the working folder, which must not supply the supervisor's modules.
    run = [sys.executable, "-P", "-m", "seisin_linux", "run"]
    flags = ["--tracer", "seccomp", "--quiet", "--state-dir", _journal(copies)]
    with subprocess.Popen(
        [*run, *flags, *arguments],
        cwd=folder,
        env=_environment(),
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        start_new_session=True,
    ) as process:
        try:
            copies.workspace.in_use_by(process.pid)
            output = _collect(process, time.monotonic() + seconds)
        finally:
            _end(process)
            copies.workspace.in_use_by(None)
    return process.returncode, output


def _journal(copies: Copies) -> str:
    return os.path.join(copies.folder, ".seisin")


def denials(copies: Copies, run: str | None = None) -> tuple[str, ...]:
    """What was denied in all these runs, or in one."""
    journalled = read_events(_journal(copies), Filter(run=run), last=1000)
    events = (event for event in journalled if event.reason != "harmless")
    said = (describe(e._replace(count=1)) for e in events if e.verdict == "denied")
    return tuple(dict.fromkeys(said))[:_SHOWN_DENIALS]


def _environment() -> dict[str, str]:
    """A relative search path would be read from the agent's folder, before anything is confined."""
    environment = dict(os.environ)
    if paths := environment.get("PYTHONPATH"):
        environment["PYTHONPATH"] = ":".join(map(os.path.abspath, paths.split(":")))
    return environment


def _collect(process: subprocess.Popen[bytes], deadline: float) -> str:
    assert process.stdout
    output = bytearray()
    poller = select.poll()
    poller.register(process.stdout, select.POLLIN)
    while (left := deadline - time.monotonic()) > 0:
        if not poller.poll(min(left, 60) * 1000):
            continue
        if not (chunk := os.read(process.stdout.fileno(), 2**16)):
            try:
                process.wait(left)
            except subprocess.TimeoutExpired:
                break
            return output.decode(errors="replace")
        output += chunk
        if len(output) > MAX_OUTPUT:
            raise Overrun(TOO_MUCH, output.decode(errors="replace"))
    raise Overrun("do not end within the time limit", output.decode(errors="replace"))


def _end(process: subprocess.Popen[bytes]) -> None:
    """A supervisor ends its whole tree when it is asked to; its reaper does if it is killed."""
    process.terminate()
    try:
        process.wait(_SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        process.kill()
