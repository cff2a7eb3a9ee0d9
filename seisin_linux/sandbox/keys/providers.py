"""Run a key provider: unconfined, with no shell, and from no place that a role can write."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence

from ...base.errors import Refusal
from ...base.text import printable
from ...linux import raw
from .exposure import Exposure
from .key_files import MAX_KEY, is_text

SECONDS = 60


def invocation(
    command: Sequence[str], ref: str, exposure: Exposure, environ: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The words and the environment of a provider that may run."""
    folders = list(_trusted_folders(environ.get("PATH", os.defpath), exposure))
    argv = [word.replace("{ref}", ref) for word in command]
    argv = [exposure.absolute(word) if word.startswith("~/") else word for word in argv]
    program = _program(argv[0], folders, exposure)
    # A file that the reference names counts too: a role could put another's key in its place.
    for path in filter(os.path.isfile, map(exposure.absolute, argv[1:])):
        _require_trusted(path, exposure)
    # Python would import from the working folder or the script's, where a role may add files.
    env = {**environ, "PATH": ":".join(folders) or os.defpath, "PYTHONSAFEPATH": "1"}
    return [program, *argv[1:]], env


def ask_provider(
    command: Sequence[str], ref: str, exposure: Exposure, environ: Mapping[str, str]
) -> bytes:
    argv, env = invocation(command, ref, exposure, environ)
    try:
        with _unwinding_on_signals():
            output = _run(argv, exposure.rules.context.root, env)
    except _Failed as failure:
        # What it printed may hold the key, so neither stream is shown.
        fix = f"run it by hand to see why, and sign in first if it asks: {shlex.join(argv)}"
        raise Refusal(f"its provider {failure}", printable(fix)) from None
    return output.removesuffix(b"\n").removesuffix(b"\r") if is_text(output) else output


class _Failed(Exception):
    pass


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Dying at once would leave the provider running, and earlier keys' files on disk."""
    fatal = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) is signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)


def _trusted_folders(search_path: str, exposure: Exposure) -> Iterator[str]:
    for folder in search_path.split(":"):
        with contextlib.suppress(Refusal):
            if folder.startswith("/") and not exposure.is_writable(
                f"{exposure.real_path(folder)}/any-program"
            ):
                yield folder


def _program(word: str, folders: Sequence[str], exposure: Exposure) -> str:
    places = [exposure.absolute(word)] if "/" in word else [f"{f}/{word}" for f in folders]
    for path in places:
        if os.path.isfile(path) and os.access(path, os.X_OK):
            _require_trusted(path, exposure)
            return path
    if "/" in word:
        cause = f"its provider {printable(word)} is missing or not executable"
        raise Refusal(cause, "check the path, which starts at the policy's folder, and chmod +x")
    cause = f"its provider {printable(word)} is not on PATH, outside the folders that roles write"
    raise Refusal(cause, "install it, or give its path in the provider's `command`")


def _require_trusted(path: str, exposure: Exposure) -> None:
    if exposure.is_writable(exposure.real_path(path)):
        cause = f"its provider runs unconfined, and a role can change {printable(path)}"
        raise Refusal(
            cause, "move it to a key folder, or give its path in the provider's `command`"
        )


def _run(argv: list[str], cwd: str, env: Mapping[str, str]) -> bytes:
    null = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=null,
            stdout=subprocess.PIPE,
            stderr=null,
            start_new_session=True,
        )
    except OSError as error:
        raise _Failed(f"cannot start: {error.strerror}") from None
    with process:
        assert process.stdout
        try:
            output = _collect(process.pid, process.stdout.fileno())
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode < 0:
        raise _Failed(f"was ended by signal {-process.returncode}")
    if process.returncode:
        raise _Failed(f"failed with status {process.returncode}")
    return output


def _collect(pid: int, pipe: int) -> bytes:
    """Read until the process exits: an agent that it left behind may keep the pipe open."""
    output = b""
    deadline = time.monotonic() + SECONDS
    with open(raw.pidfd_open(pid), "rb", buffering=0) as exited:
        awaited = [pipe, exited.fileno()]
        while ready := select.select(awaited, [], [], max(0, deadline - time.monotonic()))[0]:
            if pipe not in ready:
                return output
            if chunk := os.read(pipe, MAX_KEY):
                output += chunk
            else:
                awaited.remove(pipe)
            if len(output) > MAX_KEY:
                raise _Failed(f"printed more than the limit of {MAX_KEY:,} bytes")
    raise _Failed(f"gave no answer in {SECONDS} seconds")
