"""A run's changes in the form that `git apply` takes. See git-diff(1), "Generating patch text"."""

import base64
import difflib
import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ...base.text import printable
from ..contents import Content, on_disk, stored
from ..entries import TouchedPath
from ..listing import FileChange
from ..states import Disk, State
from ..store import MIB, Record
from ..wording import WHY_UNKEPT

MAX_FILE = 64 * MIB
_MAX_COMPARED = 20_000  # lines; difflib's time grows with their square
_LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_CONTEXT = 3


class Missing(Exception):
    """A change that cannot be shown, and why."""


class _Side(NamedTuple):
    path: bytes
    mode: int
    data: bytes


class Patcher:
    def __init__(self, record: Record):
        self._record, self._disk = record, Disk(record.header.root)
        self._prefix = _from_top_of_git(record.header.root)

    def patch(self, change: FileChange) -> bytes:
        """Empty for what git does not hold: a folder, a FIFO, or a mode but for its `x`."""
        entry, source = change.entry, change.source or change.entry
        if change.unkept:
            raise Missing(WHY_UNKEPT[change.unkept])
        if not (entry and source):
            return b""
        before, after = source.before, entry.after
        if before.is_file and before.identity == after.identity and not source.old:
            old = self._side(source.path, before, b"")  # too large to copy, and only moved
            new = self._side(entry.path, after, b"")
        else:
            old = self._side(source.path, before, self._bytes(source, before, source.old))
            new = self._side(entry.path, after, self._bytes(entry, after, entry.new))
        if old and new and (old.mode ^ new.mode) >> 12:
            return b"".join((*_diff(old, None), *_diff(None, new)))
        return b"".join(_diff(old, new)) if old != new else b""

    def _side(self, path: str, state: State, data: bytes) -> _Side | None:
        if not (state.is_file or state.is_symlink):
            return None
        mode = 0o120000 if state.is_symlink else 0o100755 if state.mode & 0o100 else 0o100644
        return _Side(os.fsencode(self._prefix + path), mode, data)

    def _bytes(self, entry: TouchedPath, state: State, content: Content | None) -> bytes:
        if not state.is_file:
            return os.fsencode(state.target)
        if state.size > MAX_FILE:
            raise Missing(f"it is larger than {MAX_FILE // MIB} MiB")
        try:
            if content:
                return b"".join(stored(self._record, content))
            if not self._disk.look(entry.path).looks_like(state):
                raise Missing("it was not copied, and has changed since")
            return b"".join(on_disk(self._disk, entry.path, state))
        except OSError as error:
            raise Missing(error.strerror) from None


def for_terminal(patch: bytes) -> bytes:
    """An agent chose these bytes. On a screen they must stay text."""
    controls = rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]"
    shown = re.sub(controls, lambda found: printable(found[0].decode()).encode(), patch)
    return shown.decode(errors="backslashreplace").encode()


def _from_top_of_git(root: str) -> str:
    """`git apply` reads paths from the top of the work tree, which may lie above the policy."""
    top = root
    while not os.path.lexists(f"{top}/.git"):
        if top == "/":
            return ""
        top = os.path.dirname(top)
    return "" if top == root else f"{os.path.relpath(root, top)}/"


def _diff(old: _Side | None, new: _Side | None) -> Iterator[bytes]:
    first, second = old or new, new or old
    assert first and second
    a, b = _quoted(b"a/" + first.path), _quoted(b"b/" + second.path)
    yield b"diff --git %b %b\n" % (a, b)
    if not (old and new):
        yield b"%b file mode %o\n" % (b"new" if new else b"deleted", first.mode)
    elif old.mode != new.mode:
        yield b"old mode %o\nnew mode %o\n" % (old.mode, new.mode)
    if first.path != second.path:
        yield b"rename from %b\nrename to %b\n" % (_quoted(first.path), _quoted(second.path))
    before, after = old.data if old else b"", new.data if new else b""
    if before == after and old and new:
        return
    yield b"index %b..%b\n" % (_blob_id(old), _blob_id(new))
    if b"\0" in before or b"\0" in after:
        yield b"GIT binary patch\n%b%b" % (_literal(after), _literal(before))
    elif before != after:
        yield b"--- %b\n+++ %b\n" % (_label(old and a), _label(new and b))
        yield from _hunks(_lines(before), _lines(after))


def _label(name: bytes | None) -> bytes:
    return b"/dev/null" if name is None else name + b"\t" * (b" " in name)


def _quoted(path: bytes) -> bytes:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % ord(found[0]), path)
    return path if escaped == path else b'"%b"' % escaped


def _blob_id(side: _Side | None) -> bytes:
    if side is None:
        return b"0" * 40
    blob = b"blob %d\0%b" % (len(side.data), side.data)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest().encode()


def _literal(data: bytes) -> bytes:
    packed = zlib.compress(data)
    pieces = (packed[at : at + len(_LENGTHS)] for at in range(0, len(packed), len(_LENGTHS)))
    lines = (b"%c%b\n" % (_LENGTHS[len(p) - 1], base64.b85encode(p, pad=True)) for p in pieces)
    return b"literal %d\n%b\n" % (len(data), b"".join(lines))


def _lines(data: bytes) -> list[bytes]:
    """git ends a line at a newline only, where `splitlines` also would at a lone return."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    """Only what lies between the common start and the common end is compared."""
    start = max(0, _common(old, new) - _CONTEXT)
    tail = max(0, _common(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT)
    old, new = old[start : len(old) - tail], new[start : len(new) - tail]
    if len(old) + len(new) <= _MAX_COMPARED:
        groups = list(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT))
    else:
        head = _common(old, new)
        end = _common(old[head:][::-1], new[head:][::-1])
        i, j = len(old) - end, len(new) - end
        middle = ("replace", head, i, head, j)
        groups = [[("equal", 0, head, 0, head), middle, ("equal", i, len(old), j, len(new))]]
    for group in groups:
        (_, i, _, j, _), (_, _, last_i, _, last_j) = group[0], group[-1]
        yield b"@@ -%b +%b @@\n" % (_span(start + i, last_i - i), _span(start + j, last_j - j))
        for tag, i, last_i, j, last_j in group:
            yield from _marked(b" " if tag == "equal" else b"-", old[i:last_i])
            yield from _marked(b"+", [] if tag == "equal" else new[j:last_j])


def _common(old: list[bytes], new: list[bytes]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def _span(start: int, size: int) -> bytes:
    return b"%d" % (start + 1) if size == 1 else b"%d,%d" % (start + bool(size), size)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
