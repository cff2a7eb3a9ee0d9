"""The fixed words of verdicts and events. docs/events.md says what each means.

They are literals, so that mypy checks every comparison while they stay plain strings in the
journal, in JSON and in the Python API. A journal that a later version wrote may hold more.
"""

from typing import Literal

# Who saw a denial. A row that the journal itself adds has none.
Witness = Literal["kernel", "broker", "proxy", "hook", "git", ""]
# What became of the act. An observed one was let through, as under --observe.
Disposition = Literal["denied", "observed"]
# "run" and "prune" are the journal's own rows, which no reader shows as events.
Kind = Literal["file", "key", "network", "socket", "signal", "tool", "lost", "run", "prune"]
Action = Literal["read", "write", "connect", "bind", "signal", "use"]

WhyAllowed = Literal[
    "territory",
    "git",
    "scratch",
    "profile",
    "generated",
    "device",
    "readable",
    "key",
    "listed",
    "own_server",
]
WhyDenied = Literal[
    "owned",
    "unowned",
    "outside",
    "protected",
    "never_writes",
    "private",
    "key",
    "git",
    "hidden",
    "narrowed",
    "harmless",
    "link",
    "unreadable",
    "unreachable",
    "unlisted",
    "address",
    "protocol",
    "direct",
    "request",
    "ambiguous",
    "stand_in",
    "unwrapped",
    "shared_tree",
    "history",
    "32_bit",
]
WhyLost = Literal["ring", "queue", "journal", "unwatched"]
Reason = WhyAllowed | WhyDenied | WhyLost
