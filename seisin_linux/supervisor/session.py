"""One run, from its plan to its summary. Privileges are gone before any of this starts."""

import gc
import os
from collections.abc import Callable
from contextlib import ExitStack

from ..journal import folder as state_folder
from ..policy.errors import Refusal
from ..policy.load import find_policy, load_policy
from ..policy.paths import within
from ..policy.verdict import Rules
from ..sandbox import seccomp
from ..sandbox.features import Features
from ..sandbox.floor import Floor
from ..sandbox.plan import Mode, make_plan
from . import launch
from .command import Command
from .doors import DeskDoor, ProxyDoor
from .options import RunOptions
from .piping import Redaction
from .reload import LiveRules
from .run_folder import RunFolder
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
            from ..journal.schema import refusal_for

            raise refusal_for(error, site.state_dir) from None
        if site.own_home:
            self.folder.leftovers.make_for_run(site.own_home, keep=True)
        for folder in self.plan.make:
            self.folder.leftovers.make_for_run(folder, keep=not within(folder, site.root))
        for folder in self.plan.writable:
            if within(folder, site.root):
                self.folder.leftovers.hold(folder)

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
        self.cleanup.callback(self.folder.leftovers.release)
        from .services import Services  # imported while the command confines itself

        pid = tree.await_confinement()
        try:
            if tracing.kernel:
                tracing.kernel.watch(pid)
        except Refusal as refusal:
            tracing = choice.instead(refusal)
        services = Services(self, tree, tracing)
        self._announce(tracing)
        redaction.start()
        tree.release()
        gc.freeze()
        gc.set_threshold(20_000)  # a batch of events is gone before it is looked at
        gc.enable()
        status = tree.wait(services.doors)
        redaction.finish()
        services.close(status)
        return status

    def _announce(self, tracing: Tracing) -> None:
        notes = [tracing.note] if tracing.note else []
        notes += [] if self.options.quiet else launch.waiting_handoffs(self.rules)
        self.terminal.banner(self.rules, self.plan, tracing.name, notes)
