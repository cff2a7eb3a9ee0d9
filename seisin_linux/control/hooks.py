"""The control socket's side of an agent's hooks: what to tell it at each moment of its session."""

import contextlib
import hashlib
import json
import os
import threading

from ..agents import wording
from ..agents.adapter import Access, HookEvent, Json, adapter_for
from ..agents.launch import installed_version, started_session
from ..authoring.remedies import remedy
from ..base.terms import Kind
from ..journal.event import LOST, Event
from ..journal.render import request_of
from ..policy.rules.answers import MAX_PATH
from ..policy.rules.explaining import judge_server
from ..policy.rules.profiles import agent_profiles
from ..teamwork import presence
from ..teamwork.temporary_names import as_meant, is_unnamed, verdicts
from .handoff_news import HandoffNews
from .questions import real_path
from .state import RunState
from .stop_check import Suspicion

MAX_ACCESSES = 2_000  # files of one tool call that are judged beforehand
_MAX_REMEMBERED = 10_000

# For trials, in the environment of `run`.
_REPORT_VARIABLE = "SEISIN_HOOK_REPORT"  # a file that gets the number of events served
_BLOCKS_VARIABLE = "SEISIN_HOOK_BLOCKS"  # 1: the hook blocks even under --observe


class Hooks:
    def __init__(self, run: RunState, news: HandoffNews):
        self._run = run
        self._handoffs = news
        self._suspicion = Suspicion(run)
        self._lock = threading.Lock()
        self._fired = 0
        self._starting = False
        self._cursor = 0
        self._told: set[tuple[str | None, str | None]] = set()
        self._origins: dict[bytes, str] = {}
        self._namesakes: dict[
            int, str
        ] = {}  # by conversation: the role that a subagent is named for

    def answer(self, agent: str, origin: str, body: bytes) -> Json | None:
        """None, for all that is not understood too, lets the agent go on."""
        try:
            payload = json.loads(body)
        except (ValueError, RecursionError):
            return None
        if not isinstance(payload, dict) or self._heard_twice(origin, body):
            return None
        known = agent_profiles()
        # Copilot also runs the hooks that were wired for Claude Code, so the name may mislead.
        own = [self._run.agent] if origin == "wired" or agent not in known else []
        names = [name for name in (*own, agent) if name and name in known] or known
        candidates = ((a, a.parse(payload)) for a in map(adapter_for, names))
        # Of several adapters, the first that finds most in the event is the right one.
        parsed = [(adapter, event) for adapter, event in candidates if event]
        if not parsed:
            return None
        adapter, event = max(parsed, key=lambda each: len(each[1].accesses))
        self._fired += 1
        self._note_subagent(event)
        text = self._reply(event)
        return adapter.render(event, text) if text else None

    def closing(self) -> list[str]:
        agent = self._run.agent
        if report := self._run.environ.get(_REPORT_VARIABLE):
            with contextlib.suppress(OSError), open(report, "w") as file:
                file.write(str(self._fired))
        if agent and not self._fired and started_session(self._run.folder):
            from ..agents.program import program_for

            version = installed_version(agent, self._run.folder)
            return [wording.never_fired(agent, version, program_for(agent).version)]
        return self._suspicion.closing()

    def _heard_twice(self, origin: str, body: bytes) -> bool:
        """A wired hook and the launch's own both send each event. The first is answered."""
        digest = hashlib.sha256(body).digest()
        with self._lock:
            if self._origins.pop(digest, origin) != origin:
                return True
            if len(self._origins) >= _MAX_REMEMBERED:
                self._origins.clear()
            self._origins[digest] = origin
            return False

    def _note_subagent(self, event: HookEvent) -> None:
        if event.subagent is None:
            return
        others = (name for name in self._run.rules.policy.roles if name != self._run.role)
        role = next((name for name in others if name.lower() == event.subagent.lower()), None)
        with self._lock:
            self._namesakes.pop(hash(event.conversation), None)
            if role and len(self._namesakes) < _MAX_REMEMBERED:
                self._namesakes[hash(event.conversation)] = role

    def _reply(self, event: HookEvent) -> str:
        match event.moment:
            case "start":
                self._starting = self._suspicion.begin() or self._starting
                return self._opening()
            case "before":
                return self._before(event)
            case "stop":
                summary = self._suspicion.to_put()
                return wording.suspicion(summary) if summary else ""
        notices = map(wording.notice, self._run.take_notices())
        news = [] if self._starting else [*self._news(event), *self._handoffs.since_last()]
        return "\n".join([*news, *notices])

    def _opening(self) -> str:
        return wording.opening(self._run.rules, self._handoffs.at_start(), self._observing)

    def _tell(self, denied: list[Event], at: HookEvent, *, blocked: bool) -> str:
        run, rules = self._run, self._run.rules
        owners = tuple({owner for event in denied for owner in event.owners})
        has_team = presence.team_would_start(rules.policy, run.state_dir, run.role, owners)
        text = wording.denials(rules, self._explained(denied), blocked=blocked, has_team=has_team)
        role = self._namesakes.get(hash(at.conversation))
        return f"{text}\n{wording.namesake(role, run.role)}" if role and role in owners else text

    @property
    def _observing(self) -> bool:
        return self._run.observe and self._run.environ.get(_BLOCKS_VARIABLE) != "1"

    def _before(self, event: HookEvent) -> str:
        run = self._run
        self._suspicion.touch()
        if self._starting:
            run.end_start()
            with self._lock:  # what the program met before its first tool is not the model's doing
                self._starting, self._cursor = False, run.since(self._cursor)[1]
        if self._observing:
            return ""
        found = (self._judge(access, event.cwd) for access in event.accesses[:MAX_ACCESSES])
        denied = [each for each in found if each]
        if event.server:
            servers = [judge_server(run.rules.role, s) for s in (event.server, *event.or_servers)]
            if not any(verdict.allowed for verdict in servers):
                server = event.server[:MAX_PATH]
                denied.append(run.event("hook", "tool", "use", server, reason=servers[0].reason))
        if not denied:
            return ""
        run.record(denied)
        return self._tell(denied, event, blocked=True)

    def _judge(self, access: Access, cwd: str) -> Event | None:
        rules = self._run.rules
        cwd = os.path.join(rules.context.root, cwd)
        # These lead somewhere else for the agent than for us, so the kernel alone judges them.
        if access.path.startswith(("/proc/", "/dev/std", "/dev/fd/", "~")):
            return None
        real = real_path(access.path, cwd)
        if real is None or (verdict := rules.judge(access.action, real)).allowed:
            return None
        kind: Kind = "key" if verdict.reason == "key" else "file"
        fields = {"owners": verdict.owners, "reason": verdict.reason}
        return self._run.event("hook", kind, access.action, rules.display(real), **fields)

    def _news(self, at: HookEvent) -> list[str]:
        """What the kernel, the broker and the proxy denied since the agent was last told."""
        self._run.settle()
        with self._lock:
            events, self._cursor = self._run.since(self._cursor)
        gaps = [event for event in events if event.kind == LOST]
        denied = [
            event
            for event in as_meant(self._run.rules, events)
            if event.verdict == "denied" and event.source != "hook" and event.reason != "harmless"
        ]
        lines = [wording.gap(sum(gap.count for gap in gaps))] if gaps else []
        if denied:
            lines.insert(0, self._tell(denied, at, blocked=False))
        return lines

    def _explained(self, events: list[Event]) -> list[wording.Told]:
        rules, told = self._run.rules, []
        distinct = {(event.action, request_of(event) or event.target): event for event in events}
        with self._lock:
            repeats = self._told & distinct.keys()
            if len(self._told) < _MAX_REMEMBERED:
                self._told.update(distinct)
        for key, event in distinct.items():
            if event.kind == "file" and event.target and is_unnamed(event.target):
                told.append(wording.unnamed(event, verdicts(rules, event.target), key in repeats))
                continue
            path, advice = None, tuple[str, ...]()
            if event.kind in ("file", "key") and event.action and event.target:
                path = os.path.normpath(os.path.join(rules.context.root, event.target))
                advice = rules.judge(event.action, path).advice
            fix = remedy(rules, event) if len(told) < wording.MAX_SHOWN else None
            told.append(wording.Told(event, path, advice, key in repeats, remedy=fix))
        return told
