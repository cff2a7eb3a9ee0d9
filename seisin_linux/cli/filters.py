"""The flags that choose events, for every command that reads the journal."""

import os
import shlex
from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from ..base.errors import Refusal
from ..policy.parse.load import find_policy

if TYPE_CHECKING:
    from ..journal.query import Filter


class WitnessName(StrEnum):
    kernel = "kernel"
    broker = "broker"
    proxy = "proxy"
    hook = "hook"
    git = "git"


class VerdictName(StrEnum):
    denied = "denied"
    observed = "observed"


def _flag(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Filters")


RoleFlag = Annotated[str | None, _flag("--role", "ROLE", "The role that tried.")]
OwnerFlag = Annotated[str | None, _flag("--owner", "ROLE", "A role that owns the target.")]
RunFlag = Annotated[str | None, _flag("--run", "ID", "One run.")]
PathFlag = Annotated[str | None, _flag("--path", "GLOB", "A pattern, as in the policy.")]
SourceFlag = Annotated[WitnessName | None, _flag("--source", None, "Who saw it.")]
VerdictFlag = Annotated[VerdictName | None, _flag("--verdict", None, "Denied, or only observed.")]
SinceFlag = Annotated[str | None, _flag("--since", "TIME", "A date, a time, or 15m, 12h, 7d, 2w.")]
UntilFlag = Annotated[str | None, _flag("--until", "TIME", "The same; that day or time included.")]
HarmlessFlag = Annotated[
    bool, _flag("--harmless", None, "Also list harmless denials, which are otherwise a count.")
]


class Filters(NamedTuple):
    """The flags as they were typed."""

    role: str | None = None
    owner: str | None = None
    run: str | None = None
    path: str | None = None
    source: str | None = None
    verdict: str | None = None
    since: str | None = None
    until: str | None = None

    def words(self) -> str:
        given = ((name, value) for name, value in self._asdict().items() if value is not None)
        return " ".join(f"--{name} {shlex.quote(str(value))}" for name, value in given)

    def parse(self, policy: str | None = None) -> "Filter":
        from ..journal.query import Filter
        from ..journal.times import parse_time
        from ..policy.rules.patterns import parse_pattern

        try:
            parse_pattern(self.path or "")
        except ValueError as error:
            raise Refusal(f"--path: {error}", "write the pattern from the root") from None
        since = None if self.since is None else parse_time(self.since, "--since")
        until = None if self.until is None else parse_time(self.until, "--until", through=True)
        if since is not None and until is not None and since >= until:
            raise Refusal("--since is later than --until", "swap them")
        source, verdict = (word and str(word) for word in (self.source, self.verdict))
        path = self.path and _as_in_events(self.path, policy)
        return Filter(self.role, self.owner, self.run, path, source, verdict, since, until)


def _as_in_events(path: str, policy: str | None) -> str:
    """An event names a path inside the repository from its root."""
    if path.startswith("/"):
        with suppress(Refusal):  # with --state-dir alone there may be no policy
            folder = os.path.dirname(find_policy(policy))
            for root in (folder, os.path.realpath(folder)):
                if f"{path}/".startswith(f"{root}/"):
                    return path[len(root) + 1 :] or "."
    return path
