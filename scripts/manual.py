"""Write man/seisin-linux.1 from the command line's own definitions. `make man` runs it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from seisin_linux import __version__
from seisin_linux.cli.app import build
from seisin_linux.cli.run_flags import POLICY, STATE_DIR

PAGE = Path(__file__).resolve().parent.parent / "man/seisin-linux.1"
NAME = "seisin-linux"

DESCRIPTION = """\
Each role in `seisin.toml` has a territory: the paths that it may write. `run` confines a command \
and all that it starts to one role, with Landlock and a seccomp broker, and needs no root. Every \
denial is journalled with the owner of its target.

Data goes to stdout, and messages to stderr."""
CLOSING = {
    "EXIT STATUS": {
        "0": "Fine, or allowed.",
        "1": "Denied, pending, or a finding.",
        "2": "Bad usage, a bad policy, or a rule that cannot be enforced.",
        "other": "`run` gives its command's status: 128+n after a signal, 126 or 127 as in sh.",
    },
    "ENVIRONMENT": {
        "NO_COLOR": "Turns colours off.",
        "SEISIN_ROLE, SEISIN_RUN_ID, SEISIN_CONFIG": "Set in a run: its role, id and policy.",
        "TMPDIR": "In a run, a folder of its own that is removed at its end.",
    },
    "FILES": {
        "seisin.toml": "The policy. Its folder is the root of every pattern.",
        ".seisin/": "The journal, handoffs and decisions.",
        ".seisin-profiles/, ~/.config/seisin-linux/profiles/": "Profiles of your own.",
    },
}
SEE_ALSO = "`landlock`(7), `seccomp_unotify`(2), and the pages under `docs/` in the source."
# roff would set the first four as typographic signs, which a shell does not take.
_SIGNS = {"-": r"\-", "'": r"\(aq", "~": r"\(ti", "^": r"\(ha", '"': r"\(dq", "\\": r"\e"}


def roff(text: str) -> str:
    """One line of text, with `code` in bold."""
    line = "".join(_SIGNS.get(sign, sign) for sign in " ".join(text.replace("…", "...").split()))
    line = re.sub("`(.*?)`", r"\\fB\1\\fR", line)
    return rf"\&{line}" if line.startswith(".") else line


def prose(text: str) -> Iterator[str]:
    for paragraph in filter(str.strip, text.split("\n\n")):
        yield from (".PP", roff(paragraph))


def item(term: str, meaning: str) -> Iterator[str]:
    yield from (".TP", roff(f"`{term}`"), roff(meaning))


def epilog(command: Any) -> Iterator[str]:
    remark, _, examples = (command.epilog or "").partition("Examples:")
    yield from prose(remark)
    yield from (".PP", "Examples:", ".RS 4")
    for example in filter(str.strip, examples.split("\n\n")):
        yield from (".IP $ 2", roff(example))
    yield ".RE"


def arguments(command: Any) -> list[Any]:
    return [each for each in command.params if each.param_type_name == "argument"]


def placeholder(argument: Any) -> str:
    name: str = argument.metavar or argument.name.upper()
    return name if argument.required or "--" in name else f"[{name}]"


def parameters(command: Any) -> Iterator[str]:
    context = typer.Context(command)
    for each in command.params:
        if each in arguments(command):
            shown = each.display_type_rich(ctx=context) or ""
            choices = f" One of {shown.strip('<>[]{}').replace('|', ', ')}." if "|" in shown else ""
            if each.help:
                yield from item(placeholder(each), each.help + choices)
        elif each.help not in (POLICY.help, STATE_DIR.help) and not each.hidden:
            yield from item(*each.get_help_record(context))


def commands(group: Any, before: str = "") -> Iterator[tuple[str, Any]]:
    """Every command and subcommand, by the words that call it."""
    for name, command in getattr(group, "commands", {}).items():
        yield before + name, command
        yield from commands(command, f"{before}{name} ")


def section(words: str, command: Any) -> Iterator[str]:
    names = [placeholder(each) for each in arguments(command)]
    ours, theirs = ([name for name in names if ("--" in name) == last] for last in (False, True))
    yield f'.SS "{roff(" ".join([words, *ours, "[OPTIONS]", *theirs]))}"'
    yield from list(prose(command.help))[1:]  # a heading begins a paragraph
    yield from parameters(command)
    yield from epilog(command)


def lines() -> Iterator[str]:
    root = typer.main.get_command(build())
    yield r".\" Made by scripts/manual.py. Do not edit."
    yield f'.TH {NAME.upper()} 1 "" "{NAME} {__version__}" "User Commands"'
    yield from (".nh", ".ad l", ".SH NAME", roff(f"{NAME} - a role sandbox for coding agents"))
    yield from (".SH SYNOPSIS", roff(f"`{NAME}` COMMAND [OPTIONS]"))
    yield from (".SH DESCRIPTION", roff(root.help or ""), *prose(DESCRIPTION), *epilog(root))
    yield from (".SH OPTIONS", *parameters(root), *prose("Every command takes:"))
    for flag in (POLICY, STATE_DIR):
        yield from item(f"{flag.name} {flag.metavar}", flag.help)
    yield from item("-h, --help", "Show the command's flags and examples.")
    yield ".SH COMMANDS"
    panels = list(dict.fromkeys(command.rich_help_panel for _, command in commands(root)))
    for name, command in sorted(
        root.commands.items(),  # type: ignore[attr-defined]
        key=lambda pair: panels.index(pair[1].rich_help_panel),
    ):
        for words, each in ((name, command), *commands(command, f"{name} ")):
            yield from section(words, each)
    for title, entries in CLOSING.items():
        yield f'.SH "{title}"'
        for entry in entries.items():
            yield from item(*entry)
    yield from ('.SH "SEE ALSO"', roff(SEE_ALSO))


def render() -> str:
    return "".join(f"{line}\n" for line in lines() if line)


if __name__ == "__main__":
    PAGE.write_text(render())
