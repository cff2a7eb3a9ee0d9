"""The word that someone probably meant."""

from collections.abc import Iterable

_LONGEST = 100


def likely(word: str, choices: Iterable[str]) -> str | None:
    import difflib  # only errors pay for it

    folded = {_fold(choice): choice for choice in choices}
    close = difflib.get_close_matches(_fold(word[:_LONGEST]), folded, n=1, cutoff=0.65)
    return folded[close[0]] if close else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that is not among `choices`."""
    known = list(choices)
    meant = likely(word, known)
    return f"did you mean `{meant}`?" if meant else f"use one of: {', '.join(known)}"


def _fold(word: str) -> str:
    return word.lower().replace("-", "_")
