"""opencode 2 keeps its logins in the database of its sessions.

That database also holds commands that a server runs on a schedule, so each role has its own. A
launch copies the user's logins into it, and a renewal goes back through the supervisor. The
supervisor opens only the user's database, and the run only the role's.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from urllib.parse import quote

from ...base import control_socket
from ...base.errors import Refusal
from ...base.text import printable
from .. import renewal, settings
from ..adapter import Json, home_folder, text_at

_COLUMNS = "id, integration_id, label, value, active, time_created, time_updated"
# A copy is marked in a column that opencode no longer uses.
_COPIES = "credential WHERE connector_id = 'seisin'"
# The servers that a login takes settings from.
_SETTINGS = "kv WHERE key LIKE 'wellknown:%'"


def users_database(env: Mapping[str, str]) -> str:
    return f"{home_folder(env, 'XDG_DATA_HOME', '.local/share')}/opencode/opencode.db"


@contextmanager
def _opened(path: str, mode: str) -> Iterator[sqlite3.Connection]:
    """One transaction. A fault is an OSError, as with any other login's file."""
    try:
        address = f"file:{quote(os.fsencode(path))}?mode={mode}"
        with closing(sqlite3.connect(address, uri=True)) as database, database:
            database.execute("BEGIN" if mode == "ro" else "BEGIN IMMEDIATE")
            yield database
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from None


def read(path: str) -> Json:
    """In the supervisor: the logins, and what an empty database needs in order to take them."""
    if not os.path.exists(path):
        return {}
    with _opened(path, "ro") as database:

        def rows(query: str) -> list[tuple[object, ...]]:
            return database.execute(query).fetchall()

        # Without this step it is still opencode 1's, and a copy would take over auth.json.
        if not rows("SELECT 1 FROM sqlite_master WHERE name = 'migration'") or not rows(
            "SELECT 1 FROM migration WHERE id LIKE '%import_legacy_credentials'"
        ):
            return {}
        return {
            "schema": rows("SELECT sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'"),
            "migrations": rows("SELECT id, time_completed FROM migration"),
            "logins": rows(f"SELECT {_COLUMNS} FROM credential"),
            "settings": rows(f"SELECT key, value, time_created, time_updated FROM {_SETTINGS}"),
        }


def save(message: Json, path: str) -> bool:
    """In the supervisor: change only the tokens of an OAuth login, and only to later ones."""
    id, tokens = text_at(message, "provider"), renewal.tokens_in(message)
    if not tokens:
        return False
    with _opened(path, "rw") as database:
        found = database.execute("SELECT value FROM credential WHERE id = ?", (id,)).fetchone()
        old = json.loads(found[0]) if found else {}
        current = renewal.tokens_in({"entry": old})
        if not current or tokens["expires"] <= current["expires"]:
            return False
        new = json.dumps(old | tokens, allow_nan=False)
        if len(new) > settings.MAX_BYTES:
            return False
        change = "UPDATE credential SET value = ?, time_updated = ? WHERE id = ?"
        database.execute(change, (new, int(time.time() * 1000), id))
    return True


def copy_in(env: Mapping[str, str]) -> bool:
    """In the run: put the user's logins in the role's database. Says whether there are any."""
    path = env.get("OPENCODE_DB", "")
    if not os.path.isabs(path):  # the policy let the user's own variable in
        return False
    try:
        return _copy_to(path)
    except (OSError, ValueError) as error:
        fix = f"try again; if it is damaged, remove {printable(path)}, and so this role's sessions"
        raise Refusal(f"cannot copy opencode's logins: {printable(str(error))}", fix) from None


def _copy_to(path: str) -> bool:
    os.close(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600))
    with _opened(path, "rw") as database:
        is_new = not database.execute("SELECT 1 FROM sqlite_master").fetchone()
        for id, value in [] if is_new else database.execute(f"SELECT id, value FROM {_COPIES}"):
            # A run that was killed may not have saved its renewal.
            _ask("login", {"provider": id, "entry": json.loads(value)})
        lent = _ask("logins", {})
        if "fault" in lent:
            cause = f"cannot read opencode's logins: {printable(lent['fault'])}"
            raise Refusal(cause, "see whether opencode starts outside a run")
        if is_new and not lent:
            return False
        if is_new:
            for (statement,) in lent["schema"]:
                database.execute(statement)
            database.executemany("INSERT INTO migration VALUES (?, ?)", lent["migrations"])
        database.execute(f"DELETE FROM {_COPIES}")
        add = f"INSERT INTO credential ({_COLUMNS}, connector_id) VALUES ({'?, ' * 7}'seisin')"
        database.executemany(add, lent.get("logins", ()))
        database.execute(f"DELETE FROM {_SETTINGS}")
        add = "INSERT INTO kv (key, value, time_created, time_updated) VALUES (?, ?, ?, ?)"
        database.executemany(add, lent.get("settings", ()))
    return bool(lent.get("logins"))


def _ask(words: str, message: Json) -> Json:
    answer: Json = json.loads(control_socket.exchange(words, json.dumps(message).encode()) or "{}")
    return answer
