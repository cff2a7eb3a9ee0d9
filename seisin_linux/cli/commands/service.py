"""`service`: eBPF tracing for users without root."""

from pathlib import Path
from typing import Annotated

import typer

from ..common import PolicyFlag, StateFlag, say

RUNS_PER_USER = 32

_RootFlag = Annotated[
    Path,
    typer.Option("--root", metavar="DIR", help="The system's root folder, when building an image."),
]
_RunsFlag = Annotated[
    int,
    typer.Option(
        "--runs-per-user", min=1, metavar="N", help="How many runs one user may trace at once."
    ),
]
_SocketFlag = Annotated[
    str | None,
    typer.Option("--socket", metavar="PATH", help="Default: $SEISIN_SERVICE, else one in /run."),
]


def install(
    root: _RootFlag = Path("/"),
    runs_per_user: _RunsFlag = RUNS_PER_USER,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Install the service as a systemd unit, and start it."""
    from ...trace.service import unit

    say(unit.install(root, runs_per_user))


def uninstall(
    root: _RootFlag = Path("/"), policy: PolicyFlag = None, state_dir: StateFlag = None
) -> None:
    """Stop the service and remove its unit."""
    from ...trace.service import unit

    say(unit.uninstall(root))


def serve(
    socket: _SocketFlag = None,
    runs_per_user: _RunsFlag = RUNS_PER_USER,
    policy: PolicyFlag = None,
    state_dir: StateFlag = None,
) -> None:
    """Run the service in the foreground, as the unit does."""
    from ...trace.service import server
    from ...trace.settings import service_socket

    server.serve(socket or service_socket(), runs_per_user, say)


def register(app: typer.Typer) -> None:
    service = typer.Typer(
        no_args_is_help=True,
        help="Give eBPF tracing to users without root. The service reads no policy or journal.",
        epilog="Examples:\n\nsudo seisin-linux service install\n\nsudo seisin-linux service serve",
    )
    for command in (install, uninstall, serve):
        example = f"Examples:\n\nsudo seisin-linux service {command.__name__}"
        service.command(epilog=example)(command)
    app.add_typer(service, name="service", rich_help_panel="Machine")
