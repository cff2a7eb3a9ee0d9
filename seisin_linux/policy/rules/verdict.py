"""The verdict: may this role read or write this path, why, and whose is it?

All here is pure. Paths are absolute and real; `context` has gathered every fact beforehand.
"""

import re
from collections.abc import Container, Iterable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ...base.terms import Action, Reason
from .git.git_layout import Checkout
from .hiding import stops_at_package
from .marks import Mark, Marked, MarkKind
from .memo import ByFolder
from .model import Entry, Policy, Role
from .patterns import ANY_DEPTH, Index, Pattern, Segments, is_wild, join, split, tree
from .profiles import Profile, baseline
from .protected_names import ProtectedNames

# How the temporary names of sed and perl begin. They save only a file that they hold open.
IN_PLACE = ("sed", "XX")

_SHUT = (
    MarkKind.PROTECTED,
    MarkKind.KEY,
    MarkKind.SEALED,
    MarkKind.HIDDEN,
    MarkKind.SECRET,
    MarkKind.GIT_FOLDER,
    MarkKind.DENY,
)
_GRANTS: dict[MarkKind, Reason] = {
    MarkKind.PROFILE: "profile",
    MarkKind.SCRATCH: "scratch",
    MarkKind.DEVICE: "device",
}
_OPENINGS = (*_GRANTS, MarkKind.GENERATED, MarkKind.OWN_SPACE, MarkKind.GIT_DATA)

_NEVER_GENERATED = (MarkKind.TRACKED, MarkKind.GIT_FOLDER, MarkKind.PRIVATE)


class Verdict(NamedTuple):
    allowed: bool
    reason: Reason
    owners: tuple[str, ...] = ()
    line: int | None = None
    rule: str | None = None
    advice: tuple[str, ...] = ()


class Context(NamedTuple):
    root: str
    home: str
    state_dir: str
    marks: tuple[Marked, ...] = ()
    protected_names: ProtectedNames = ProtectedNames()
    harmless: tuple[Pattern, ...] = ()
    logins: tuple[Pattern, ...] = ()  # never harmless: a denial there logs the user out
    folders: tuple[str, ...] = ()  # that profiles want made before launch
    hosts: tuple[str, ...] = ()  # that profiles bring
    ports: frozenset[int] = frozenset()  # loopback ports that the role may reach
    sockets: tuple[str, ...] = ()  # real paths, and `@name`s
    toolchain: tuple[str, ...] = ()
    role_home: str | None = None  # the role's own folder, if it is HOME or a profile uses it
    own_home: str | None = None
    unfilled: tuple[Entry, ...] = ()  # each `$NAME` that no --var gave
    checkouts: tuple[Checkout, ...] = ()  # the repository, and its submodules


