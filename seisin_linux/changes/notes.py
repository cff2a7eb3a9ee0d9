"""The two logs of a record, read back: the hook's notes, and the looks that follow them."""

import json
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from .contents import Content, content_from, is_count
from .states import ABSENT, LAYOUT, State, checked_path, is_path, state_from
from .store import DAMAGE, Record

MISSED = struct.Struct("Q")  # how `notes` begins
_NOTE = struct.Struct(f"{LAYOUT}qQHHI")  # struct note


class Kept(IntEnum):
    NOT_YET = 0
    COPIED = 1
    LINKED = 2
    TOO_LARGE = 3
    OVER_CAP = 4
    DISK_FULL = 5
    UNREADABLE = 6


class Note(NamedTuple):
    """What a path held just before the run touched it."""

    start: int  # the note's own place in the log
    end: int
    at: int
    path: str
    state: State
    kept: int
    where: int

    @property
    def is_damaged(self) -> bool:
        numbers = is_count(self.at) and is_count(self.where) and self.kept <= Kept.UNREADABLE
        return not (numbers and is_path(self.path))


class Round(NamedTuple):
    """How the run had left some paths, seen after the notes before `as_of` had taken effect."""

    as_of: int
    until: int  # a note that starts here or later was taken after the last of these looks
    paths: list[tuple[str, State, Content | None]]
    generated: dict[str, int]


def read_notes(record: Record, start: int = MISSED.size) -> Iterator[Note]:
    """It stops at a note that is still being written, or that a full disk cut short."""
    try:
        with open(record.file("notes"), "rb") as file:
            file.seek(start)
            data = file.read()
    except FileNotFoundError:
        return
    at, size = 0, len(data)
    while (text := at + _NOTE.size) <= size:
        *facts, time, where, path_size, target_size, kept = _NOTE.unpack_from(data, at)
        end = text + path_size + target_size
        if end > size or not path_size:
            return
        path = os.fsdecode(data[text : text + path_size])
        facts.append(os.fsdecode(data[end - target_size : end]) if target_size else "")
        state = State._make(facts) if facts[0] else ABSENT
        yield Note(start + at, start + end, time, path, state, kept, where)
        at = end


def read_missed(record: Record) -> int:
    try:
        with open(record.file("notes"), "rb") as file:
            return int(MISSED.unpack(file.read(MISSED.size))[0])
    except (FileNotFoundError, struct.error):
        return 0


def read_rounds(record: Record) -> Iterator[Round]:
    # A line that was cut short is the last.
    with suppress(FileNotFoundError, *DAMAGE), open(record.file("settled"), "rb") as file:
        for as_of, until, rows, generated in map(json.loads, file):
            paths = [(checked_path(p), state_from(s), content_from(c)) for p, s, c in rows]
            if not all(map(is_count, (as_of, until, *dict.values(generated)))):
                return
            yield Round(as_of, until, paths, generated)
