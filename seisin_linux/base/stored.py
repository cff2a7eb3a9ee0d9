"""Reading back the JSON that we saved, which a disk or an editor may have damaged since."""

from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

T = TypeVar("T")

_LARGEST = 1 << 47  # as a time in milliseconds, it still has a date


def restored(record: type[T], fields: Any) -> T:
    """A record from its fields. Raises TypeError unless each has the type that it declares."""
    made = record(**fields)
    for name, kind in record.__annotations__.items():
        if not _test_for(kind)(getattr(made, name)):
            raise TypeError(name)
    return made


@cache
def _test_for(kind: Any) -> Callable[[Any], bool]:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return lambda value: value in parts
    if kind is int:
        return lambda value: type(value) is int and abs(value) < _LARGEST
    if origin is None:
        return lambda value: kind is Any or isinstance(value, kind)
    tests = [_test_for(part) for part in parts if part is not ...]
    if origin in (Union, UnionType):
        return lambda value: any(test(value) for test in tests)
    if origin is tuple and ... not in parts:
        return lambda value: (
            isinstance(value, list | tuple)
            and len(value) == len(tests)
            and all(test(item) for test, item in zip(tests, value, strict=True))
        )
    if origin in (list, tuple):
        return lambda value: isinstance(value, list | tuple) and all(map(tests[0], value))
    return lambda value: isinstance(value, dict) and all(map(tests[1], value.values()))
