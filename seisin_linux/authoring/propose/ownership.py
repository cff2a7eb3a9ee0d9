"""Who would own a path under a proposal. The policy's own loader and rules answer."""

from ...base.errors import Refusal
from ...policy.parse.load import FILE_NAME, parse_policy
from ...policy.rules.context import rules_for
from ...policy.rules.patterns import Segments
from .proposal import Proposal
from .render import render


class Ownership:
    def __init__(self, proposal: Proposal, root: str):
        try:
            policy = parse_policy(render(proposal), f"{root}/{FILE_NAME}")
        except Refusal as refusal:
            cause = f"a policy made from {proposal.source} would be refused: {refusal.cause}"
            fix = f"choose another source with --from, or write {FILE_NAME} by hand"
            raise Refusal(cause, fix) from None
        self._root = policy.root.rstrip("/")
        self._rules = rules_for(policy, None)

    def of(self, path: Segments) -> tuple[str, ...]:
        return self._rules.judge("write", "/".join((self._root, *path))).owners
