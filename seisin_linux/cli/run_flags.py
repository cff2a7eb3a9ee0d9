"""The flags of `run`, declared once: for Typer, and for the fast path that avoids it."""

from typing import Any, NamedTuple

from ..supervisor.options import TRACERS, RunOptions


class Flag(NamedTuple):
    field: str  # of RunOptions, whose default also tells a switch from a value and from a list
    metavar: str | None
    help: str  # `{agents}` stands for their names, which a launch need not look up
    choices: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "--" + self.field.replace("_", "-")

    @property
    def default(self) -> object:
        return RunOptions._field_defaults[self.field]


POLICY = Flag("policy", "FILE", "Default: the nearest seisin.toml upward.")
STATE_DIR = Flag("state_dir", "DIR", "Default: .seisin beside the policy.")
FLAGS = (
    Flag(
        "tracer", None, "Who reports denials. A named one that cannot start is an error.", TRACERS
    ),
    Flag("agent", "NAME", "{agents}. Default: judged by the command."),
    Flag("quiet", None, "Print no banner, denials or summary; only faults and losses."),
    Flag("run_id", "ID", "The run's name in the journal."),
    Flag("only", "GLOB", "Narrow the territory to this, for this run. Repeatable."),
    Flag("deny", "GLOB", "Take this out of the territory, for this run. Repeatable."),
    Flag("read_only", None, "Take away the whole territory and the right to commit, for this run."),
    Flag("var", "N=V", "Fill `$N` in the policy. Repeatable."),
    Flag("observe", None, "Record writes that would be denied in the repository, and allow them."),
    Flag("no_broker", None, "Landlock alone: whole folders only, no network, modes not confined."),
    Flag("live", None, "Follow the policy file, so that a grant needs no restart."),
    Flag("handoff", "ID", "Start on this handoff."),
    Flag(
        "worktree", None, "Work in the role's own worktree and branch, which are made if need be."
    ),
    Flag("timeout", "TIME", "End the run after this long, such as 90 or 15m, and exit 124."),
    POLICY,
    STATE_DIR,
)


def parse(arguments: list[str]) -> RunOptions | None:
    """None unless the line is plainly right; Typer then reads it, and says what is wrong."""
    if "--" not in arguments:
        return None
    end = arguments.index("--")
    flags = {flag.name: flag for flag in FLAGS}
    values: dict[str, Any] = {}
    roles = []
    words = iter(arguments[:end])
    for word in words:
        name, equals, attached = word.partition("=")
        flag = flags.get(name)
        if not word.startswith("-"):
            roles.append(word)
        elif not flag or (flag.default is False and equals):
            return None
        elif flag.default is False:
            values[flag.field] = True
        else:
            value = attached if equals else next(words, None)
            if value is None or (flag.choices and value not in flag.choices):
                return None
            many = flag.default == ()
            values[flag.field] = (*values.get(flag.field, ()), value) if many else value
    return RunOptions(roles[0], tuple(arguments[end + 1 :]), **values) if len(roles) == 1 else None
