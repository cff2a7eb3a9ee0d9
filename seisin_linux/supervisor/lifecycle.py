"""A prepared run from start to end: confine the command, serve it, and wait for it."""

import gc

from ..base.durations import parse_duration
from ..base.errors import Refusal
from ..launch.cgroup import CGROUP_FILTER
from ..launch.command import Command
from ..launch.tree import Tree, block_signals, terminal_group
from ..linux.processes import newest_of_this_user
from ..sandbox import seccomp
from . import invocation
from .output import stderr
from .output.piping import Redaction
from .session import Session
from .time_limit import TimeLimit
from .tracing import TracerChoice, Tracing

_BANNER_WAIT = 2.0  # seconds; so that it comes before the command's output, unless stderr is full
_SUDO_HINT = (
    '; sudo changes PATH, so give its full path or use: sudo env "PATH=$PATH" seisin-linux …'
)


def carry_out(session: Session, choice: TracerChoice, tracing: Tracing, under_sudo: bool) -> int:
    redaction = Redaction(session.invocation.secrets if session.rules.policy.redact else ())
    sees = tracing.kernel.sees if tracing.kernel else frozenset()
    broker_reports_signals = "signal" not in sees and tracing.name != "off"
    outsiders = newest_of_this_user(seccomp.MAX_OUTSIDERS) if broker_reports_signals else []
    table = seccomp.table_for(session.plan, outsiders)
    table |= CGROUP_FILTER if session.cgroup else {}
    command = Command(
        argv=session.invocation.argv,
        env=session.invocation.env,
        floor=session.floor,
        filter=seccomp.assemble(table, session.plan.features.machine),
        listen=session.plan.mode.broker,
        streams=redaction.child_fds,
        group=terminal_group(),
        signal_mask=block_signals(),
        hint=_SUDO_HINT if under_sudo else "",
    )
    tree = Tree(command, session.folder)
    session.cleanup.callback(tree.close)
    session.cleanup.callback(session.folder.leftovers.release)
    from .services import Services  # imported while the command confines itself

    pid = tree.await_confinement()
    if session.cgroup:
        session.cgroup.admit(pid)
    try:
        if tracing.kernel:
            tracing.kernel.watch(pid)
    except Refusal as refusal:
        tracing = choice.instead(refusal)
    services = Services(session, tree, tracing)
    _announce(session, tracing)
    redaction.start()
    tree.release()
    gc.freeze()
    gc.set_threshold(20_000)  # a batch of events is gone before it is looked at
    gc.enable()
    limit = None
    if (timeout := session.options.timeout) is not None:
        limit = TimeLimit(
            parse_duration(timeout, "--timeout"), tree.terminate, session.terminal.say
        )
    status = tree.wait(services.listeners)
    status = limit.status_for(status) if limit else status
    tree.await_output(redaction.finish)
    for line in session.cgroup.limits_met() if session.cgroup else ():
        session.terminal.say(line)
    services.close(status)
    tree.await_output(stderr.flush)
    return status


def _announce(session: Session, tracing: Tracing) -> None:
    notes = [tracing.note] if tracing.note else []
    if strays := session.folder.strays:
        notes.append(f"ended what an earlier run left when it was killed: {strays} still running")
    notes += [] if session.options.quiet else invocation.waiting_handoffs(session.rules)
    session.terminal.banner(session.rules, session.plan, tracing.name, notes)
    stderr.flush(_BANNER_WAIT)
