"""The shape of a JSON value or a signature, such that growing keeps it and shrinking does not."""

import inspect

_KINDS = {bool: "boolean", int: "number", float: "number", str: "text"}


def fields_of(value, at=""):
    """Such as `.roles[].name`, and `.roles[].name:text` where a value shows its kind."""
    found = {at}
    if isinstance(value, dict):
        found = found.union(*(fields_of(each, f"{at}.{key}") for key, each in value.items()))
    elif isinstance(value, list):
        found = found.union(*(fields_of(each, f"{at}[]") for each in value))
    elif value is not None:
        found.add(f"{at}:{_KINDS[type(value)]}")
    return found


def holds(old, new):
    """Is all of `old` in `new`? Objects may have gained fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and holds(each, new[key]) for key, each in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(holds, old, new))
    return old == new


def breaks(pinned, function):
    """The parameters of `pinned`, such as `a, b=1, *, c=2`, for which old calls now go wrong."""
    old = inspect.signature(eval(f"lambda {pinned}: None")).parameters
    new = inspect.signature(function).parameters

    def is_kept(place, was):
        now = new.get(was.name)
        if not now or (was.default is not was.empty and was.default != now.default):
            return False
        if was.kind is was.POSITIONAL_OR_KEYWORD:
            return now.kind is was.kind and list(new).index(was.name) == place
        return now.kind in (was.kind, was.POSITIONAL_OR_KEYWORD)

    named = (p for p in new.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    demanded = [p.name for p in named if p.name not in old and p.default is p.empty]
    return [p.name for place, p in enumerate(old.values()) if not is_kept(place, p)] + demanded
