"""The Typer application, assembled from the modules of `commands`."""

import importlib
import pkgutil
from typing import Annotated

import typer

from .. import __version__
from . import commands

_PANELS = ("Run", "Policy", "Journal", "Teamwork", "Agents", "Machine")
_EXAMPLES = """Examples:

seisin-linux init

seisin-linux run frontend -- claude

seisin-linux tail -f"""


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"seisin-linux {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Run coding agents as roles with their own folders, and see whose file each denial hit."""


def build() -> typer.Typer:
    app = typer.Typer(
        name="seisin-linux",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(epilog=_EXAMPLES)(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    app.registered_commands.sort(key=lambda command: _PANELS.index(command.rich_help_panel))
    return app
