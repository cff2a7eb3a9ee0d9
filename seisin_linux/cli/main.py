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
        from ..policy.errors import Refusal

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
        from .run_flags import parse

        if options := parse(arguments[1:]):
            from ..supervisor.run import run

            os._exit(run(options))  # tearing the interpreter down would cost 10 ms
    if "SUDO_UID" in os.environ and name not in _USE_ROOT:
        from ..supervisor.privileges import drop_root

        drop_root()

    from .app import build

    try:
        build()(arguments, prog_name="seisin-linux")
    finally:
        sys.stdout.flush()
