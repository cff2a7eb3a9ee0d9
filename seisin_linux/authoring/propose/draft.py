"""A proposed policy, and its text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...base.text import printable
from ...policy.parse.fields import is_name
from ...policy.parse.roles import MAX_NAME

_WIDTH = 100


class DraftRole(NamedTuple):
    name: str
    comment: str
    writes: tuple[str, ...] = ()
    never_writes: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()


class Draft(NamedTuple):
    source: str
    roles: tuple[DraftRole, ...]
    notes: tuple[str, ...] = ()
    key_dirs: tuple[str, ...] = ()


def role_name(wish: str, taken: Iterable[str]) -> str:
    """A legal name near `wish` that differs from those taken by more than case."""
    legal = "".join(c if is_name(c, "_-") else "-" for c in wish).strip("-")
    name = base = legal[: MAX_NAME - 5] or "role"
    used = {other.lower() for other in taken}
    number = 1
    while name.lower() in used:
        number += 1
        name = f"{base}-{number}"
    return name


def is_spellable(name: str) -> bool:
    """Can a pattern name this file and no other?"""
    plain = name.isprintable() and name == name.strip() and not set(name) & set("*?\\")
    return plain and name != "~"


def render(draft: Draft) -> str:
    lines = [
        f"# Proposed by `seisin-linux init` from {draft.source}. Read it before you rely on it.",
        "# A role may write its `writes` and nothing else. `seisin-linux check` shows the map.",
    ]
    if draft.key_dirs:
        lines += ["", "[keys]", *_setting("dir", draft.key_dirs)]
    for role in draft.roles:
        lines += ["", f"# {printable(role.comment)}", f"[roles.{role.name}]"]
        lines += _setting("writes", role.writes)
        if role.never_writes:
            lines += _setting("never_writes", role.never_writes)
        if role.profiles:
            lines += _setting("profiles", role.profiles)
    return "\n".join(lines) + "\n"


def _setting(key: str, values: Sequence[str]) -> list[str]:
    strings = ['"{}"'.format(value.replace("\\", "\\\\").replace('"', '\\"')) for value in values]
    line = f"{key} = [{', '.join(strings)}]"
    return [line] if len(line) <= _WIDTH else [f"{key} = [", *(f"  {s}," for s in strings), "]"]
