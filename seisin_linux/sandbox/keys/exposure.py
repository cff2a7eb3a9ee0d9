"""What any role could have changed. The supervisor is unconfined, and must trust none of it."""

import os
from functools import cached_property

from ...base.errors import Refusal
from ...base.files import read_limited
from ...base.text import printable
from ...policy.rules.context import rules_for
from ...policy.rules.marks import Mark, MarkKind
from ...policy.rules.model import Policy
from ...policy.rules.paths import Resolver
from ...policy.rules.patterns import Index, split
from ...policy.rules.profiles import agent_profiles

_GRANTS = (
    MarkKind.WRITES,
    MarkKind.PRIVATE,
    MarkKind.SCRATCH,
    MarkKind.PROFILE,
    MarkKind.GENERATED,
    MarkKind.GIT_DATA,
)


class Exposure:
    def __init__(self, policy: Policy):
        self.rules = rules_for(policy, None)

    @cached_property
    def _marks(self) -> "Index[Mark]":
        """The grants of every role, with every profile and agent that it could run with."""
        policy = self.rules.policy
        choices = {tuple(e.text for e in r.profiles): r.name for r in policy.roles.values()}
        others = [rules_for(policy, name) for chosen, name in choices.items() if chosen]
        others += (rules_for(policy, None, agent=agent) for agent in agent_profiles())
        grants = (
            entry for rules in others for entry in rules.marks if entry[1].kind == MarkKind.PROFILE
        )
        return Index([*self.rules.marks, *grants])

    def absolute(self, text: str) -> str:
        context = self.rules.context
        return os.path.join(
            context.root, context.home + text[1:] if text.startswith("~/") else text
        )

    def is_writable(self, path: str) -> bool:
        return self._is_granted(path) and not self._is_shut(path)

    def real_path(self, path: str) -> str:
        """Follow the user's own symlinks, and refuse one that a role could have planted."""
        real, links = Resolver().follow(path)
        for link in links:
            # The link itself is protected once the policy leads through it, but it may be older.
            if self._is_granted(link) and not self._is_shut(os.path.dirname(link)):
                cause = f"{printable(link)} is a symlink in a place that a role can write"
                raise Refusal(cause, "name the file where it really is")
        return real

    def read(self, path: str, limit: int) -> bytes:
        real = self.real_path(path)
        try:
            fd = os.open(real, os.O_PATH)
        except OSError as error:
            fix = "check the path, which starts at the policy's folder"
            raise Refusal(f"cannot read it: {error.strerror}", fix, file=path) from None
        try:
            if os.readlink(f"/proc/self/fd/{fd}") != real:
                raise Refusal("it was moved while being opened", "try again")
            return read_limited(f"/proc/self/fd/{fd}", limit)
        except Refusal as refusal:
            raise Refusal(refusal.cause, refusal.fix, file=path) from None
        finally:
            os.close(fd)

    def _is_granted(self, path: str) -> bool:
        names = split(path)
        return any(
            mark.kind in _GRANTS and all(names[: len(hole)] != hole for hole in mark.holes)
            for _, mark in self._marks.covering(names)
        )

    def _is_shut(self, path: str) -> bool:
        return any(
            m.kind in (MarkKind.PROTECTED, MarkKind.KEY)
            for _, m in self._marks.covering(split(path))
        )
