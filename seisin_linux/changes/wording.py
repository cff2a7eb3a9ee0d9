"""The sentences in which changes are told, for the commands, a run's summary and `watch`."""

from ..journal.render import plural
from .store import End, Header

_WHY_BLIND = {"no_broker": "the run had no broker", "off": "SEISIN_CHANGES was 0"}


def counted(header: Header, end: End) -> str:
    """As in `3 files changed (1 cannot be undone), 12 generated`."""
    if header.blind:
        return f"changes were not recorded: {_WHY_BLIND[header.blind]}"
    text = f"{plural(end.files, 'file')} changed"
    text += f" ({end.unkept:,} cannot be undone)" if end.unkept else ""
    text += f", {sum(end.generated.values()):,} generated" if end.generated else ""
    return text + (f", and {plural(end.missed, 'write')} not noted" if end.missed else "")


def name_of(header: Header) -> str:
    if header.undoes:
        return f"{header.id}, which took back {header.undoes}"
    return f"run {header.id} of {header.role}"
