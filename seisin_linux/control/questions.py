"""What a run may ask its supervisor. Each method of `Questions` in `_OPS` is one question."""

import json
import os

from ..base.durations import parse_duration
from ..base.errors import Refusal
from ..base.text import printable
from ..journal import render
from ..journal.escape import escape
from ..policy.rules.answers import MAX_PATH
from ..policy.rules.context import locate
from ..policy.rules.explaining import explain
from ..policy.rules.model import Role
from ..teamwork import handoffs, waiting
from ..teamwork.briefing import how_it_closed
from .handoff_news import HandoffNews
from .state import RunState

Json = dict[str, object]

MAX_PATHS = 10_000
MAX_DENIALS = 100

_OPS = {
    "whose": ("paths",),
    "explain": ("action", "target", "cwd"),
    "territory": (),
    "denials": (),
    "handoff": ("path", "reason", "patch"),
    "await_handoff": ("id", "seconds"),
    "handoffs": (),
    "finish_handoff": ("id", "note"),
    "decline_handoff": ("id", "reason"),
}
_SAME_VERSION = "use the seisin-linux that leads the run's PATH"


class Questions:
    def __init__(self, run: RunState, news: HandoffNews):
        self._run = run
        self._news = news

    def answer(self, body: bytes) -> object:
        try:
            question = json.loads(body)
            op, given = question["op"], question["arguments"]
            values = [_checked(name, given.get(name)) for name in _OPS[op]]
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            raise Refusal(
                "the control socket does not understand the question", _SAME_VERSION
            ) from None
        return getattr(self, op)(*values)

    def whose(self, paths: list[str]) -> list[Json]:
        rules = self._run.rules
        judged = ((real, rules.judge("write", real)) for real in map(self._located, paths))
        return [{"path": escape(rules.display(p)), **v._asdict()} for p, v in judged]

    def explain(self, action: str, target: str, cwd: str) -> Json:
        rules = self._run.rules
        cwd = os.path.join(rules.context.root, cwd)
        target, verdict = explain(rules, action, target, cwd, self._run.surroundings)
        asked: Json = {"role": rules.role.name, "action": action, "target": escape(target)}
        return asked | verdict._asdict()

    def territory(self) -> Json:
        rules = self._run.rules
        others = (role for role in rules.policy.roles.values() if role.name != rules.role.name)
        return _territory(rules.role) | {
            "root": escape(rules.context.root),
            "commit": rules.role.commit,
            "hosts": rules.hosts,
            "others": [_territory(role) for role in others],
        }

    def denials(self) -> list[Json]:
        """The newest, with the gaps among them."""
        self._run.settle()
        events = [e for e in self._run.since(0)[0] if e.reason != "harmless"][-MAX_DENIALS:]
        return [render.as_json(e) | {"message": render.describe(e)} for e in events]

    def handoff(self, path: str, reason: str, patch: str) -> Json:
        run = self._run
        sent = handoffs.send(
            run.rules,
            run.state_dir,
            path=self._located(path),
            reason=reason,
            patch=patch,
            run=run.id,
        )
        return handoffs.as_json(sent)

    def await_handoff(self, id: str, seconds: str) -> Json:
        """One round of a wait."""
        run, time = self._run, parse_duration(seconds, "a wait")
        waited = waiting.wait_a_round(run.state_dir, id, time, run.role)
        if waited.ending in ("done", "declined"):
            self._news.heard(id)
            closed = handoffs.get(run.state_dir, id)
            waited = waited._replace(message=how_it_closed(closed, in_worktree=run.in_worktree))
        return waited._asdict()

    def handoffs(self) -> list[Json]:
        role, everything = self._run.role, handoffs.listing(self._run.state_dir)
        return [handoffs.as_json(h) for h in everything if role == h.role or role in h.owners]

    def finish_handoff(self, id: str, note: str) -> Json:
        run = self._run
        return handoffs.as_json(handoffs.finish(run.state_dir, id, run.role, note, run=run.id))

    def decline_handoff(self, id: str, reason: str) -> Json:
        run = self._run
        return handoffs.as_json(handoffs.decline(run.state_dir, id, run.role, reason, run=run.id))

    def _located(self, path: str) -> str:
        real = real_path(path, self._run.rules.context.root)
        if real is None:
            cause = f"`{printable(path[:80])}` is not a path"
            raise Refusal(cause, f"give one of 1 to {MAX_PATH} characters")
        return real


def real_path(path: str, cwd: str) -> str | None:
    """None for text that no system call would take as a path."""
    try:
        return locate(path, cwd) if path and max(len(path), len(cwd)) <= MAX_PATH else None
    except (ValueError, OSError, RecursionError):
        return None


def _checked(name: str, value: object) -> object:
    """Every argument is text, and may be left out; `paths` is a list of texts."""
    if name != "paths":
        if not isinstance(value, str | None):
            raise TypeError(name)
        return value or ""
    if not isinstance(value, list) or not all(isinstance(path, str) for path in value):
        raise TypeError(name)
    if len(value) > MAX_PATHS:
        raise Refusal(f"that is more than the limit of {MAX_PATHS:,} paths", "ask in parts")
    return value


def _territory(role: Role) -> Json:
    lists = role.pattern_lists()
    return {"role": role.name} | {key: [p.text for p in each] for key, each in lists.items()}
