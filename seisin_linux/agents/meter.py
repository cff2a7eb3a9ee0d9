"""Counting what a headless agent used, for trials.

Each agent can print its tool calls and tokens as JSON lines. Its folder has a `Meter`, which knows
the flags that ask for those lines and what each line adds to the count.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ..base.stored import restored
from .adapter import Json, module_of


class Usage(NamedTuple):
    tool_calls: int
    tokens: int | None  # input, cached input and output; None if the program gave no figure
    cached: int = 0  # of those, the input that was read from the cache


class Meter(NamedTuple):
    flags: tuple[str, ...]  # make a headless run print its accounts
    added_by: Callable[[Json], Usage]  # one line
    unconfined: tuple[str, ...] = ()  # switch the program's own sandbox off, as a run does
    omits_blocked: bool = False  # its accounts leave out the calls that a hook blocked

    def read(self, lines: Iterable[bytes]) -> Usage:
        parts = list(self._parts(lines))
        tokens = [part.tokens for part in parts if part.tokens is not None]
        return Usage(
            tool_calls=sum(part.tool_calls for part in parts),
            tokens=sum(tokens) if tokens else None,
            cached=sum(part.cached for part in parts),
        )

    def _parts(self, lines: Iterable[bytes]) -> Iterator[Usage]:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                yield restored(Usage, self.added_by(json.loads(line))._asdict())


def meter_for(agent: str) -> Meter:
    meter: Meter = module_of(agent, "meter").METER
    return meter
