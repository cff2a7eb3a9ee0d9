"""Add to a policy in place. Every byte that the addition does not need stays as it was."""

import errno
import fcntl
import os
import re
import shutil
import tempfile
import time
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Item

from ..base.errors import Refusal
from ..base.files import as_text, decode, encoded_like, read_limited
from ..base.text import printable
from ..policy.parse.load import parse_policy
from ..policy.parse.positions import tidy
from ..policy.rules.model import Policy
from ..policy.rules.patterns import is_wild

_MAX_BYTES = 1 << 20
_LOCK_SECONDS = 120
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Addition(NamedTuple):
    """Values to append to a role's list, each with `comment` beside it; or True for a switch."""

    role: str
    key: str
    values: tuple[str | int, ...] | bool
    comment: str = ""


class PolicyEditor:
    """A policy being edited. `policy` is what the file would load as if it were saved now."""

    def __init__(self, path: str):
        self.path = path
        self._file = os.path.realpath(path)
        self._original = read_limited(self._file, _MAX_BYTES)
        self._text = tidy(decode(self._original, path))
        self.policy: Policy = parse_policy(self._text, path)
        self._as_saved = as_text(self._original)

    def add(self, addition: Addition) -> None:
        text = _edited(self._text, addition, self.policy)
        self.policy = parse_policy(text, self.path)
        self._as_saved = _with_line_ends(self._as_saved, text)
        self._text = text

    def save(self, staging: str | None = None) -> None:
        """Replace the file in one step. `staging` is a folder that no role can write."""
        data = encoded_like(self._original, self._as_saved)
        if len(data) > _MAX_BYTES:
            raise Refusal("it would grow past its size limit", "shorten it", file=self.path)
        try:
            try:
                self._replace(data, staging or os.path.dirname(self._file))
            except OSError as error:
                if error.errno not in (errno.EXDEV, errno.ENOENT):
                    raise
                self._replace(data, os.path.dirname(self._file))
        except OSError as error:
            fix = "run this outside any run, as a user who may write the file and its folder"
            raise Refusal(f"cannot save it: {error.strerror}", fix, file=self.path) from None

    def _replace(self, data: bytes, folder: str) -> None:
        fd, temporary = tempfile.mkstemp(prefix=".seisin-edit-", dir=folder)
        try:
            with open(fd, "wb") as file:
                old = os.stat(self._file)
                with suppress(PermissionError):  # only root can give a file away
                    os.fchown(fd, -1, old.st_gid)
                    os.fchown(fd, old.st_uid, -1)
                shutil.copystat(self._file, temporary)
                file.write(data)
                file.flush()
                os.fsync(fd)
            if read_limited(self._file, _MAX_BYTES) != self._original:  # editors take no lock
                raise Refusal("another program just changed it", "try again", file=self.path)
            os.replace(temporary, self._file)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise


@contextmanager
def editing(path: str) -> Iterator[PolicyEditor]:
    """Hold the policy's lock. It is on the folder, as saving replaces the file."""
    try:
        fd = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise Refusal(f"cannot open it: {error.strerror}", "check the path", file=path) from None
    try:
        _lock(fd, path)
        yield PolicyEditor(path)
    finally:
        os.close(fd)


def add_entries(path: str, additions: Iterable[Addition], staging: str | None = None) -> Policy:
    """Make all the additions or none. A role that does not exist yet is made."""
    with editing(path) as editor:
        for addition in additions:
            editor.add(addition)
        editor.save(staging)
        return editor.policy


def can_spell(path: str) -> bool:
    """Can a pattern name exactly this path? Patterns have no escapes, and a policy is Unicode."""
    return not (is_wild(path) or "\\" in path or re.search("[\ud800-\udfff]", path))


def literal(value: str | int) -> str:
    """A value as TOML: always double-quoted, on one line, and with nothing invisible in it."""
    if isinstance(value, int):
        return str(value)
    text = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else _escaped(ord(c)) for c in text) + '"'


def _escaped(code: int) -> str:
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"