class Rules:
    """A policy as it applies to one role in one place."""

    def __init__(
        self, policy: Policy, role: Role, context: Context, profiles: tuple[Profile, ...] = ()
    ):
        self.policy = policy
        self.role = role
        self.context = context
        self.profiles = profiles
        listed = policy.hosts if role.network is None else role.network
        self.hosts = (*(entry.text for entry in listed), *context.hosts)
        self.marks = (*context.marks, *_role_marks(policy, context.root))
        self._index = Index(self.marks)
        self._root = split(context.root)
        self._inside = context.root.rstrip("/") + "/"
        self._narrowed = any(mark.kind == MarkKind.ONLY for _, mark in context.marks)
        self._advice = Index(
            (advice.pattern.anchored(context.root), advice.sentence)
            for each in policy.roles.values()
            for advice in each.advice
        )
        # The root and HOME are told apart, too: they decide `outside`, and a grant's holes.
        places = Index((tree(path), None) for path in (context.root, context.home))
        indexes: list[Index[Any]] = [self._index, self._advice, places]
        self._reads = ByFolder(partial(self._judge, "read"), indexes)
        self.protected_names = context.protected_names
        self._writes = ByFolder(
            partial(self._judge, "write"), indexes, self.protected_names.segments
        )
        harmless, logins = (
            Index((p, None) for p in ps) for ps in (context.harmless, context.logins)
        )
        self.is_harmless = ByFolder(
            lambda path: bool(harmless.covering(split(path))) and not logins.covering(split(path)),
            [harmless, logins],
        )
        self.may_write_in = lru_cache(maxsize=1024)(self._may_write_in)
        self._temporary: list[re.Pattern[str]] | None = None
        self._hiding = [p for p, mark in context.marks if mark.kind == MarkKind.SECRET_NAME]
        self.hiding_words = tuple({pattern.longest_word() for pattern in self._hiding})

    def judge(self, action: Action, path: str) -> Verdict:
        return self._reads(path) if action == "read" else self._writes(path)

    def _judge(self, action: Action, path: str) -> Verdict:
        names = split(path)
        found = self._index.covering(names)
        verdict = self._read(found, names) if action == "read" else self._write(found, names)
        if not verdict.allowed and (advice := self._advice.covering(names)):
            return verdict._replace(advice=tuple(dict.fromkeys(text for _, text in advice)))
        return verdict

    def judge_tracked(self, path: str) -> Verdict:
        """The verdict on writing the path if git tracked it, and so if it were not generated."""
        names = split(path)
        found = self._index.covering(names)
        return self._write([e for e in found if e[1].kind != MarkKind.GENERATED], names)

    @property
    def is_read_only(self) -> bool:
        """All of the repository was taken from this run."""
        return any(m.kind == MarkKind.DENY and p.text == "**" for p, m in self.context.marks)

    def owners(self, path: str) -> tuple[str, ...]:
        return tuple(_owners(self._index.covering(split(path))))

    def hidden_by(self, path: str) -> Pattern | None:
        """The pattern of `runtime.hide` that keeps the path from this role."""
        names = split(path)
        return self._sorted(self._index.covering(names), names).get(MarkKind.SECRET)

    def may_hide(self, path: str) -> bool:
        """Must the verdict be asked about this path, even where Landlock allows all?"""
        return any(word in path for word in self.hiding_words) and bool(self.hidden_by(path))

    def may_hide_in(self, folder: str) -> bool:
        """Could a wildcard of `runtime.hide` match something in this folder?"""
        names, packages = split(folder), self.protected_names.packages
        return any(
            pattern.reaches_below(names) and not stops_at_package(pattern, (*names, ""), packages)
            for pattern in self._hiding
        )

    def display(self, path: str) -> str:
        if path.startswith(self._inside):
            return path[len(self._inside) :]
        return "." if path == self.context.root else path

    def writes_all_of(self, folder: str) -> bool:
        """May the role write the folder, and everything that could ever be in it?

        Names that are protected or hidden at any depth are left aside: ask `protected_names` and
        `may_hide` too."""
        names = split(folder)
        if not self._write(self._index.covering(names), names).allowed:
            return False  # `a/*` can take the folder itself, and nothing in it
        along = self._index.along(names)
        whole = [e for e in along if e[0].rest[-1] == ANY_DEPTH and e[0].covers(names)]
        verdict = self._write(whole, names)
        if any(mark.kind == MarkKind.OWN_SPACE for _, mark in whole):
            return True
        if not verdict.allowed or any(mark.kind == MarkKind.GIT_FOLDER for _, mark in whole):
            return False
        holes = (hole for _, mark in whole for hole in mark.holes)
        owned = verdict.reason in ("territory", "generated")
        if not owned and any(hole[: len(names)] == names for hole in holes):
            return False
        if verdict.reason == "generated" and self._narrowed and self.role.private:
            return False  # its own private folder may lie inside, and --only applies there
        return self.exception_in(folder, owned, generated=verdict.reason == "generated") is None

    def _may_write_in(self, folder: str) -> bool:
        """False if no grant to this role reaches anything that could ever be in the folder."""
        names = split(folder)
        return any(
            (mark.kind in _OPENINGS or mark.role == self.role.name) and pattern.reaches_below(names)
            for entries in (self._index.along(names), self._index.beneath(names))
            for pattern, mark in entries
        )

    def exception_in(self, folder: str, owned: bool, *, generated: bool = False) -> Pattern | None:
        """A rule that takes something in the folder away. Others' claims do, unless `owned`."""
        names = split(folder)
        wild = (e for e in self._index.along(names) if not e[0].is_tree)
        for entries in (wild, self._index.beneath(names)):
            for pattern, mark in entries:
                open_to_it = mark.role == self.role.name and not self._narrowed
                claimed = not owned and mark.kind == MarkKind.WRITES and not open_to_it
                if mark.kind == MarkKind.EXCEPT:  # it takes from nothing but its role's territory
                    claimed = owned and not generated and mark.role == self.role.name
                shut = claimed or self._shuts(mark) or self._is_foreign_source(pattern, mark)
                if shut and pattern.reaches_below(names):
                    return pattern
        return None

    def may_link_at(self, path: str) -> bool:
        """A symlink must not lead git, a guarded name or a later run's grant somewhere else."""
        names = split(path)
        if self.protected_names.is_on_the_way(names):
            return False
        for pattern, mark in self._index.along(names):
            here = pattern.prefix == names
            if mark.kind == MarkKind.GIT_FOLDER or (
                here and (mark.kind in _GRANTS or self._shuts(mark))
            ):
                return False
            if (
                mark.kind == MarkKind.PROTECTED
                and not pattern.is_tree
                and pattern.reaches_below(names)
            ):
                return False
        return not any(
            mark.kind in _GRANTS or self._shuts(mark) or self._is_foreign_source(pattern, mark)
            for pattern, mark in self._index.beneath(names)
        )

    def leads_to_grant(self, folder: str) -> bool:
        """Is this a folder that must exist before the role can write what it was granted?"""
        if self.judge("write", folder).reason not in ("unowned", "owned", "outside"):
            return False
        names = split(folder)
        along = self._index.along(names)
        if any(m.kind == MarkKind.GENERATED and _names_on_the_way(p, names) for p, m in along):
            return True
        here = (e for e in along if e[0].prefix == names)
        return any(
            mark.kind in (MarkKind.PROFILE, MarkKind.SCRATCH, MarkKind.GENERATED)
            or (mark.kind in (MarkKind.WRITES, MarkKind.PRIVATE) and mark.role == self.role.name)
            for entries in (here, self._index.beneath(names))
            for _, mark in entries
        )

    def named_in(self, folder: str) -> Iterable[str]:
        """Entries of the folder that some pattern names, with one example for each wildcard."""
        names, globs = self._index.distinctions(split(folder))
        examples = (re.sub(r"[*?]", "x", glob) for glob in sorted(globs))
        return (f"{folder.rstrip('/')}/{name}" for name in (*names, *examples))

    def stands_for(self, path: str) -> str | None:
        """For a temporary name, the file being saved, or "" if the name does not tell."""
        if self._temporary is None:
            ours = "|".join(baseline().temporary)  # one match is quicker than many
            theirs = (t for p in self.profiles if p is not baseline() for t in p.temporary)
            self._temporary = [re.compile(text, re.S) for text in (ours, *theirs)]
        folder, _, name = path.rpartition("/")
        for expression in self._temporary:
            if found := expression.fullmatch(name):
                real = next(filter(None, found.groups()), None)
                return f"{folder}/{real}" if real and real not in (".", "..") else ""
        return None

    def _shuts(self, mark: Mark) -> bool:
        if mark.role == self.role.name:
            return mark.kind in _SHUT or mark.kind == MarkKind.NEVER
        return mark.kind in _SHUT or mark.kind == MarkKind.PRIVATE

    def _is_foreign_source(self, pattern: Pattern, mark: Mark) -> bool:
        """A tracked file among the generated paths, which this role may not write."""
        return mark.kind == MarkKind.TRACKED and not self._writes(join(pattern.prefix)).allowed

    def _sorted(self, found: list[Marked], names: Segments) -> dict[MarkKind, Pattern]:
        """The deepest pattern of each kind that bears on this role."""
        kinds: dict[MarkKind, Pattern] = {}
        me = self.role.name
        for pattern, mark in found:
            if mark.role and mark.role != me:
                if mark.kind == MarkKind.PRIVATE:
                    kinds[MarkKind.FOREIGN_PRIVATE] = pattern
            elif mark.kind == MarkKind.SECRET_NAME:
                if not stops_at_package(pattern, names, self.protected_names.packages):
                    kinds[MarkKind.SECRET] = pattern
            elif not mark.holes or all(names[: len(hole)] != hole for hole in mark.holes):
                kinds[mark.kind] = pattern
        if MarkKind.OWN_KEY in kinds or MarkKind.OWN_SPACE in kinds:
            kinds.pop(MarkKind.SECRET, None)
        # Two roles may share one private folder; a deeper one is its owner's alone.
        if MarkKind.FOREIGN_PRIVATE in kinds and _deeper(
            kinds, (MarkKind.PRIVATE,), MarkKind.FOREIGN_PRIVATE
        ):
            del kinds[MarkKind.FOREIGN_PRIVATE]
        if MarkKind.HIDDEN in kinds and _deeper(
            kinds, (MarkKind.PROFILE, MarkKind.SCRATCH), MarkKind.HIDDEN
        ):
            del kinds[MarkKind.HIDDEN]
        return kinds

    def _write(self, found: list[Marked], names: Segments) -> Verdict:
        kinds = self._sorted(found, names)
        if name := self.protected_names.covering(names):
            kinds.setdefault(MarkKind.PROTECTED, tree(join(names), name))
        owners = _owners(found)
        allowed, reason, pattern = self._write_reason(kinds, owners, names)
        if pattern is None:
            return Verdict(allowed, reason, tuple(owners))
        return Verdict(allowed, reason, tuple(owners), pattern.line or None, pattern.text)

    def _write_reason(
        self, kinds: dict[MarkKind, Pattern], owners: dict[str, Pattern], names: Segments
    ) -> tuple[bool, Reason, Pattern | None]:
        if MarkKind.OWN_SPACE in kinds:
            return True, "scratch", kinds[MarkKind.OWN_SPACE]
        if MarkKind.GIT_FOLDER in kinds and MarkKind.GIT_DATA not in kinds:
            return False, "protected", kinds[MarkKind.GIT_FOLDER]
        for kind, reason in _DENIALS:
            if kind in kinds:
                return False, reason, kinds[kind]
        if MarkKind.GIT_DATA in kinds and self.role.commit == "own":  # even if it owns `**`
            return False, "unwrapped", None
        if _is_generated(kinds):
            return True, "generated", kinds[MarkKind.GENERATED]
        if self.role.name in owners:
            if not self._narrowed or MarkKind.ONLY in kinds:
                return True, "territory", owners[self.role.name]
            if not (MarkKind.GIT_DATA in kinds and self.role.commit):
                return False, "narrowed", None
        if MarkKind.GIT_DATA in kinds:
            return self.role.commit is True, "git", None
        if owners:
            return False, "owned", next(iter(owners.values()))
        for kind, reason in _GRANTS.items():
            if kind in kinds:
                return True, reason, kinds[kind]
        return False, "unowned" if names[: len(self._root)] == self._root else "outside", None

    def _read(self, found: list[Marked], names: Segments) -> Verdict:
        kinds = self._sorted(found, names)
        owners = tuple(_owners(found))

        def because(allowed: bool, reason: Reason, kind: MarkKind) -> Verdict:
            return Verdict(allowed, reason, owners, kinds[kind].line or None, kinds[kind].text)

        if MarkKind.OWN_RUN in kinds or MarkKind.OWN_SPACE in kinds:
            return Verdict(True, "readable", owners)
        if MarkKind.SEALED in kinds:
            return because(False, "hidden", MarkKind.SEALED)
        if MarkKind.OWN_KEY in kinds:
            return because(True, "key", MarkKind.OWN_KEY)
        holders = [m.role for _, m in found if m.kind in (MarkKind.OWN_KEY, MarkKind.KEY_SOURCE)]
        if MarkKind.KEY in kinds or (MarkKind.SECRET in kinds and holders):
            owners = tuple(dict.fromkeys(holders))
            return because(False, "key", MarkKind.KEY if MarkKind.KEY in kinds else MarkKind.SECRET)
        if MarkKind.SECRET in kinds:
            return because(False, "hidden", MarkKind.SECRET)
        if MarkKind.FOREIGN_PRIVATE in kinds:
            return because(False, "private", MarkKind.FOREIGN_PRIVATE)
        if MarkKind.HIDDEN in kinds and not _deeper(kinds, (MarkKind.READABLE,), MarkKind.HIDDEN):
            return because(False, "hidden", MarkKind.HIDDEN)
        if self.policy.read == "all" or any(
            kind in kinds
            for kind in (
                MarkKind.READABLE,
                MarkKind.WRITES,
                MarkKind.PRIVATE,
                MarkKind.GIT_FOLDER,
                *_GRANTS,
            )
        ):
            return Verdict(True, "readable", owners)
        return Verdict(False, "outside", owners)


