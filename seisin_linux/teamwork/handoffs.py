"""Handoffs: one role asks the owner of a file to do the work."""

import os
import sqlite3
from typing import TYPE_CHECKING, Any, NamedTuple

from ..base.errors import Refusal
from ..base.text import printable
from ..journal.escape import escape
from ..journal.render import timestamp
from ..policy.rules.answers import MAX_PATH
from ..policy.rules.context import locate
from . import store

if TYPE_CHECKING:
    from ..policy.rules.verdict import Rules

STATUSES = ("open", "done", "declined")
MAX_WORDS = 4_000  # characters in a reason or a note
MAX_PATCH = 256 * 1024
MAX_OPEN = 50  # per sender
MAX_PER_HOUR = 30  # per sender
MAX_CHAIN = 4
MAX_DECLINES = 2  # per sender and path, in a day

_HOUR = 3_600_000
_ASK_A_PERSON = "stop, and tell the person you work for what is left to do"


class Handoff(NamedTuple):
    id: str
    role: str  # the sender
    target: str  # relative to the root inside the repository, else absolute
    owners: tuple[str, ...]  # the roles that it is addressed to
    status: str
    reason: str
    patch: str | None
    run: str | None
    at: int
    parent: str | None = None  # the handoff that the sender had been given
    taken_by: str | None = None  # the last run that was started on it
    closed_by: str | None = None  # a role; None when a person closed it
    closed_in: str | None = None  # a run
    closed_at: int | None = None
    note: str | None = None


_SELECT = f"SELECT {', '.join(Handoff._fields)} FROM handoffs"
_TO = "instr(' ' || owners || ' ', ' ' || ? || ' ')"


def send(
    rules: "Rules",
    state_dir: str,
    *,
    path: str,
    reason: str,
    patch: str | None = None,
    run: str | None = None,
) -> Handoff:
    """Hand `path` to its owners. Sending the same thing again gives the open handoff back."""
    _check_input(path, reason, patch)
    real = locate(path, rules.context.root)
    owners = _recipients(rules, real)
    role, target, id = rules.role.name, rules.display(real), "h-" + os.urandom(4).hex()
    new = Handoff(id, role, target, owners, "open", reason.strip(), patch or None, run, store.now())
    with store.transaction(state_dir) as db:
        for old in _fetch(db, "status = 'open' AND role = ?", role):
            if (old.target, old.reason, old.patch) == (new.target, new.reason, new.patch):
                return old
        _check_rate(db, new)
        chain = _chain(db, new)
        new = _without_loop(new, chain)._replace(parent=chain[0].id if chain else None)
        row = new._asdict() | {"owners": " ".join(new.owners)}
        row |= {name: store.pack(row[name]) for name in ("target", "reason", "patch")}
        db.execute(f"INSERT INTO handoffs VALUES (:{', :'.join(row)})", row)
    return new


def listing(
    state_dir: str,
    *,
    to_role: str | None = None,
    from_role: str | None = None,
    status: str | None = None,
    closed_since: int | None = None,
    open_since: int | None = None,
) -> list[Handoff]:
    """Oldest first. `open_since` takes those that were open at any moment since then."""
    tests = {_TO: to_role, "role = ?": from_role, "status = ?": status}
    times = {"closed_at >= ?": closed_since, "(status = 'open' OR closed_at >= ?)": open_since}
    used: dict[str, object] = {test: printable(v) for test, v in tests.items() if v is not None}
    used |= {test: time for test, time in times.items() if time is not None}
    query = f"{_SELECT} WHERE {' AND '.join(used) or 1} ORDER BY rowid"
    return [_record(row) for row in store.select(state_dir, query, tuple(used.values()))]


def get(state_dir: str, id: str) -> Handoff:
    for row in store.select(state_dir, f"{_SELECT} WHERE id = ?", (printable(id.strip()),)):
        return _record(row)
    raise Refusal(f"there is no handoff {printable(id[:40])}", "see `seisin-linux handoffs`")


def take(state_dir: str, id: str, role: str, run: str) -> Handoff:
    """Note that `run` starts on this handoff. It stays open until it is finished or declined."""
    id = get(state_dir, id).id
    with store.transaction(state_dir) as db:
        handoff = _open_for(db, id, role)
        db.execute("UPDATE handoffs SET taken_by = ? WHERE id = ?", (run, id))
    return handoff._replace(taken_by=run)


def finish(
    state_dir: str, id: str, role: str | None, note: str | None = None, *, run: str | None = None
) -> Handoff:
    """`role` is None for a person, who may close any handoff."""
    return _close(state_dir, id, role, run, "done", note)


def decline(
    state_dir: str, id: str, role: str | None, reason: str | None = None, *, run: str | None = None
) -> Handoff:
    return _close(state_dir, id, role, run, "declined", reason)


def as_json(handoff: Handoff) -> dict[str, Any]:
    """Bytes that are not UTF-8 take the journal's escape."""
    fields = {k: escape(v) if isinstance(v, str) else v for k, v in handoff._asdict().items()}
    closed_at = timestamp(handoff.closed_at) if handoff.closed_at else None
    times = {"at": timestamp(handoff.at), "closed_at": closed_at}
    return {"v": 1} | fields | times | {"owners": list(handoff.owners)}


def quoted(words: str) -> str:
    """One line between quotes that nothing inside can close."""
    return '"' + printable(words).replace('"', '\\"') + '"'


def _record(row: list[Any]) -> Handoff:
    return Handoff(*row)._replace(owners=tuple(row[3].split()))


