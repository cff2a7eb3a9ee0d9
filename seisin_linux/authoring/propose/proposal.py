"""A proposed policy as a value. Each entry carries the comment that will stand beside it."""

from collections.abc import Iterable
from typing import NamedTuple

from ...policy.parse.fields import is_name
from ...policy.parse.roles import MAX_NAME


class Item(NamedTuple):
    """One value of a list, and why it is there."""

    text: str
    why: str


class Claim(NamedTuple):
    """One entry of a role's `writes`."""

    pattern: str
    why: str
    excepted: bool = False  # takes from the claims before it that have the same section
    section: str = ""


class ProposedRole(NamedTuple):
    name: str
    comment: str
    claims: tuple[Claim, ...] = ()
    guesses: tuple[Item, ...] = ()  # patterns too doubtful to be rules; written as comments
    profiles: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    advice: tuple[Item, ...] = ()
    env: tuple[Item, ...] = ()
    local_ports: tuple[Item, ...] = ()

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(claim.pattern for claim in self.claims if not claim.excepted)

    @property
    def exceptions(self) -> tuple[str, ...]:
        return tuple(claim.pattern for claim in self.claims if claim.excepted)


class Coverage(NamedTuple):
    owned: int
    files: int
    tracked: bool  # False where git tracks nothing, and all files were counted

    def __str__(self) -> str:
        files = "tracked files" if self.tracked else "files"
        share = 100 * self.owned // self.files if self.files else 100
        return f"{share}% of the {files} have an owner ({self.owned:,} of {self.files:,})"


class Proposal(NamedTuple):
    source: str  # in words, as in "proposed from the code folders"
    roles: tuple[ProposedRole, ...]
    notes: tuple[str, ...] = ()
    key_dirs: tuple[str, ...] = ()
    hosts: tuple[Item, ...] = ()
    generated: tuple[Item, ...] = ()
    coverage: Coverage | None = None
    hide: tuple[Item, ...] = ()

    @property
    def first_role(self) -> str:
        """The role to try first: one that has a territory, if any has."""
        return next((role for role in self.roles if role.claims), self.roles[0]).name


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
