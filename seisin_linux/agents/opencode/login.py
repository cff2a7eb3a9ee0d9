"""Saving opencode's renewed login on its behalf.

A run may not write `auth.json`, since an entry there can name a server from which an unconfined
opencode would take its settings and plugins. But a renewal spends the old token, so it must be
saved. `login.js` hands the new tokens to the supervisor, which changes only those.
"""

import fcntl
import json
from collections.abc import Mapping

from .. import settings
from ..adapter import Json, home_folder, text_at

_RENEWED = {"access": (str,), "refresh": (str,), "expires": (int, float)}


def expires(env: Mapping[str, str]) -> bool:
    """Is there a login that opencode may renew? Copilot's never expires, and has a 0 there."""
    try:
        with open(_file(env), "rb") as file:
            entries = json.loads(file.read(settings.MAX_BYTES)).values()
    except (OSError, ValueError, AttributeError, RecursionError):
        return False  # opencode finds no login there either
    return any(text_at(entry, "type") == "oauth" and entry.get("expires") for entry in entries)


def save(message: Json, env: Mapping[str, str]) -> bool:
    """False unless the message holds new tokens for an OAuth login that the file already has."""
    provider, entry = text_at(message, "provider"), message.get("entry")
    if not isinstance(entry, dict) or entry.get("type") != "oauth":
        return False
    if not all(type(entry.get(name)) in kinds for name, kinds in _RENEWED.items()):
        return False
    # In place, as opencode does: a role might reach a temporary file beside it.
    with open(_file(env), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # against other runs
        old = file.read(settings.MAX_BYTES)
        logins = json.loads(old)
        if text_at(logins, provider, "type") != "oauth":
            return False
        logins[provider] |= {name: entry[name] for name in _RENEWED}
        new = json.dumps(logins, indent=2, allow_nan=False).encode()
        if len(new) > settings.MAX_BYTES:
            return False
        file.seek(0)
        file.write(new.ljust(len(old)))  # padded, so that no reader sees the old file's end
    return True


def _file(env: Mapping[str, str]) -> str:
    return f"{home_folder(env, 'XDG_DATA_HOME', '.local/share')}/opencode/auth.json"
