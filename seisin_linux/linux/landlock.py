"""Landlock's three system calls, through the `landlock` package. See landlock(7)."""

import ctypes
import os
from collections.abc import Callable

from landlock import plumbing

_LANDLOCK_RULE_PATH_BENEATH = 1


class _RulesetAttr(plumbing.RulesetAttr):  # type: ignore[misc]
    """The package's structure ends after its first field."""

    _fields_ = (("handled_access_net", ctypes.c_uint64), ("scoped", ctypes.c_uint64))


def _call(function: Callable[..., int], *arguments: object) -> int:
    ctypes.set_errno(0)  # the package takes a stale errno for a failure
    try:
        return function(*arguments)
    except ValueError:  # while it words a failure, on a kernel release such as 6.12.1+deb13
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno())) from None


def create_ruleset(files: int, ports: int, scopes: int) -> int:
    attr = _RulesetAttr(files, ports, scopes)
    return _call(plumbing.get_create_ruleset(), ctypes.byref(attr), ctypes.sizeof(attr), 0)


def add_rule(ruleset: int, fd: int, rights: int) -> None:
    attr = ctypes.byref(plumbing.PathBeneathAttr(rights, fd))
    _call(plumbing.get_add_rule(), ruleset, _LANDLOCK_RULE_PATH_BENEATH, attr, 0)


def restrict_self(ruleset: int) -> None:
    _call(plumbing.get_restrict_self(), ruleset, 0)