_DENIALS: tuple[tuple[MarkKind, Reason], ...] = (
    (MarkKind.KEY, "protected"),
    (MarkKind.PROTECTED, "protected"),
    (MarkKind.SEALED, "protected"),
    (MarkKind.HIDDEN, "hidden"),
    (MarkKind.SECRET, "hidden"),
    (MarkKind.FOREIGN_PRIVATE, "private"),
    (MarkKind.NEVER, "never_writes"),
    (MarkKind.DENY, "narrowed"),
)


def _deeper(kinds: dict[MarkKind, Pattern], candidates: Iterable[MarkKind], than: MarkKind) -> bool:
    depth = len(kinds[than].prefix)
    return any(kind in kinds and len(kinds[kind].prefix) >= depth for kind in candidates)


def _is_generated(kinds: Container[MarkKind]) -> bool:
    """A branch named `dist` is git's data, and a private folder is its role's throughout."""
    return MarkKind.GENERATED in kinds and not any(kind in kinds for kind in _NEVER_GENERATED)


def _names_on_the_way(pattern: Pattern, folder: Segments) -> bool:
    """Is it a folder that the pattern spells out after a wildcard, as `.yarn` in `**/.yarn/x`?"""
    return any(
        pattern._replace(rest=pattern.rest[: at + 1]).covers(folder)
        for at, name in enumerate(pattern.rest[:-1])
        if not is_wild(name)
    )


