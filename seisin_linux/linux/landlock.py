"""The `landlock` package's system calls, with its gaps closed."""

import ctypes
import os
import sys
import types
from typing import Any


def _import_plumbing() -> Any:
    """The package pulls in `dataclasses` and `platform`, an eighth of a launch, for a class and a
    check that we do not use. So a placeholder stands in for them while the rest loads."""
    if "landlock" in sys.modules:
        from landlock import plumbing

        return plumbing
    placeholder = types.ModuleType("placeholder")
    placeholder.Ruleset = None  # type: ignore[attr-defined]
    absent = [name for name in ("landlock.porcelain", "platform") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent, placeholder))
    try:
        from landlock import plumbing
    finally:  # whoever imports them next gets the whole of them
        for name in ("landlock", "landlock.plumbing", *absent):
            sys.modules.pop(name, None)
    return plumbing


_plumbing = _import_plumbing()
_LANDLOCK_RULE_PATH_BENEATH = 1


class _RulesetAttr(_plumbing.RulesetAttr):  # type: ignore[misc, name-defined]
    """The package's structure ends after its first field."""

    _fields_ = (("handled_access_net", ctypes.c_uint64), ("scoped", ctypes.c_uint64))


def _call(function: Any, *arguments: object) -> int:
    """The package's own check trusts a stale errno, and crashes on a release like 6.12.1+deb13."""
    function.func.errcheck = _checked
    return int(function(*arguments))


def _checked(result: int, *_: object) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def create_ruleset(files: int, ports: int, scopes: int) -> int:
    attr = _RulesetAttr(files, ports, scopes)
    return _call(_plumbing.get_create_ruleset(), ctypes.byref(attr), ctypes.sizeof(attr), 0)


def add_rule(ruleset: int, fd: int, rights: int) -> None:
    attr = ctypes.byref(_plumbing.PathBeneathAttr(rights, fd))
    _call(_plumbing.get_add_rule(), ruleset, _LANDLOCK_RULE_PATH_BENEATH, attr, 0)


def restrict_self(ruleset: int) -> None:
    _call(_plumbing.get_restrict_self(), ruleset, 0)
