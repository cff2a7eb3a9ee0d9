"""The nearest policy may be one that a role of a policy above it wrote for itself."""

from .errors import Refusal
from .model import Policy
from .site import rules_for
from .text import printable


def refuse_if_planted(path: str, outer: Policy) -> None:
    for name in outer.roles:
        if rules_for(outer, name).judge("write", path).allowed:
            cause = f"the role `{name}` of {printable(outer.path)} can write this policy"
            raise Refusal(cause, "name the one that you mean with --policy", file=path)
