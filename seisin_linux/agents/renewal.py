"""Saving a renewed login on behalf of an agent that may not write its login file.

An entry in opencode's `auth.json` can name a server to take settings from, and one in pi's a
command to run, so a run cannot write them. But a renewal spends the old token, so it must be
saved. A plugin hands the new tokens to the supervisor, which changes only those.
"""

import fcntl
import json

from . import settings
from .adapter import Json, text_at

_RENEWED = {"access": (str,), "refresh": (str,), "expires": (int, float)}


def expires(path: str) -> bool:
    """Is there a login that the agent may renew? Copilot's never expires, and has a 0 there."""
    try:
        with open(path, "rb") as file:
            entries = json.loads(file.read(settings.MAX_BYTES)).values()
    except (OSError, ValueError, AttributeError, RecursionError):
        return False  # the agent finds no login there either
    return any(text_at(entry, "type") == "oauth" and entry.get("expires") for entry in entries)


def tokens_in(message: Json) -> Json:
    """All that a run may change of a login, or nothing if the message is not a renewal."""
    entry = message.get("entry")
    if not isinstance(entry, dict) or entry.get("type") != "oauth":
        return {}
    is_whole = all(type(entry.get(name)) in kinds for name, kinds in _RENEWED.items())
    return {name: entry[name] for name in _RENEWED} if is_whole else {}


def save(message: Json, path: str) -> bool:
    """False unless the message holds new tokens for an OAuth login that the file already has."""
    provider, tokens = text_at(message, "provider"), tokens_in(message)
    if not tokens:
        return False
    # In place, as the agents do: a role might reach a temporary file beside it.
    with open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # against other runs
        old = file.read(settings.MAX_BYTES)
        logins = json.loads(old)
        if text_at(logins, provider, "type") != "oauth":
            return False
        logins[provider] |= tokens
        new = json.dumps(logins, indent=2, allow_nan=False).encode()
        if len(new) > settings.MAX_BYTES:
            return False
        file.seek(0)
        file.write(new.ljust(len(old)))  # padded, so that no reader sees the old file's end
    return True
