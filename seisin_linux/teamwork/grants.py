"""A person's answer to a request: grant it in the policy, or decline it."""

import getpass
import os
import sqlite3
from contextlib import suppress
from typing import NamedTuple

from ..authoring.edit import Addition, editing
from ..base.errors import Refusal
from ..base.text import printable
from ..base.variables import RUN_ID
from ..journal.render import timestamp
from ..policy.rules.context import locate, rules_for
from ..policy.rules.model import Policy
from ..policy.rules.patterns import parse_pattern
from . import store
from .demands import Demands
from .requests import (
    Decision,
    Request,
    find,
    is_served,
    path_entry,
    proposable,
    read_demands,
    read_queue,
    sharers,
)
from .temporary_names import is_unnamed

MAX_REASON = 500


class Granted(NamedTuple):
    request: Request
    entry: str | None  # None: the policy allowed it already
    shared_with: tuple[str, ...] = ()

    def describe(self) -> str:
        want, id = self.request.want, self.request.id
        if self.entry is None:
            return f"{want.role} may already {want.action} {printable(want.target)}"
        text = f"granted {id}: {want.role} gets {printable(self.entry)} in `{self.request.key}`"
        if self.shared_with:
            text += f", and now shares it with {', '.join(self.shared_with)}"
        return text


def grant(
    policy_path: str,
    state_dir: str,
    id: str,
    reason: str | None = None,
    *,
    extent: str | None = None,
    path: str | None = None,
    demands: Demands | None = None,
) -> Granted:
    """`extent`: "file" insists on a single file; "folder" widens to the folder that holds it.

    `path`, which is absolute, names the file of a request that knows only its folder.
    """
    _check(reason)
    demands = demands or read_demands(state_dir)
    with editing(policy_path) as draft:
        asked = request = find(read_queue(draft.policy, state_dir, demands).requests, id)
        if path is not None:
            request = _named(draft.policy, state_dir, request, path)
        if request.status == "granted" and extent != "folder":
            return Granted(request, None)
        entry = _entry(draft.policy, request, extent)
        decision = _decision(asked, "granted", reason, entry)
        for addition in _additions(draft.policy, request, decision):
            draft.add(addition)
        rules = rules_for(draft.policy, request.want.role, state_dir=state_dir)
        if not is_served(rules, request.want):
            cause = f"{printable(entry)} in `{request.key}` would not lift this denial"
            raise Refusal(cause, "ask `seisin-linux explain` why; nothing was changed")
        # The record is committed only if the policy was saved.
        with store.transaction(state_dir) as db:
            _record(db, decision)
            draft.save(staging=state_dir)
    shared = (
        sharers(rules, "/".join(parse_pattern(entry).prefix)) if request.key == "writes" else ()
    )
    return Granted(request, entry, shared)


def decline(
    policy: Policy,
    state_dir: str,
    id: str,
    reason: str | None = None,
    *,
    demands: Demands | None = None,
) -> Request:
    _check(reason)
    request = find(read_queue(policy, state_dir, demands).requests, id)
    if request.status == "granted":
        fix = f"take it out of `{request.key}` of {request.want.role}, then decline it"
        raise Refusal(f"the policy allows {request.id}", fix, file=policy.path)
    decision = _decision(request, "declined", reason, None)
    with store.transaction(state_dir) as db:
        _record(db, decision)
    return request._replace(status="declined", decision=decision)


def _check(reason: str | None) -> None:
    # This is only the clear message. What stops an agent is that both files are protected.
    if os.environ.get(RUN_ID):
        fix = "a person does that from another terminal; `seisin-linux handoff` asks the owner"
        raise Refusal("nothing inside a run can grant or decline a request", fix)
    if len(reason or "") > MAX_REASON:
        raise Refusal(f"the reason is longer than {MAX_REASON} characters", "shorten it")


def _named(policy: Policy, state_dir: str, request: Request, path: str) -> Request:
    if request.want.kind != "file" or not is_unnamed(request.want.target):
        raise Refusal(f"{request.id} already names what it is about", "leave out --path")
    rules = rules_for(policy, request.want.role, state_dir=state_dir)
    real, folder = locate(path), request.want.target
    want = request.want._replace(target=rules.display(real))
    if os.path.dirname(real) != locate(folder, rules.context.root) or not os.path.isfile(real):
        cause = f"{printable(want.target)} is not a file in {printable(folder)}"
        raise Refusal(cause, "name the one that was being saved")
    if not proposable(rules, want):
        cause = f"no grant opens {printable(want.target)}"
        raise Refusal(cause, "ask `seisin-linux explain` why; nothing was changed")
    status = "granted" if is_served(rules, want) else "pending"
    return request._replace(want=want, status=status, entry=path_entry(want.target, False))


def _entry(policy: Policy, request: Request, extent: str | None) -> str:
    target, entry = request.want.target, request.entry
    name = printable(target)
    if extent and request.want.kind != "file":
        raise Refusal(f"{request.id} is not about a path", f"leave out --{extent}")
    if request.want.kind == "file" and is_unnamed(target):
        if extent != "folder" or target == "./":
            cause = f"{request.id} was denied at a temporary name, which does not tell its file"
            raise Refusal(cause, f"name the file in {name} with --path FILE")
        entry = path_entry(target.removesuffix("/"), True)
    is_folder = os.path.isdir(os.path.join(policy.root, target))
    if extent == "file" and is_folder:
        raise Refusal(f"{name} is a folder", "leave out --file to grant it with all below it")
    if extent == "folder" and not is_folder:
        if "/" not in target:
            raise Refusal(f"the folder of {name} is the whole repository", "leave out --folder")
        entry = path_entry(os.path.dirname(target), True)
    if entry is None:
        cause = f"no pattern names only {name}: it holds `*`, `?`, a backslash or a stray byte"
        raise Refusal(cause, "use another name, or grant its whole folder with --folder")
    return entry


def _additions(policy: Policy, request: Request, decision: Decision) -> list[Addition]:
    role, key, entry = request.want.role, request.key, decision.entry or ""
    comment = f"granted by {decision.person} on {timestamp(decision.at)[:10]} ({request.id})"
    comment += f": {decision.reason}" if decision.reason else ""
    if key == "local_binding":
        return [Addition(role, key, True, comment)]
    additions = [Addition(role, key, (int(entry) if key == "local_ports" else entry,), comment)]
    if key == "network" and policy.roles[role].network is None:
        # A role's own list replaces the default one, which it must not lose.
        hosts = tuple(host.text for host in policy.hosts)
        additions.insert(0, Addition(role, key, hosts, "from network.allow"))
    return additions


def _decision(request: Request, status: str, reason: str | None, entry: str | None) -> Decision:
    words = " ".join((reason or "").split()) or None
    return Decision(request.want.digest, status, store.now(), _person(), words, entry)


def _record(db: sqlite3.Connection, decision: Decision) -> None:
    texts = map(store.pack, (decision.person, decision.reason, decision.entry))
    db.execute("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)", (*decision[:3], *texts))


def _person() -> str:
    if os.geteuid() == 0 and os.environ.get("SUDO_USER"):
        return os.environ["SUDO_USER"]
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid {os.getuid()}"
