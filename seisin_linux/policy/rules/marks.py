"""A mark says what a pattern means for the paths that it covers.

`writes = ["src/web/**"]` becomes that pattern with the mark WRITES and its role's name. The policy,
profiles and git's folders all become marked patterns, and the verdict weighs all that cover a path.
"""

from enum import StrEnum
from typing import NamedTuple

from .patterns import Pattern, Segments


class MarkKind(StrEnum):
    WRITES = "writes"
    EXCEPT = "except"
    NEVER = "never_writes"
    PRIVATE = "private"
    ONLY = "only"
    DENY = "deny"
    PROTECTED = "protected"
    KEY = "key"
    OWN_KEY = "own key"
    KEY_SOURCE = "key source"  # a file that a role gets a value from, and cannot read
    SEALED = "sealed"  # every run's private folder
    OWN_RUN = "own run"
    OWN_SPACE = "own space"  # this run's TMPDIR, and the role's own HOME
    HIDDEN = "hidden"
    SECRET = "secret"  # a path that `runtime.hide` names, or that matched it at launch
    SECRET_NAME = "secret name"  # a pattern of `runtime.hide` with a wildcard
    GIT_FOLDER = "git folder"
    GIT_DATA = "git data"
    SCRATCH = "scratch"
    PROFILE = "profile"
    GENERATED = "generated"
    TRACKED = "tracked"  # a file among the generated paths that git tracks
    DEVICE = "device"
    READABLE = "readable"
    FOREIGN_PRIVATE = "another role's private"  # what PRIVATE is to every role but its own


class Mark(NamedTuple):
    kind: MarkKind
    role: str = ""  # for the patterns of a role
    order: int = 0  # that role's place in the policy
    holes: tuple[Segments, ...] = ()  # in a grant: the folders that lead to the root and to HOME
    place: int = -1  # of WRITES: the pattern's index in its role's `writes`
    takes_from: range = range(0)  # of EXCEPT: the places of the patterns that it takes from


Marked = tuple[Pattern, Mark]
