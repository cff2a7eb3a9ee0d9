"""Read the tables under `[roles]`."""

from collections.abc import Collection
from typing import Literal

from ...base.errors import Refusal
from ...base.text import quoted
from ..rules.model import Entry, Policy, Role
from . import fields, key_fields, unattended
from .table import Table
from .territory import read_writes

MAX_ROLES = 1000
MAX_NAME = 64

_INERT = ("browsers", "trustd")
_NOT_KEYS = ("name", "line", "exceptions", "fault")
_OURS = tuple(key for key in Role._fields if key not in _NOT_KEYS)
ROLE_KEYS = (*_OURS, *_INERT)

_ELSEWHERE = {
    "allow": "a role's hosts go in its `network` key; `allow` belongs under [network]",
    "deny_addresses": "move it under [network]",
    "dir": "move it under [keys]",
    "isolate": "move it under [runtime]",
    "redact": "move it under [runtime]",
    "model_key": "move it under [runtime]",
    "read": "did you mean `reads`? `read` belongs under [runtime]",
}


def read_roles(table: Table, policy: Policy) -> dict[str, Role]:
    """`policy` holds everything but the roles."""
    if not table.values:
        fix = 'add one, such as [roles.dev] with writes = ["src/**"], or run `seisin-linux init`'
        raise table.source.refuse(table.line(), "the policy has no roles", fix)
    roles: dict[str, Role] = {}
    folded: dict[str, str] = {}
    for name in table.values:
        if len(roles) == MAX_ROLES:
            cause = f"the policy has more than the limit of {MAX_ROLES:,} roles"
            raise table.source.refuse(table.line(name), cause, "merge or remove roles")
        _check_name(table, name)
        twin = folded.setdefault(name.lower(), name)
        if twin != name:
            cause = f"the roles `{twin}` and `{name}` differ only by case"
            raise table.source.refuse(table.line(name), cause, "rename one of them")
        roles[name] = _role(name, table.table(name), policy, table.values)
    return roles


def _check_name(table: Table, name: str) -> None:
    value = table.values[name]
    if name in ROLE_KEYS and not isinstance(value, dict):
        raise table.refuse(name, "belongs to no role", "put it under a line such as [roles.dev]")
    line, whole = table.line(name), name
    # TOML reads [roles.model-v2.5] as a table `5` inside the role `model-v2`.
    while isinstance(value, dict) and (inner := _stray_table(value)) is not None:
        line = table.line(name, inner) if whole == name else line
        whole, value = f"{whole}.{inner}", value[inner]
    if not fields.is_name(whole, "_-"):
        meant = "".join(c if fields.is_name(c, "_-") else "-" for c in whole[:MAX_NAME]) or "dev"
        cause = f"{quoted(whole)} is not a role name: it may hold only letters, digits, _ and -"
        raise table.source.refuse(line, cause, f"did you mean [roles.{meant}]?")
    if len(name) > MAX_NAME:
        cause = f"the role name {quoted(name)} is longer than the limit of {MAX_NAME} characters"
        raise table.source.refuse(line, cause, "shorten it")


def _stray_table(values: dict[str, object]) -> str | None:
    tables = (key for key, value in values.items() if isinstance(value, dict))
    return next((key for key in tables if key not in ROLE_KEYS), None)


def _role(name: str, table: Table, policy: Policy, everyone: Collection[str]) -> Role:
    table.only(ROLE_KEYS, _ELSEWHERE)
    given = table.values
    table.source.inert += [Entry(table.name(k), table.line(k)) for k in given if k in _INERT]
    writes, exceptions = read_writes(table)
    role = Role(
        name=name,
        line=table.line(),
        writes=writes,
        exceptions=exceptions,
        never_writes=fields.patterns(table, "never_writes"),
        private=fields.private_folders(table),
        keys=key_fields.keys(table, policy),
        key_mode=table.choice("key_mode", key_fields.KEY_MODES),
        env=fields.variables(table, "env"),
        network=fields.hosts(table, "network") if "network" in given else None,
        local_binding=table.flag("local_binding", False),
        local_ports=fields.ports(table, "local_ports"),
        reads=fields.folders(table, "reads"),
        toolchain=fields.folders(table, "toolchain"),
        control_files=table.choices("control_files", ("ide", "instructions", "automation")),
        handoff_exempt=_exempt_folders(table),
        mcp=tuple(entry.text for entry in fields.names(table, "mcp")) if "mcp" in given else None,
        verify=table.argv("verify"),
        handoff=table.flag("handoff", True),
        commit=_commit(table),
        profiles=fields.names(table, "profiles"),
        unix_sockets=table.entries("unix_sockets"),
        advice=fields.advice(table),
        test=table.argv("test"),
        test_local_ports=table.flag("test_local_ports", False),
        agent=table.argv("agent"),
        reviewer=unattended.reviewer(table),
        memory=unattended.memory(table),
        processes=unattended.processes(table),
        accepts=_accepted(table, everyone),
    )
    return _with_injection(role, table, policy)


def _commit(table: Table) -> bool | Literal["own"]:
    value = table.values.get("commit")
    if value == "own":
        return "own"
    if isinstance(value, str):
        fix = 'write commit = "own"; true and false are written without quotes'
        cause = f'must be "own", true or false, not a string such as {quoted(value)}'
        raise table.refuse("commit", cause, fix)
    return table.flag("commit", False)


def _accepted(table: Table, everyone: Collection[str]) -> tuple[str, ...]:
    entries = table.entries("accepts")
    for entry in entries:
        if entry.text not in everyone:
            from ...base.spelling import likely

            near = likely(entry.text, list(everyone))
            fix = f"did you mean `{near}`?" if near else "list the roles that may hand it work"
            raise table.reject("accepts", entry, "is not a role of this policy", fix)
    if entries and "agent" not in table.values:
        table.warn("accepts", entries[0], "has no effect, as the role has no `agent`")
    return tuple(entry.text for entry in entries)


def _exempt_folders(table: Table) -> tuple[str, ...]:
    """Any value of this key has always loaded, so one that names no folder is only warned of."""
    try:
        return tuple(entry.text for entry in fields.folders(table, "handoff_exempt"))
    except Refusal as refusal:
        table.source.warnings.append(
            Entry(f"{refusal.cause}: it exempts nothing", refusal.line or 0)
        )
        return ()


def _with_injection(role: Role, table: Table, policy: Policy) -> Role:
    """A fault here stops only this role, as any value of these keys has always loaded."""
    modes = {key_fields.mode_of(key.text, role, policy) for key in role.keys if "://" in key.text}
    for key in role.keys if role.key_mode == "inject" else ():
        if "://" not in key.text:
            table.warn("keys", key, "is a file that the role reads: only references are injected")
    if not ("inject" in modes or table.values.get("inject_hosts") or table.values.get("requests")):
        return role
    from .injection import read_injection

    try:
        return read_injection(table, role, policy)
    except Refusal as refusal:
        return role._replace(fault=refusal)
