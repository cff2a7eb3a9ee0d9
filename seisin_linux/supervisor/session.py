"""All that a run needs before its command starts. Privileges are gone by now."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ..base.errors import Refusal
from ..base.variables import NOTIFY_URL
from ..git.launching import install_wrapper, make_views, needs_wrapper
from ..journal import folder as state_folder
from ..launch.cgroup import Cgroup, controllers_for
from ..launch.run_folder import RunFolder
from ..linux.features import Features
from ..policy.parse.load import find_policy, load_policy
from ..policy.rules.paths import within
from ..policy.rules.verdict import Rules
from ..sandbox.floor import Floor
from ..sandbox.plan import Mode, make_plan
from ..sandbox.spares import spare_paths
from . import invocation
from .listeners import ControlListener, ProxyListener
from .options import RunOptions
from .output.terminal import Terminal
from .reload import LiveRules

if TYPE_CHECKING:
    from ..teamwork.notify.webhook import Webhook


class Session:
    """Making one refuses or prepares; nothing has started yet."""

    def __init__(self, options: RunOptions, features: Features, cleanup: ExitStack):
        self.options, self.cleanup = options, cleanup
        policy = load_policy(find_policy(options.policy))
        self.folder = RunFolder()
        cleanup.callback(self.folder.clean)
        self.subject = invocation.subject_of(options, policy, self.folder)
        self.rules = self.subject.rules
        self.folder.last_act = self._close_record
        mode = Mode(not options.no_broker, options.observe, options.live)
        self.plan = make_plan(self.rules, features, mode)
        self.terminal = Terminal(options.quiet, hold=bool(self.subject.agent) and os.isatty(2))
        self.current: Callable[[], Rules] = lambda: self.rules
        if options.live:
            self.current = LiveRules(self.rules, self.subject.derive, self.terminal.say)
        self.webhook = self._find_webhook()
        self.cgroup = None
        if controllers_for(self.rules.role):
            self.cgroup = Cgroup(self.rules.role)
            cleanup.callback(self.cgroup.remove)
        self.control = ControlListener(self.folder.control)
        self.proxy = ProxyListener() if self.plan.network else None
        self.proxy_port = self.proxy.port if self.proxy else None
        self._make_folders()
        self._make_tool_homes()
        self.invocation = invocation.invocation_of(
            options, self.subject, self.folder, self.proxy_port
        )
        if needs_wrapper(self.rules):
            env = self.invocation.env
            env |= install_wrapper(self.folder.path, self.folder.control, env)
        self.floor = Floor(self.plan, [self.folder.control], streams=(0, 1, 2))
        for spare in spare_paths(self.plan, self.rules.context, os.path.basename(self.folder.path)):
            self.folder.leftovers.make_for_run(spare, keep=False)
            self.floor.add_spare(spare)

    def _find_webhook(self) -> "Webhook | None":
        policy = self.rules.policy
        if self.options.read_only or not (any(policy.notify) or NOTIFY_URL in os.environ):
            return None
        from ..teamwork.notify.webhook import webhook_for

        return webhook_for(policy, os.environ)

    def _close_record(self) -> None:
        from ..changes.recording import close_for_dead_supervisor

        close_for_dead_supervisor(self.rules, self.subject.id, self.folder.path)

    def _make_tool_homes(self) -> None:
        profiles = self.rules.profiles
        for wanted in (each for profile in profiles for each in profile.borrows):
            from .tool_homes.borrowing import borrow

            borrow(wanted, self.rules.context, self.folder.leftovers)
        if any("gpg" in profile.prepare for profile in profiles):
            from .tool_homes import gpg

            gpg.make_home(self.rules, f"{self.folder.path}/tmp/gnupg")

    def _make_folders(self) -> None:
        """A Landlock rule needs an inode."""
        context = self.rules.context
        try:
            state_folder.prepare(context.state_dir)
        except OSError as error:
            if os.geteuid() == 0 and (owner := os.stat(context.root).st_uid):
                cause = (
                    f"the repository belongs to uid {owner}, and a run keeps none of root's powers"
                )
                raise Refusal(cause, "start it as that user, with sudo for eBPF") from None
            from ..journal.faults.refusals import refusal_for

            raise refusal_for(error, context.state_dir) from None
        make_views(self.rules)
        if context.role_home:
            self.folder.leftovers.make_for_run(context.role_home, keep=True)
        for folder in self.plan.make:
            self.folder.leftovers.make_for_run(folder, keep=not within(folder, context.root))
        for folder in self.plan.writable:
            if within(folder, context.root):
                self.folder.leftovers.hold(folder)
