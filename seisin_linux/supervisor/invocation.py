"""From what the user asked to a command that is ready to be confined."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ..base.durations import parse_duration
from ..base.errors import Refusal
from ..base.text import printable
from ..base.variables import CONFIG, CONTROL_SOCKET, HANDOFF, ROLE, RUN_ID
from ..launch.run_folder import RunFolder
from ..policy.rules import profiles
from ..policy.rules.context import role_named, rules_for, state_dir_for
from ..policy.rules.git.main_checkout import former_state_dir
from ..policy.rules.model import Policy
from ..policy.rules.verdict import Rules
from ..sandbox.environment import environment_for
from .options import RunOptions
from .output import stderr
from .proxy_clients.variables import lead_to_proxy

if TYPE_CHECKING:
    from ..sandbox.inject.interceptor import Injection


class Subject(NamedTuple):
    """Who runs, under which rules."""

    id: str
    agent: str | None
    rules: Rules
    derive: Callable[[Policy], Rules]  # the rules under another version of the policy


class Invocation(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    secrets: tuple[bytes, ...]
    injection: "Injection | None" = None


def check_options(options: RunOptions) -> None:
    if not options.command:
        raise Refusal("there is no command to run", "name it after `--`: run ROLE -- COMMAND")
    if options.run_id is not None and not re.fullmatch(
        r"[A-Za-z0-9][\w.:-]{0,63}", options.run_id, re.A
    ):
        cause = f"`{printable(options.run_id)}` is not a run id"
        raise Refusal(cause, "use at most 64 letters, digits, `_`, `-`, `.` and `:`")
    if options.observe and options.tracer == "off":
        raise Refusal("--observe would record nothing", "leave out --tracer off")
    if options.observe and options.read_only:
        raise Refusal("--observe allows the writes that --read-only denies", "leave out one")
    for flag, patterns in (("--only", options.only), ("--deny", options.deny)):
        if "" in patterns:
            raise Refusal(f"{flag} got an empty pattern", "give one such as src/web/**")
    if options.timeout is not None:
        parse_duration(options.timeout, "--timeout")
    for setting in options.var:
        if not re.match(r"[A-Za-z_]\w*=", setting):
            raise Refusal(f"--var got `{printable(setting)}`", "write --var NAME=VALUE")


def subject_of(options: RunOptions, policy: Policy, folder: RunFolder) -> Subject:
    agent = options.agent or profiles.agent_for(options.command[0])
    agent = None if agent == "none" else agent
    state_dir = options.state_dir
    if not state_dir and RUN_ID in os.environ and "TMPDIR" in os.environ:
        state_dir = f"{os.environ['TMPDIR']}/journal"  # the outer run protects the usual one

    state_dir = state_dir and os.path.abspath(state_dir)
    if not state_dir and (former := former_state_dir(policy.root)):
        from ..teamwork.former_state import take_over

        take_over(former, state_dir_for(policy.root, None), stderr.write)
    worktree = None

    def derive(policy: Policy, read_only: bool = options.read_only) -> Rules:
        # `only` takes away a territory above the root, which `deny` does not reach.
        only, deny = (("**",), ("**", *options.deny)) if read_only else (options.only, options.deny)
        return rules_for(
            _without_commit(policy, options.role) if read_only else policy,
            options.role,
            state_dir=state_dir,
            agent=agent,
            variables=dict(setting.split("=", 1) for setting in options.var),
            only=only,
            deny=deny,
            run_folder=folder.path,
            worktree=worktree,
        )

    if options.worktree:
        from ..git.worktree import enter_worktree

        worktree = enter_worktree(derive(policy, read_only=False))
    return Subject(options.run_id or os.urandom(6).hex(), agent, derive(policy), derive)


def _without_commit(policy: Policy, name: str) -> Policy:
    role = role_named(policy, name)._replace(commit=False)
    return policy._replace(roles=policy.roles | {name: role})


def invocation_of(
    options: RunOptions, subject: Subject, folder: RunFolder, proxy_port: int | None
) -> Invocation:
    rules = subject.rules
    own = {
        ROLE: rules.role.name,
        RUN_ID: subject.id,
        CONFIG: rules.policy.path,
        CONTROL_SOCKET: folder.control,
    }
    folder.write_command(own)
    env = environment_for(rules, os.environ, folder.path)
    secrets: tuple[bytes, ...] = ()
    if rules.role.keys:
        from ..sandbox.keys.delivery import deliver

        delivery = deliver(rules.policy, rules.role, folder.path, os.environ)
        env |= delivery.env
        secrets = delivery.secrets
    injection = None
    if _injects(rules, env):
        from . import injecting

        injection, env = injecting.prepare(rules, env, folder.path)
        secrets += tuple(key.value for key in injection.keys)
    if proxy_port:
        env |= lead_to_proxy(env, proxy_port, rules, folder.path)
    env |= own
    argv = list(options.command)
    if options.handoff:
        argv, env[HANDOFF] = _on_handoff(options.handoff, subject, argv)
    if subject.agent:
        from ..agents.launch import prepare

        argv, env = prepare(subject.agent, argv, env, folder.path)
    return Invocation(argv, env, secrets, injection)


def _injects(rules: Rules, env: dict[str, str]) -> bool:
    if rules.role.inject_hosts or rules.role.requests:
        return True
    if rules.policy.model_key != "inject" or not any(p.model_keys for p in rules.profiles):
        return False
    from ..policy.rules.network.injection import key_hosts

    return bool(key_hosts(rules, env))


def _on_handoff(id: str, subject: Subject, argv: list[str]) -> tuple[list[str], str]:
    from ..agents.launch import with_prompt
    from ..teamwork import handoffs
    from ..teamwork.briefing import briefing

    rules = subject.rules
    handoff = handoffs.take(rules.context.state_dir, id, rules.role.name, subject.id)
    if subject.agent:
        argv = with_prompt(subject.agent, argv, briefing([handoff]))
    return argv, handoff.id


def waiting_handoffs(rules: Rules) -> list[str]:
    """A line for each handoff that waits for this role."""
    if not os.path.exists(f"{rules.context.state_dir}/teamwork.db"):
        return []
    from ..teamwork import handoffs

    try:
        waiting = handoffs.listing(rules.context.state_dir, to_role=rules.role.name, status="open")
    except Refusal as refusal:
        return [f"cannot read the handoffs: {refusal.cause}"]
    lines = [f"open handoff {h.id} from {h.role}: {printable(h.target)}" for h in waiting[:5]]
    return lines + (["`seisin-linux handoffs` lists the rest"] if waiting[5:] else [])
