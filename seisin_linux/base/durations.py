"""Lengths of time as people give them to --timeout and its kin."""

import re

from .errors import Refusal
from .text import quoted

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
MAX_SECONDS = 366 * 86400


def parse_duration(text: str, flag: str) -> float:
    """In seconds."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([smhd]?)", text.strip().lower())
    if not found or not 0 < (seconds := float(found[1]) * _SECONDS[found[2]]) <= MAX_SECONDS:
        fix = "give seconds (90), or a number with s, m, h or d (15m), above 0 and up to a year"
        raise Refusal(f"{flag} cannot read {quoted(text)} as a length of time", fix)
    return seconds