def _lock(fd: int, path: str) -> None:
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            return fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno != errno.EAGAIN or time.monotonic() > deadline:
                cause = f"cannot lock its folder: {error.strerror}"
                raise Refusal(cause, "see `lslocks`, or edit it by hand", file=path) from None
        time.sleep(0.02)


def _edited(text: str, addition: Addition, policy: Policy) -> str:
    """The first rewriting that a second parser reads as the old policy plus the addition."""
    wanted = tomllib.loads(text)
    role = wanted.setdefault("roles", {}).setdefault(addition.role, {})
    if isinstance(addition.values, bool):
        role[addition.key] = addition.values
    else:
        old = role.get(addition.key, [])
        old = old if isinstance(old, list) else [old]
        values = tuple(value for value in dict.fromkeys(addition.values) if value not in old)
        if not values:
            return text
        role[addition.key] = [*old, *values]
        addition = addition._replace(values=values)
    with suppress(TOMLKitError):
        for candidate in _rewritings(text, addition, policy):
            if _loads(candidate) == wanted:
                return candidate
    cause = f"cannot add to `{addition.key}` of {addition.role} as it is laid out"
    raise Refusal(cause, f"write the role as a [roles.{addition.role}] table", file=policy.path)


def _loads(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _rewritings(text: str, addition: Addition, policy: Policy) -> Iterator[str]:
    document: Any = tomlkit.parse(text)
    role = policy.roles.get(addition.role)
    old = document["roles"][addition.role].get(addition.key) if role else None
    comment = f"  # {printable(addition.comment)}" if addition.comment else ""
    if isinstance(addition.values, bool):
        value = tomlkit.item(addition.values).as_string()
    else:
        value, comment = _extended(old, [f"{literal(v)},{comment}" for v in addition.values]), ""
    line = f"{addition.key} = {value}{comment}"
    if role is None:
        yield f"{text}\n[roles.{addition.role}]\n{line}\n"
        return
    if old is None:
        # tomlkit would put it last, which is below the comment that opens the next table.
        lines = text.split("\n")
        yield "\n".join([*lines[: role.line], line, *lines[role.line :]])
    document["roles"][addition.role][addition.key] = tomlkit.value(value)
    yield document.as_string()


def _extended(old: Item | None, lines: list[str]) -> str:
    """The source of `old` as a list of one value a line, with `lines` at its end."""
    source = "" if old is None else old.as_string()
    if not (isinstance(old, Array) and "\n" in source):
        items = old if isinstance(old, Array) else [old] if source else []
        kept = [f"{tomlkit.item(item).as_string()}," for item in items]
        return "[\n" + "".join(f"  {line}\n" for line in kept + lines) + "]"
    body = source[:-1].rstrip(" \t")
    closing = source[len(body) :] if body.endswith("\n") else "]"
    indents = re.findall(r"\n([ \t]*)[\"'\d]", body) or ["  "]
    tail = "" if body.endswith("\n") else "\n"
    tail += "".join(f"{indents[-1]}{line}\n" for line in lines) + closing
    # The last value may lack its comma, and a comment may follow it: the parser finds the place.
    places = (found.end() for found in reversed(list(re.finditer(r"[\"'\d]", body))))
    while _loads(f"list = {body}{tail}") is None:
        at = next(places, None)
        if at is None:
            break
        if _loads(f"list = {body[:at]},{body[at:]}{tail}"):
            body = f"{body[:at]},{body[at:]}"
    return body + tail


def _with_line_ends(saved: str, text: str) -> str:
    """`text`, with the line ends that `saved` has. New lines take their neighbour's."""
    old, new = _LINE.findall(saved), _LINE.findall(text)
    plain = [re.sub("\r\n?", "\n", line) for line in old]
    head = _shared(plain, new)
    tail = _shared(plain[head:][::-1], new[head:][::-1])
    end = (re.findall("\r\n|\r|\n", "".join(old[: head + 1])) or ["\n"])[-1]
    middle = [line.replace("\n", end) for line in new[head : len(new) - tail]]
    return "".join(old[:head] + middle + old[len(old) - tail :])


def _shared(first: list[str], second: list[str]) -> int:
    """How many lines the two begin with alike."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))