def _fetch(db: sqlite3.Connection, where: str, *values: object) -> list[Handoff]:
    rows = db.execute(f"{_SELECT} WHERE {where} ORDER BY rowid", values)
    return [_record(store.unpack(row)) for row in rows]


def _check_size(what: str, text: str | None, limit: int) -> None:
    if text and len(text) > limit:
        raise Refusal(f"the {what} is longer than the limit of {limit:,} characters", "shorten it")


def _check_input(path: str, reason: str, patch: str | None) -> None:
    if not path or "\0" in path:
        raise Refusal("that is not a path", "name the file that needs the change")
    if not reason.strip():
        raise Refusal("the reason is empty", "say what is wrong, and what the owner should change")
    _check_size("path", path, MAX_PATH)
    _check_size("reason", reason, MAX_WORDS)
    _check_size("patch", patch, MAX_PATCH)


def _recipients(rules: "Rules", path: str) -> tuple[str, ...]:
    verdict, name = rules.judge("write", path), printable(rules.display(path))
    if verdict.allowed:
        raise Refusal(f"{rules.role.name} may write {name}", "make the change yourself")
    if verdict.reason in ("protected", "key", "git", "unwrapped"):
        raise Refusal(f"{name} is protected: only a person changes it", _ASK_A_PERSON)
    owners = [owner for owner in verdict.owners if owner != rules.role.name]
    if verdict.reason == "hidden":  # from its owners too, unless their `keys` name it
        reading = rules.judge("read", path)
        owners = [owner for owner in owners if reading.reason == "key" and owner in reading.owners]
        if not owners:
            raise Refusal(f"{name} is hidden: no role can change it", _ASK_A_PERSON)
    if not owners:
        fix = "ask a person for access: denials are listed by `seisin-linux requests`"
        raise Refusal(f"no other role owns {name}", fix)
    willing = tuple(owner for owner in owners if rules.policy.roles[owner].handoff)
    if not willing:
        cause = f"{name} belongs to {', '.join(owners)}, with `handoff = false` in the policy"
        raise Refusal(cause, _ASK_A_PERSON)
    return willing


def _check_rate(db: sqlite3.Connection, new: Handoff) -> None:
    def count(where: str, *values: object) -> int:
        query = f"SELECT count(*) FROM handoffs WHERE role = ? AND {where}"
        return int(db.execute(query, (new.role, *values)).fetchone()[0])

    if count("status = 'open'") >= MAX_OPEN:
        cause = f"{new.role} has {MAX_OPEN} open handoffs, which is the limit"
        raise Refusal(cause, "wait until the owners close some")
    if count("at > ?", new.at - _HOUR) >= MAX_PER_HOUR:
        cause = f"{new.role} sent {MAX_PER_HOUR} handoffs in an hour, which is the limit"
        raise Refusal(cause, "put related changes in one handoff, or wait")
    declined = "status = 'declined' AND target = ? AND closed_at > ?"
    if count(declined, store.pack(new.target), new.at - 24 * _HOUR) >= MAX_DECLINES:
        cause = f"this is a loop: handoffs of {printable(new.target)} were declined twice today"
        raise Refusal(cause, _ASK_A_PERSON)


def _chain(db: sqlite3.Connection, new: Handoff) -> list[Handoff]:
    """The handoff that the sender's run was started on or has closed, then the one that led to
    that, and so on. One that merely waits for the sender's role has caused nothing."""
    given = _fetch(db, "taken_by = ?", new.run) or _fetch(db, "closed_in = ?", new.run)
    chain = given[-1:]
    while chain and chain[-1].parent and len(chain) < MAX_CHAIN:
        chain.append(_fetch(db, "id = ?", chain[-1].parent)[0])
    return chain


def _without_loop(new: Handoff, chain: list[Handoff]) -> Handoff:
    owners = new.owners
    if chain and new.run and chain[0].taken_by == new.run:
        # This run exists for that handoff, so what it sends back is the same work.
        owners = tuple(owner for owner in owners if all(owner != link.role for link in chain))
    again = any((link.role, link.target) == (new.role, new.target) for link in chain)
    if owners and not again and len(chain) < MAX_CHAIN:
        return new._replace(owners=owners)
    route = " > ".join([*(link.role for link in reversed(chain)), new.role, new.owners[0]])
    fix = f"finish or decline {chain[0].id}, saying why; then {_ASK_A_PERSON}"
    raise Refusal(f"this work is going round in a loop: {route}", fix)


def _open_for(db: sqlite3.Connection, id: str, role: str | None) -> Handoff:
    (handoff,) = _fetch(db, "id = ?", id)
    if role is not None and role not in handoff.owners:
        owners = " or ".join(handoff.owners)
        raise Refusal(f"handoff {id} is for {owners}, not {role}", f"leave it to {owners}")
    if handoff.status != "open":
        raise Refusal(f"handoff {id} is already {handoff.status}", "see `seisin-linux handoffs`")
    return handoff


def _close(
    state_dir: str, id: str, role: str | None, run: str | None, status: str, note: str | None
) -> Handoff:
    _check_size("note", note, MAX_WORDS)
    id = get(state_dir, id).id
    with store.transaction(state_dir) as db:
        _open_for(db, id, role)
        db.execute(
            "UPDATE handoffs SET status = ?, closed_by = ?, closed_in = ?, closed_at = ?, note = ?"
            " WHERE id = ?",
            (status, role, run, store.now(), store.pack(note or None), id),
        )
        return _fetch(db, "id = ?", id)[0]