def _owners(found: list[Marked]) -> dict[str, Pattern]:
    if _is_generated({mark.kind for _, mark in found}):
        return {}
    claims = [e for e in found if e[1].kind == MarkKind.WRITES or e[1].kind == MarkKind.PRIVATE]
    if not claims:
        return {}
    if len(claims) > 1:
        claims.sort(key=lambda entry: entry[1].order)
    excluded = [mark.role for _, mark in found if mark.kind == MarkKind.NEVER]
    exceptions = [mark for _, mark in found if mark.kind == MarkKind.EXCEPT]
    return {
        mark.role: pattern
        for pattern, mark in claims
        if mark.role not in excluded
        and not any(e.role == mark.role and mark.place in e.takes_from for e in exceptions)
    }


def _role_marks(policy: Policy, root: str) -> Iterable[Marked]:
    for order, role in enumerate(policy.roles.values()):
        mark = partial(Mark, role=role.name, order=order)
        marked = [(p, mark(MarkKind.WRITES, place=at)) for at, p in enumerate(role.writes)]
        marked += ((p, mark(MarkKind.EXCEPT, takes_from=above)) for p, above in role.exceptions)
        marked += ((pattern, mark(MarkKind.NEVER)) for pattern in role.never_writes)
        marked += ((pattern, mark(MarkKind.PRIVATE)) for pattern in role.private)
        for pattern, meaning in marked:
            base = policy.root if pattern.prefix[:1] == ("..",) else root
            for each in pattern.anchored(base).with_side_files():
                yield each, meaning
