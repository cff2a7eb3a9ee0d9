"""The entry point. `run` and `hook` start often, so they are served before Typer is imported."""

import os
import sys
from contextlib import suppress

from ..base.errors import Refusal
from ..base.shortage import as_refusal

# Under sudo, the others become the invoking user at once, so that they leave no file of root's.
_USE_ROOT = ("run", "demo", "doctor", "service")


def main() -> None:
    try:
        _dispatch(sys.argv[1:])
    except BrokenPipeError:
        _discard_output()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        refusal = error if isinstance(error, Refusal) else as_refusal(error)
        if not refusal:
            raise
        if refusal is not error:
            _discard_output()
        if sys.stderr:
            print(f"seisin: {refusal}", file=sys.stderr)
        sys.exit(2)


def _discard_output() -> None:
    """Or Python would try again to write it, and complain, when it exits."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _check_streams() -> None:
    """Python makes a closed stream None, and `print` would then send our messages to stdout."""
    if sys.stdout is None:
        raise Refusal("standard output is closed", "to discard it, use >/dev/null")
    if sys.stdin is None:
        sys.stdin = open(os.devnull)  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115


def _dispatch(arguments: list[str]) -> None:
    name = arguments[0] if arguments else ""
    if name == "hook" and "--help" not in arguments and "-h" not in arguments:
        from .hook import main as hook

        os._exit(hook(arguments[1:]))
    if name in ("run", "requests", "review", "watch"):
        import gc

        gc.disable()  # what these make, they keep. `run` and `watch` enable it once started
    if name == "run":
        from .run_flags import parse

        if options := parse(arguments[1:]):
            from ..supervisor.run import run

            os._exit(run(options))  # tearing the interpreter down would cost 10 ms
    if "SUDO_UID" in os.environ and name not in _USE_ROOT:
        from ..launch.privileges import drop_root

        drop_root()

    _check_streams()

    import io

    from .app import build

    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()(arguments, prog_name="seisin-linux")
    finally:
        sys.stdout.flush()
