"""What a run says on stderr. The terminal is rate-limited; the journal is not."""

import time
from collections.abc import Sequence

from ...base.text import printable
from ...journal.event import LOST, Event
from ...journal.render import describe, plural, request_of
from ...linux.features import remote_file_system
from ...policy.rules.verdict import Rules
from ...sandbox.limits import open_without_broker
from ...sandbox.plan import Plan
from . import stderr

BURST = 20  # lines; then one a second
_SHOWN_PATTERNS = 4


class Terminal:
    def __init__(self, quiet: bool, hold: bool):
        self._quiet = quiet
        # A full-screen agent would have our lines drawn over it, so they wait for its end.
        self._held: list[str] | None = [] if hold else None
        self._shown: set[tuple[object, ...]] = set()
        self._unshown = 0
        self._allowance, self._since = float(BURST), time.monotonic()

    def banner(self, rules: Rules, plan: Plan, tracer: str, notes: Sequence[str]) -> None:
        patterns = [] if rules.is_read_only else rules.role.territory_in_words()
        if len(patterns) > _SHOWN_PATTERNS:
            patterns[_SHOWN_PATTERNS - 1 :] = [f"{len(patterns) - _SHOWN_PATTERNS + 1} more"]
        territory = printable(", ".join(patterns)) or "nothing in the repository"
        parts = [f"{rules.role.name} may write {territory}", f"Landlock ABI {plan.features.abi}"]
        parts.append("tracer off: nothing is watching" if tracer == "off" else f"tracer {tracer}")
        if not plan.mode.broker:
            open_ = open_without_broker(plan.features)
            parts.append(f"no broker: {open_} are not confined, the network is shut")
        parts += ["live"] if plan.mode.live else []
        if not self._quiet:
            stderr.write(" · ".join(parts))
        for note in notes:
            stderr.write(note)
        if plan.mode.observe:
            stderr.write(
                "observing: writes in the repository are recorded, NOT denied; the rest holds"
            )
        if name := remote_file_system(rules.context.root):
            stderr.write(
                f"warning: the repository is on {name}, where Landlock can lose track of a folder "
                "and deny what the policy allows, and the server's other clients are not confined"
            )

    def say(self, message: str) -> None:
        """Something that must not be missed, so --quiet does not silence it."""
        if self._held is None:
            stderr.write(message)
        elif len(self._held) < 10 * BURST:
            self._held.append(message)

    def show(self, events: Sequence[Event], journalled: bool) -> None:
        if self._quiet:
            return
        now = time.monotonic()
        if self._held is None:
            self._allowance = min(BURST, self._allowance + now - self._since)
        self._since = now
        for at, event in enumerate(events):
            if self._allowance < 1:
                self._unshown += len(events) - at
                return
            key = event.verdict, event.kind, event.action, event.target, request_of(event)
            if event.reason != "harmless" and (event.kind == LOST or key not in self._shown):
                self._shown.add(key)
                self._allowance -= 1
                self.say(describe(event) + ("" if journalled else " (not yet in the journal)"))

    def release(self) -> None:
        held, self._held = self._held or [], None
        for message in held:
            stderr.write(message)

    def summary(self, denied: int, observed: int, harmless: int, lost: int, watching: bool) -> None:
        if self._quiet and not lost:
            return
        if not (watching or denied or lost):
            stderr.write("nothing was watching, so denials are unknown")
            return
        line = plural(denied, "denial") + (f" ({harmless:,} harmless)" if harmless else "")
        line += f", {observed:,} observed" if observed else ""
        line += f", {lost:,} lost" if watching else f", {lost:,} lost; the rest was not watched"
        stderr.write(line + ("; `seisin-linux tail` has those not shown" if self._unshown else ""))
