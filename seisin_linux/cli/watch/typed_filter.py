"""A filter typed on one line, such as `role:frontend since:15m src/api`."""

import shlex

from ...base.errors import Refusal
from ...base.spelling import suggest
from ...base.text import quoted
from ...journal.query import Filter
from ..filters import Filters, VerdictName, WitnessName

HELP = (
    f"Write NAME:VALUE, with the names {', '.join(Filters._fields)}. A bare word is a path or a "
    "pattern. For example: role:frontend since:15m src/api"
)
_CHOICES = {"source": tuple(map(str, WitnessName)), "verdict": tuple(map(str, VerdictName))}


def as_typed(filters: Filters) -> str:
    given = ((name, value) for name, value in filters._asdict().items() if value is not None)
    return " ".join(f"{name}:{shlex.quote(str(value))}" for name, value in given)


def parse_filter(typed: str) -> Filter:
    try:
        words = shlex.split(typed)
    except ValueError:
        raise Refusal("a quote is not closed", "close it") from None
    given: dict[str, str] = {}
    for word in words:
        name, value = word.split(":", 1) if ":" in word else ("path", word)
        if name not in Filters._fields:
            raise Refusal(f"there is no filter {quoted(name)}", suggest(name, Filters._fields))
        if name in given or not value:
            raise Refusal(f"`{name}` takes one value", f"write {name}:VALUE once, with no space")
        if value not in _CHOICES.get(name, (value,)):
            raise Refusal(f"there is no {name} {quoted(value)}", suggest(value, _CHOICES[name]))
        given[name] = value
    return Filters(**given).parse()
