"""`run` as Typer sees it: for --help, completion and errors."""

import inspect
from typing import Annotated, Any, Literal

import typer

from ...supervisor.options import RunOptions
from ..flags import agent_choices
from ..run_flags import FLAGS, Flag

_EXAMPLES = """Examples:

seisin-linux run frontend -- claude

seisin-linux run backend --only 'src/api/orders/**' -- npm test

sudo seisin-linux run frontend --tracer ebpf -- make"""


def run(role: str, command: list[str] | None, **flags: Any) -> None:
    """Run a command confined to a role's territory, and record what it is denied.

    All after `--` is the command's. The exit status is the command's own.
    """
    from ...supervisor.run import run as supervise

    given: dict[str, Any] = {
        name: tuple(v) if isinstance(v, list) else v for name, v in flags.items() if v
    }
    raise typer.Exit(supervise(RunOptions(role, tuple(command or ()), **given)))


def _parameter(name: str, kind: Any, about: object, default: object) -> inspect.Parameter:
    annotation = Annotated[kind, about]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default
    )


def _option(flag: Flag) -> inspect.Parameter:
    kinds = {False: bool, (): list[str] | None}
    kind = Literal[flag.choices] if flag.choices else kinds.get(flag.default, str | None)
    text = flag.help.replace("{agents}", agent_choices("none"))
    about = typer.Option(flag.name, metavar=flag.metavar, help=text)
    return _parameter(flag.field, kind, about, None if flag.default == () else flag.default)


def register(app: typer.Typer) -> None:
    role = typer.Argument(metavar="ROLE", help="A role of the policy.")
    command = typer.Argument(metavar="-- COMMAND…", help="The program and its arguments.")
    parameters = [
        _parameter("role", str, role, inspect.Parameter.empty),
        _parameter("command", list[str] | None, command, None),
        *map(_option, FLAGS),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(rich_help_panel="Run", epilog=_EXAMPLES)(run)
