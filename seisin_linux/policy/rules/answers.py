"""The two questions that people ask of a policy: may this role do that, and whose is this?"""

import os
from typing import NamedTuple

from ...base.errors import Refusal
from ...base.text import quoted
from .context import locate
from .verdict import Verdict

MAX_PATH = 4096

_ALLOWED = {
    "territory": "it is in its territory",
    "git": "it is git's data, and the role may commit",
    "scratch": "it is scratch",
    "profile": "a profile grants it",
    "device": "a profile grants this device",
    "readable": "nothing hides it",
    "key": "it is one of its keys",
    "listed": "the policy admits it",
    "own_server": "the run itself listens there",
}
_DENIED = {
    "unowned": "no role owns it",
    "protected": "it is protected",
    "never_writes": "it is in the role's never_writes",
    "key": "it is a key that the role does not hold",
    "git": "it is git's data, and the role lacks `commit = true`",
    "unwrapped": "it is git's data, which the role changes only through the `git` on its PATH",
    "hidden": "it is hidden from the role",
    "narrowed": "--only, --deny or --read-only took it from this run",
    "unlisted": "the policy does not list it for the role",
    "request": "no rule in the role's requests admits it",
    "ambiguous": "the server could take it for another request",
    "address": "that address is shut",
    "outside": "it is outside the repository",
}


class Holding(NamedTuple):
    path: str  # relative to the root inside the repository, else absolute
    owners: tuple[str, ...]
    protected: bool
    hidden: bool = False


def real_path(text: str, cwd: str | None = None) -> str:
    """Where a typed path really is. It starts at `cwd`, or with None at the current folder."""
    refusal = Refusal(f"{quoted(text)} is not a path", f"give 1 to {MAX_PATH:,} characters")
    if not text or "\0" in text or max(len(text), len(cwd or "")) > MAX_PATH:
        raise refusal
    try:
        return locate(os.path.expanduser(text) if text.startswith("~/") else text, cwd)
    except (ValueError, RecursionError):
        raise refusal from None
    except OSError:
        raise Refusal("the current folder no longer exists", "change to one that does") from None


def holding(shown: str, on_writing: Verdict) -> Holding:
    reason = on_writing.reason
    return Holding(shown, on_writing.owners, reason == "protected", reason == "hidden")


def because(verdict: Verdict) -> str:
    owners = " and ".join(verdict.owners)
    if verdict.allowed:
        return _ALLOWED.get(verdict.reason, verdict.reason)
    if verdict.reason == "owned":
        return f"it belongs to {owners}"
    if verdict.reason == "private":
        return f"it is private to {owners or 'another role'}"
    text = _DENIED.get(verdict.reason, verdict.reason)
    named = verdict.reason in ("never_writes", "key") and owners
    return f"{text}; it belongs to {owners}" if named else text
