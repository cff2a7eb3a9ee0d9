"""What serves a run while it lasts: the recorder, the broker, the control socket and the proxy."""

import os
import sys
import threading
from functools import partial
from typing import TYPE_CHECKING

from ..base.terms import Kind
from ..base.text import printable
from ..changes.recording import Recording
from ..changes.store import limits
from ..control.state import RunState
from ..journal.event import LOST, Event
from ..journal.writer import RunStart, Writer
from ..launch.tree import Tree
from ..sandbox.broker.gate import Gate, Report
from ..sandbox.broker.loop import Broker
from ..sandbox.broker.temporaries import Temporaries
from ..sandbox.keys.redact import text_masker
from . import live
from .attribution import Attribution
from .recorder import Recorder
from .session import Session
from .tracing import Tracing

if TYPE_CHECKING:
    from ..git.service import Service

_SHOWN_NAMES = 5


class Services:
    """Making one journals the run's start. The command is confined by then, and still waits."""

    def __init__(self, session: Session, tree: Tree, tracing: Tracing):
        self._session, self._tree, self._tracing = session, tree, tracing
        rules, id, mode = session.rules, session.subject.id, session.plan.mode
        mask = text_masker(session.invocation.secrets)
        command = tuple(map(mask, session.options.command)) if mask else session.options.command
        start = RunStart(
            id=id,
            role=rules.role.name,
            policy=rules.policy.digest,
            command=command,
            tracer=tracing.name,
            broker=mode.broker,
            observe=mode.observe,
            kernel=os.uname().release,
            abi=session.plan.features.abi,
            pid=os.getpid(),
            note=tracing.note,
        )
        store_limits = limits()
        writer = Writer(rules.context.state_dir, start)
        folder = session.folder.path
        self._recording = Recording(
            id,
            rules,
            session.plan,
            store_limits,
            only=session.options.only,
            deny=session.options.deny,
            run_folder=folder,
            reaper=tree.reaper,
            say=session.terminal.say,
        )
        live.register(
            folder,
            run=id,
            role=start.role,
            root=rules.context.root,
            reaper=tree.reaper,
            read_only=session.options.read_only,
        )
        if tracing.kernel:
            tracing.kernel.overflow_into(folder)
        attribution = Attribution(id, session.current)
        template = Event(
            at=0, run=id, role=start.role, policy=start.policy, source="", verdict=None, kind=LOST
        )
        self._recorder = Recorder(
            template, attribution, writer, session.terminal, tracing.kernel, mask
        )
        tree.while_stopped = self._recorder.paused
        self._state = state = RunState(
            id=id,
            rules=session.current,
            recorder=self._recorder,
            folder=folder,
            agent=session.subject.agent,
            tracer=tracing.name,
            observe=mode.observe,
        )
        control, git = session.control, lambda: self._git(attribution)
        self._announcer = None
        if session.webhook:
            from .notifications import announcer_for

            self._announcer = announcer_for(state, session.webhook, session.terminal.say)
        self.listeners = {control.socket.fileno(): lambda: control.open(state, git)}
        sys.setswitchinterval(0.0005)  # a trapped call waits for the broker's turn at the GIL
        threading.Thread(target=self._recorder.pump, daemon=True).start()
        self._gate: Gate | None = None
        if tree.listener is not None:
            broker = self._broker(attribution)
            self._gate = broker.gate
            threading.Thread(target=broker.serve, args=(tree.listener,), daemon=True).start()
            state.surroundings = live.seen_from(
                id, rules.context.root, broker.connections.serves_port
            )
            if (proxy := session.proxy) and proxy.port:
                serve = partial(proxy.open, state, attribution, session.invocation.injection)
                self.listeners[proxy.socket.fileno()] = serve

    def _git(self, attribution: Attribution) -> "Service":
        from .git_service import git_service

        return git_service(self._state, self._recorder, attribution)

    def _broker(self, attribution: Attribution) -> Broker:
        session, recorder, tracer = self._session, self._recorder, self._tracing.kernel

        def discard(report: Report) -> None:
            """The user asked for no tracer."""

        def kernel_sees(kind: Kind) -> bool:
            return bool(tracer and kind in tracer.sees and not recorder.blind)

        report = discard if self._tracing.name == "off" else recorder.report
        temporaries = Temporaries(session.folder.leftovers.leave, attribution.meant)
        gate = Gate(
            session.current,
            session.plan,
            session.floor,
            temporaries,
            report,
            kernel_sees,
            self._recording.hook,
        )
        say = session.terminal.say
        return Broker(gate, self._tree.reaper, session.folder.control, session.proxy_port, say)

    def close(self, status: int) -> None:
        recorder, terminal = self._recorder, self._session.terminal
        if self._gate:
            self._gate.redraws.flush()
        recorder.settle()
        terminal.release()
        if self._gate and (left := self._gate.temporaries.left()):
            names = printable(", ".join(map(self._gate.rules.display, left[:_SHOWN_NAMES])))
            more = f" and {len(left) - _SHOWN_NAMES} more" if left[_SHOWN_NAMES:] else ""
            terminal.say(f"temporary names do not outlast a run: {names}{more}")
        self._session.folder.take_back()
        changed = self._recording.close()
        for line in self._session.control.closing(self._state, status):
            terminal.say(line)
        recorder.finish(status)
        if self._announcer:
            self._announcer.close()
        if self._tree.leftovers and not self._session.options.quiet:
            terminal.say(f"ended what outlived the command: {self._tree.leftovers} left")
        if changed and not self._session.options.quiet:
            terminal.say(changed)
        watching = self._tracing.name != "off" and not recorder.blind
        counts = recorder.denied, recorder.observed, recorder.harmless, recorder.lost
        is_notable = recorder.denied > recorder.harmless or (status and recorder.denied)
        if is_notable and not self._session.options.quiet:
            from ..authoring.remedies import closing_lines

            for line in closing_lines(self._state.rules, recorder.since(0)[0], status):
                terminal.say(line)
        terminal.summary(*counts, watching)
