"""The entry point. `run` and `hook` start often, so they are served before Typer is imported."""

import os
import sys

# Under sudo, the others become the invoking user at once, so that they leave no file of root's.
_USE_ROOT = ("run", "demo", "doctor", "service")


def main() -> None:
    try:
        _dispatch(sys.argv[1:])
    except BrokenPipeError:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        import errno

        from ..base.errors import Refusal

        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            error = Refusal(f"cannot write: {error.strerror}", "free some space, and try again")
        if not isinstance(error, Refusal):
            raise
        print(f"seisin: {error}", file=sys.stderr)
        sys.exit(2)


def _dispatch(arguments: list[str]) -> None:
    name = arguments[0] if arguments else ""
    if name == "hook" and "--help" not in arguments and "-h" not in arguments:
        from .hook import main as hook

        os._exit(hook(arguments[1:]))
    if name == "run":
        import gc

        gc.disable()  # until the command starts: what a launch makes, it keeps
        from .run_flags import parse

        if options := parse(arguments[1:]):
            from ..supervisor.run import run

            os._exit(run(options))  # tearing the interpreter down would cost 10 ms
    if "SUDO_UID" in os.environ and name not in _USE_ROOT:
        from ..launch.privileges import drop_root

        drop_root()

    import io

    from .app import build

    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()(arguments, prog_name="seisin-linux")
    finally:
        sys.stdout.flush()
