"""The nearest policy may be one that a role of a policy above it wrote for itself."""

from ...base.errors import Refusal
from ...base.text import printable
from ..rules.context import rules_for
from ..rules.model import Policy


def refuse_if_planted(path: str, outer: Policy) -> None:
    for name in outer.roles:
        if rules_for(outer, name).judge("write", path).allowed:
            cause = f"the role `{name}` of {printable(outer.path)} can write this policy"
            raise Refusal(cause, "name the one that you mean with --policy", file=path)
