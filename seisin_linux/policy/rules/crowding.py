"""Planning a role holds its patterns against their neighbours. This bounds that work."""

from ...base.errors import Refusal
from .patterns import Index
from .verdict import Rules

MAX_PAIRS = 500_000


def refuse_if_crowded(rules: Rules) -> None:
    role, root = rules.role, rules.context.root
    compared = [*(p for p in (*role.writes, *role.private) if p.is_tree), *role.never_writes]
    compared += (exception.pattern for exception in role.exceptions)
    if len(compared) * len(rules.marks) <= MAX_PAIRS:
        return
    index = Index((pattern, None) for pattern, mark in rules.marks if mark.role)
    pairs = 0
    for pattern in compared:
        pairs += len(index.meeting(pattern.anchored(root).prefix)) - 1
        if pairs > MAX_PAIRS:
            raise Refusal(
                f"{role.name}'s patterns meet others more than the limit of {MAX_PAIRS:,} times",
                "remove repeats, and start wildcards in the folder they are for, as in src/**/*.md",
                file=rules.policy.path,
                line=pattern.line,
            )
