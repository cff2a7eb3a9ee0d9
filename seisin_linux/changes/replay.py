"""From a record's logs to what is known of each path that the run touched."""

from collections import deque
from typing import NamedTuple

from .contents import Content
from .notes import Kept, Note, Round, read_notes, read_rounds
from .states import Identity, State
from .store import Record


class Original:
    """A file that was there before the run, under one name or several."""

    __slots__ = ("content", "kept", "names", "state", "when_kept")

    def __init__(self, state: State):
        self.state = self.when_kept = state
        self.kept: int = Kept.NOT_YET
        self.content: Content | None = None
        self.names = 0  # how many of them the run touched


class Trail:
    """One path."""

    __slots__ = ("before", "first", "is_shared", "last", "new", "original", "round", "settled")

    def __init__(self, before: State, original: Original | None, at: int):
        self.before, self.original = before, original
        self.first = self.last = at
        self.settled: State | None = None  # how the run left it, if that was seen
        self.round = (0, 0)  # `as_of` and `until` of that look
        self.new: tuple[State, Content] | None = None
        self.is_shared = False  # somebody else changed it between two touches


class Replay(NamedTuple):
    trails: dict[str, Trail]
    generated: dict[str, int]
    damaged: int  # notes that could not be used


def replay(record: Record) -> Replay:
    rounds = deque(read_rounds(record))  # first: on a live run, their notes are then all there
    generated = rounds[-1].generated if rounds else {}
    player = _Player(bool(record.header.undoes))
    damaged = 0
    for note in read_notes(record):
        if note.is_damaged:
            damaged += 1
            continue
        while rounds and rounds[0].as_of <= note.start:
            player.settle(rounds.popleft())
        player.touch(note)
    for each in rounds:
        player.settle(each)
    for trail in player.trails.values():
        trail.settled = player.settled(trail)
    return Replay(player.trails, generated, damaged)


class _Player:
    def __init__(self, is_undo: bool):
        self.trails: dict[str, Trail] = {}
        self._is_undo = is_undo
        self._originals: dict[Identity, Original] = {}
        self._touched: dict[int, int] = {}  # by inode, the place of its last note

    def settle(self, round: Round) -> None:
        for path, state, content in round.paths:
            if trail := self.trails.get(path):
                trail.settled, trail.round = state, (round.as_of, round.until)
                if content:
                    trail.new = state, content

    def settled(self, trail: Trail) -> State | None:
        """The last look at a path, unless the run has since touched the file by another name."""
        state = trail.settled
        if state and state.is_leaf and self._touched.get(state.inode, 0) >= trail.round[0]:
            return None
        return state

    def touch(self, note: Note) -> None:
        state, trail = note.state, self.trails.get(note.path)
        if trail is None:
            original = self._original(state)
            before = original.state if original else state
            self.trails[note.path] = Trail(before, original, note.at)
        else:
            left = self.settled(trail)
            if left and note.start >= trail.round[1] and differ(left, state):
                trail.is_shared = True
            trail.settled, trail.last = None, note.at
        self._touched[state.inode] = note.start
        if note.kept and (original := self._originals.get(state.identity)):
            self._keep(original, note)

    def _original(self, state: State) -> Original | None:
        """native/keep.c follows the same rule."""
        if not state.is_leaf:
            return None
        original = self._originals.get(state.identity)
        if original is None or original.state.links == 1:
            original = self._originals[state.identity] = Original(state)
        original.names += 1
        return original

    def _keep(self, original: Original, note: Note) -> None:
        # An undo that is taken up again has forgotten what it kept. The first copy is the true one.
        if self._is_undo and original.kept == Kept.COPIED:
            return
        original.kept, original.when_kept, original.content = note.kept, note.state, None
        if note.kept == Kept.COPIED:
            original.content = Content("old", note.where, note.state.size)
        elif note.kept == Kept.LINKED:
            original.content = Content(f"removed/{note.where}", 0, note.state.size)


def differ(one: State, other: State) -> bool:
    """Surely so: a path that could not be looked at differs from nothing."""
    return one != other and min(one.mode, other.mode) >= 0 and not one.looks_like(other)
