"""The command `walls`: what a role is denied again and again, counted from the journal."""

from collections.abc import Iterable
from typing import NamedTuple

from ..journal import render
from ..journal.event import LOST, Event


class Wall(NamedTuple):
    last: Event
    first_at: int
    times: int
    runs: int


def find_walls(events: Iterable[Event], at_least: int) -> tuple[list[Wall], list[Event]]:
    """The walls, the most often met first; and the gaps, behind which there may be more."""
    walls: dict[tuple[str, str | None, str | None], Wall] = {}
    runs: set[tuple[object, str]] = set()
    gaps = []
    for event in events:
        if event.kind == LOST:
            gaps.append(event)
        elif event.verdict == "denied" and event.reason != "harmless":
            key = event.kind, event.action, event.target
            old = walls.get(key) or Wall(event, event.at, 0, 0)
            new_run = (key, event.run) not in runs
            runs.add((key, event.run))
            walls[key] = Wall(event, old.first_at, old.times + event.count, old.runs + new_run)
    often = (wall for wall in walls.values() if wall.times >= at_least)
    return sorted(often, key=lambda wall: (-wall.times, -wall.last.at)), gaps


def describe(wall: Wall) -> str:
    times = f"{render.plural(wall.times, 'time')} in {render.plural(wall.runs, 'run')}"
    return f"{times}: {render.describe(wall.last._replace(count=1))}"


def as_json(wall: Wall) -> dict[str, object]:
    event = render.as_json(wall.last)
    shared = {
        name: event[name] for name in ("role", "kind", "action", "target", "owners", "reason")
    }
    times = {"first_at": render.timestamp(wall.first_at), "last_at": event["at"]}
    return {"v": 1, **shared, "count": wall.times, "runs": wall.runs, **times}
