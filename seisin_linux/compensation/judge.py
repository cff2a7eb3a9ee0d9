"""Judge a role's change: by experiment where the owner's fix is known, else by evidence.
A reviewer reads what those leave open."""

import itertools
import os
import shlex

from ..authoring.propose.testing import TestFinder
from ..base.errors import Refusal
from ..base.variables import RUN_ID
from ..journal.query import Filter, read_events
from ..policy.rules.patterns import split
from ..policy.rules.verdict import Rules
from ..teamwork import handoffs
from . import git
from .analyser import AnalyserFailed, Analysis, analysing
from .change import Change
from .copies import Copies, Overrun
from .dependencies import within
from .evidence import weigh
from .finding import Finding
from .fix_check import FixCheck
from .fixes import Fix, Misfit, refuse_misfit
from .reviewer import reviewed
from .supervising import denials
from .test_runner import Testing, TestRunner

NOT_ANALYSED = "nothing was judged; read the change yourself"
_PARTIAL = "the repository is large, so files far from the change were read from the working tree"
# Every test is to run, also after a failure, and there is no network.
_TO_THE_END = {
    "cargo": ("--no-fail-fast",),
    **dict.fromkeys(("mvn", "mvnw"), ("--offline", "--batch-mode", "--fail-at-end")),
    **dict.fromkeys(("gradle", "gradlew"), ("--offline", "--no-daemon", "--continue")),
}
_MAX_PATCHES = 3
_MAX_DATED = 20
_MAX_EVENTS = 50_000
_WORST_FIRST = ("breaks", "duplicates", "suspect", "unknown", "clean")


def judge(rules: Rules, state_dir: str, base: str, fix: Fix | None, testing: Testing) -> Finding:
    if RUN_ID in os.environ:
        cause = "compensation confines the tests itself, which cannot be done inside a run"
        raise Refusal(cause, "call it from a terminal outside the run")
    return judge_change(Change(rules, base), state_dir, fix, testing)


def judge_change(
    change: Change, state_dir: str, fix: Fix | None, testing: Testing, run: str | None = None
) -> Finding:
    """With `run`, only that run's denials and handoffs count."""
    role = change.rules.role.name
    facts = Finding(
        "clean",
        f"{role} changed nothing in its territory since {change.commit[:12]}",
        role=role,
        base=change.commit,
        changed=tuple(map(change.display, change.edits)),
    )
    if not change.edits:
        return facts._replace(notes=("if its work is committed, name an earlier --base",))
    notes = []
    if not testing.command and (command := _test_command(change)):
        testing = testing._replace(command=command)
        notes.append(f"the role has no `test`; the manifests gave `{shlex.join(command)}`")
    sent: list[handoffs.Handoff] = []
    walls: dict[str, str] = {}
    if testing.reviewer or not fix:
        sent = [h for h in handoffs.listing(state_dir, from_role=role) if run in (None, h.run)]
        walls = _walls(change, state_dir, sent, run)
    with Copies(change, testing.room) as copies:
        runner = TestRunner(copies, testing)
        try:
            with analysing(change, testing.deadline) as analysis:
                copies.need(analysis.read)
                found = (
                    _aided(analysis, runner, fix)
                    if fix
                    else _unaided(analysis, runner, sent, walls)
                )
        except AnalyserFailed as failure:
            found = Finding("unknown", str(failure), notes=(NOT_ANALYSED,))
        if found.verdict == "unknown" and runner.trials:
            found = found._replace(output=runner.last_output(), denials=denials(copies))
        if testing.reviewer:
            found = reviewed(found, runner, walls)
        if copies.is_partial:
            notes.append(_PARTIAL)
    return found._replace(
        role=role,
        base=facts.base,
        changed=facts.changed,
        trials=tuple(runner.trials),
        test=testing.command,
        notes=(*found.notes, *notes),
    )


def _test_command(change: Change) -> tuple[str, ...]:
    start = "" if change.prefix == "." else f"{change.prefix}/"
    files = (path.removeprefix(start) for path in change.base if path.startswith(start))
    folders = {split(path.removeprefix(start))[:-1] for path in change.code or change.edits}
    command = TestFinder(change.rules.context.root, files).command_for(folders)
    return command and (*command, *_TO_THE_END.get(os.path.basename(command[0]), ()))


def _aided(analysis: Analysis, runner: TestRunner, fix: Fix) -> Finding:
    try:
        return FixCheck(analysis, runner, fix).run()
    except Misfit as misfit:
        raise refuse_misfit(fix, misfit, analysis.change.commit) from None


def _unaided(
    analysis: Analysis, runner: TestRunner, sent: list[handoffs.Handoff], walls: dict[str, str]
) -> Finding:
    """A handoff's patch is the sender's own guess: it can convict, but not outweigh evidence."""
    patched = [h for h in reversed(sent) if h.patch and h.status == "open"]
    found, notes = [], []
    if len(patched) > _MAX_PATCHES:
        notes.append(
            f"only the newest {_MAX_PATCHES} of {len(patched)} handoffs' patches were tried"
        )
    for handoff in patched[:_MAX_PATCHES]:
        fix = Fix(f"handoff {handoff.id}", os.fsencode(handoff.patch or ""))
        try:
            found.append(FixCheck(analysis, runner, fix).run())
        except Misfit as misfit:
            notes.append(f"the patch of {fix.name} does not apply to the base: {misfit}")
        except Overrun:
            notes.append(f"there was no time to try the patch of {fix.name}")
    if not any(each.verdict in ("breaks", "duplicates") for each in found):
        weighed = weigh(analysis, walls, runner)
        cleared = {h.target for h in patched for f in found if _clears(f, h.id)}
        if weighed.cause not in cleared and (weighed.verdict == "suspect" or not found):
            found.append(weighed)
    worst = min(found, key=lambda each: _WORST_FIRST.index(each.verdict))
    return worst._replace(notes=(*worst.notes, *notes))


def _clears(finding: Finding, handoff: str) -> bool:
    return finding.verdict == "clean" and finding.fix == f"handoff {handoff}"


def _walls(
    change: Change, state_dir: str, sent: list[handoffs.Handoff], run: str | None
) -> dict[str, str]:
    """The foreign files that the role wanted changed as they now are, and how that is known."""
    role, root = change.rules.role.name, change.rules.context.root
    events = read_events(state_dir, Filter(role=role, run=run, kind="file"), last=_MAX_EVENTS)
    said = {
        event.target: (event.at, f"{role} was denied a write to {event.target}")
        for event in events
        if event.action == "write" and event.target and event.reason != "harmless"
    }
    said |= {h.target: (h.at, f"{role} handed {h.target} over in {h.id}") for h in sent}
    newest = sorted(said.items(), key=lambda item: item[1], reverse=True)
    walls: dict[str, str] = {}
    dated = itertools.count()
    for target, (at, sentence) in newest:
        path = within(change.top, os.path.join(root, target))
        if not path or path not in change.base or change.is_own(path):
            continue
        # Dating a file costs a call of git, so past a number they all count.
        if next(dated) >= _MAX_DATED or at >= git.last_changed(change.top, change.commit, path):
            walls[path] = sentence
    return walls
