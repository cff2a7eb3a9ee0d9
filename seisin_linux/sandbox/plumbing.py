"""The `landlock` package's system calls, with its gaps closed."""

import ctypes
import os
import sys
import types
from typing import Any


def _import_plumbing() -> Any:
    """The package's `__init__` pulls in `dataclasses`, a tenth of a launch, for a class that we
    do not use. So a placeholder stands in for that module while the rest loads."""
    if "landlock" not in sys.modules:
        sys.modules["landlock.porcelain"] = placeholder = types.ModuleType("landlock.porcelain")
        placeholder.Ruleset = None  # type: ignore[attr-defined]
        try:
            from landlock import plumbing
        finally:  # whoever imports the package next gets the whole of it
            for name in ("landlock", "landlock.plumbing", "landlock.porcelain"):
                sys.modules.pop(name, None)
    else:
        from landlock import plumbing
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
