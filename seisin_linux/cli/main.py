"""The entry point. `run` and `hook` start often, so they are served before Typer is imported."""

import os
import sys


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
    from .app import build

    try:
        build()(arguments, prog_name="seisin-linux")
    finally:
        sys.stdout.flush()
