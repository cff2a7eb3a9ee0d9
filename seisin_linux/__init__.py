"""A role sandbox for coding agents on Linux. The names of `api` are imported at first use."""

TYPE_CHECKING = False  # importing `typing` here would slow every hook call
if TYPE_CHECKING:
    from .api import Event, Policy, Refusal, Verdict, load_policy, read_events, run, verdict

__version__ = "0.2.0"
__all__ = ["Event", "Policy", "Refusal", "Verdict", "load_policy", "read_events", "run", "verdict"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)
