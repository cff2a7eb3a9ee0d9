"""Which paths a record covers: the repository, but for git's folder and what is generated."""

from collections.abc import Callable, Iterable
from functools import cached_property

from ..base.errors import Refusal
from ..policy.parse.load import load_policy
from ..policy.rules.context import rules_for
from ..policy.rules.marks import Mark, MarkKind
from ..policy.rules.paths import within
from ..policy.rules.patterns import ANY_DEPTH, Index, split
from ..policy.rules.verdict import Rules
from .store import Header

_SOURCE = (MarkKind.TRACKED, MarkKind.PRIVATE)


class RecordScope:
    """Paths are absolute. With no rules, as for an undo, nothing is generated."""

    def __init__(self, root: str, rules: Callable[[], Rules | None] = lambda: None):
        self.root = root
        self._get_rules = rules
        self._git = f"{root}/.git"

    @classmethod
    def of(cls, header: Header) -> "RecordScope":
        """For a run whose supervisor cannot be asked: by today's policy, if that still loads."""

        def rules() -> Rules | None:
            try:
                policy = load_policy(header.policy)._replace(root=header.root)
                return rules_for(policy, header.role, only=header.only, deny=header.deny)
            except Refusal:
                return None

        return cls(header.root) if header.undoes else cls(header.root, rules)

    @cached_property
    def rules(self) -> Rules | None:
        return self._get_rules()

    @cached_property
    def _generated(self) -> Index[Mark] | None:
        if not (self.rules and self.rules.policy.generated):
            return None
        return Index(e for e in self.rules.marks if e[1].kind in (MarkKind.GENERATED, *_SOURCE))

    def ignores(self, path: str) -> bool:
        return not within(path, self.root) or within(path, self._git)

    def is_generated(self, path: str) -> bool:
        if not (self.rules and self._generated):
            return False
        return self.rules.judge("write", path).reason == "generated"

    def generated_folder(self, folder: str) -> str | None:
        """If all that could be in the folder is generated: the widest such, from the root."""
        if not (index := self._generated):
            return None
        names, depth = split(folder), len(split(self.root))
        along = index.along(names)
        patterns = [p for p, m in along if m.kind == MarkKind.GENERATED and p.rest[-1] == ANY_DEPTH]
        patterns = [pattern for pattern in patterns if pattern.covers(names)]
        if not patterns or any(m.kind in _SOURCE for _, m in index.meeting(names)):
            return None
        tops = (names[:size] for size in range(depth, len(names) + 1))
        top = next(top for top in tops if any(pattern.covers(top) for pattern in patterns))
        return "/".join(top[depth:]) or "."

    def records(self, path: str) -> bool:
        return not (self.ignores(path) or self.is_generated(path))

    def records_in(self, folder: str) -> bool:
        return not self.ignores(folder) and self.generated_folder(folder) is None

    def rules_that_allow(self, paths: Iterable[str]) -> tuple[str, ...]:
        """Here the paths are from the root."""
        if not (rules := self.rules):
            return ()
        verdicts = {rules.judge("write", f"{self.root}/{path}") for path in paths}
        return tuple(
            sorted({verdict.rule for verdict in verdicts if verdict.allowed and verdict.rule})
        )

    def may_write(self, path: str) -> bool:
        return self.rules is not None and self.rules.judge("write", path).allowed
