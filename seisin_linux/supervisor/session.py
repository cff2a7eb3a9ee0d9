"""One run, from its plan to its summary. Privileges are gone before any of this starts."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

from ..journal import folder as state_folder
from ..journal.event import Event
from ..journal.schema import refusal_for
from ..journal.writer import RunStart, Writer
from ..policy.errors import Refusal
from ..policy.load import find_policy, load_policy
from ..policy.paths import within
from ..policy.verdict import Rules
from ..sandbox import seccomp
from ..sandbox.broker.gate import Gate, Report
from ..sandbox.broker.loop import Broker
from ..sandbox.broker.temporaries import Temporaries
from ..sandbox.features import Features
from ..sandbox.floor import Floor
from ..sandbox.plan import Mode, make_plan
from ..sandbox.redact import text_masker
from . import launch, live
from .attribution import Attribution
from .command import Command
from .doors import DeskDoor, ProxyDoor
from .options import RunOptions
from .piping import Redaction
from .recorder import Recorder
from .reload import LiveRules
from .run_folder import RunFolder
from .state import RunState
from .terminal import Terminal
from .tracing import TracerChoice, Tracing
from .tree import Tree, block_signals, terminal_group

_SUDO_HINT = (
    '; sudo changes PATH, so give its full path or use: sudo env "PATH=$PATH" seisin-linux …'
)


class Session:
    """Making one refuses or prepares; nothing has started until `run`."""

    def __init__(self, options: RunOptions, features: Features, cleanup: ExitStack):
        self.options, self.cleanup = options, cleanup
        policy = load_policy(find_policy(options.policy))
        self.folder = RunFolder()
        cleanup.callback(self.folder.clean)
        self.subject = launch.subject_of(options, policy, self.folder)
        self.rules = self.subject.rules
        mode = Mode(not options.no_broker, options.observe, options.live)
        self.plan = make_plan(self.rules, features, mode)
        self.terminal = Terminal(options.quiet, hold=bool(self.subject.agent) and os.isatty(2))
        self.current: Callable[[], Rules] = lambda: self.rules
        if options.live:
            self.current = LiveRules(self.rules, self.subject.derive, self.terminal.say)
        self.desk = DeskDoor(self.folder.desk)
        self.proxy = ProxyDoor() if self.plan.network else None
        self.proxy_port = self.proxy.port if self.proxy else None
        self._make_folders()
        self.invocation = launch.invocation_of(options, self.subject, self.folder, self.proxy_port)
        self.floor = Floor(self.plan, [self.folder.desk], streams=(0, 1, 2))

    def _make_folders(self) -> None:
        """A Landlock rule needs an inode."""
        site = self.rules.site
        try:
            state_folder.prepare(site.state_dir)
        except OSError as error:
            if os.geteuid() == 0 and (owner := os.stat(site.root).st_uid):
                cause = (
                    f"the repository belongs to uid {owner}, and a run keeps none of root's powers"
                )
                raise Refusal(cause, "start it as that user, with sudo for eBPF") from None
            raise refusal_for(error, site.state_dir) from None
        if site.own_home:
            self.folder.make_for_run(site.own_home, keep=True)
        for folder in self.plan.make:
            self.folder.make_for_run(folder, keep=not within(folder, site.root))
        for folder in self.plan.writable:
            if within(folder, site.root):
                self.folder.hold(folder)

    def run(self, choice: TracerChoice, tracing: Tracing, under_sudo: bool) -> int:
        redaction = Redaction(self.invocation.secrets if self.rules.policy.redact else ())
        sees = tracing.kernel.sees if tracing.kernel else frozenset()
        table = seccomp.table_for(self.plan, "signal" in sees or tracing.name == "off")
        command = Command(
            argv=self.invocation.argv,
            env=self.invocation.env,
            floor=self.floor,
            filter=seccomp.assemble(table, self.plan.features.machine),
            listen=self.plan.mode.broker,
            streams=redaction.child_fds,
            group=terminal_group(),
            signal_mask=block_signals(),
            hint=_SUDO_HINT if under_sudo else "",
        )
        tree = Tree(command, self.folder)
        self.cleanup.callback(tree.close)
        self.cleanup.callback(self.folder.release)
        pid = tree.await_confinement()
        try:
            if tracing.kernel:
                tracing.kernel.watch(pid)
        except Refusal as refusal:
            tracing = choice.instead(refusal)
        state, recorder, doors = self._wire(tree, tracing)
        self._announce(tracing)
        redaction.start()
        tree.release()
        gc.freeze()
        gc.enable()
        status = tree.wait(doors)
        redaction.finish()
        self._close(state, recorder, tree, status)
        return status

    def _wire(
        self, tree: Tree, tracing: Tracing
    ) -> tuple[RunState, Recorder, dict[int, Callable[[], None]]]:
        rules, id = self.rules, self.subject.id
        mask = text_masker(self.invocation.secrets)
        command = tuple(map(mask, self.options.command)) if mask else self.options.command
        start = RunStart(
            *(id, rules.role.name, rules.policy.digest, command, tracing.name),
            *(self.plan.mode.broker, self.plan.mode.observe, os.uname().release),
            *(self.plan.features.abi, os.getpid(), tracing.note),
        )
        writer = Writer(rules.site.state_dir, start)
        live.register(
            self.folder.path, run=id, role=start.role, root=rules.site.root, keeper=tree.keeper
        )
        attribution = Attribution(id, self.current)
        template = Event(0, id, start.role, start.policy, "", None, "")
        recorder = Recorder(template, attribution, writer, self.terminal, tracing.kernel, mask)
        state = RunState(
            *(id, self.current, recorder, self.folder.path, self.subject.agent, tracing.name),
            observe=self.plan.mode.observe,
        )
        doors = {self.desk.socket.fileno(): lambda: self.desk.open(state)}
        sys.setswitchinterval(0.0005)  # a trapped call waits for the broker's turn at the GIL
        threading.Thread(target=recorder.pump, daemon=True).start()
        if tree.listener is not None:
            broker = self._broker(tree, recorder, tracing)
            threading.Thread(target=broker.serve, args=(tree.listener,), daemon=True).start()
            if (proxy := self.proxy) and proxy.port:
                admits = broker.connections.admits_port
                doors[proxy.socket.fileno()] = lambda: proxy.open(state, attribution, admits)
        return state, recorder, doors

    def _broker(self, tree: Tree, recorder: Recorder, tracing: Tracing) -> Broker:
        def discard(report: Report) -> None:
            """The user asked for no tracer."""

        def kernel_sees(kind: str) -> bool:
            return bool(tracing.kernel and kind in tracing.kernel.sees and not recorder.blind)

        report = discard if tracing.name == "off" else recorder.report
        temporaries = Temporaries(self.folder.leave)
        gate = Gate(self.current, self.plan, self.floor, temporaries, report, kernel_sees)
        return Broker(gate, tree.keeper, self.folder.desk, self.proxy_port, self.terminal.say)

    def _announce(self, tracing: Tracing) -> None:
        notes = [tracing.note] if tracing.note else []
        notes += [] if self.options.quiet else launch.waiting_handoffs(self.rules)
        self.terminal.banner(self.rules, self.plan, tracing.name, notes)

    def _close(self, state: RunState, recorder: Recorder, tree: Tree, status: int) -> None:
        recorder.settle()
        self.terminal.release()
        for line in self.desk.closing(state):
            self.terminal.say(line)
        recorder.finish(status)
        if tree.leftovers and not self.options.quiet:
            self.terminal.say(f"ended what outlived the command: {tree.leftovers} left")
        watching = state.tracer != "off" and not recorder.blind
        counts = recorder.denied, recorder.observed, recorder.harmless, recorder.lost
        self.terminal.summary(*counts, watching)
