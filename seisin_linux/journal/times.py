"""Times as people give them to --since, --until and --before, and as they are shown."""

import re
import time
from datetime import date, datetime, timedelta

from ..base.errors import Refusal
from ..base.text import printable

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_time(text: str, flag: str, *, through: bool = False) -> int:
    """Milliseconds since the epoch. With `through`, the first one after the day or time named."""
    text = text.strip()
    if ago := re.fullmatch(r"([0-9]{1,9})([smhdw])", text):
        return max(0, int((time.time() - int(ago[1]) * _UNITS[ago[2]]) * 1000))
    try:
        if re.fullmatch(r"[0-9]{1,2}:[0-9]{2}.*", text):
            text = f"{date.today()}T{'0' * (text[1] == ':')}{text}"
        moment = datetime.fromisoformat(text.upper())
        if through:
            is_day = len(text) <= len("2026-01-31")
            moment += timedelta(days=1) if is_day else timedelta(milliseconds=1)
        return round(moment.timestamp() * 1000)
    except (ValueError, OverflowError):
        raise Refusal(
            f"{flag} cannot read '{printable(text[:80])}' as a time",
            "give an age (15m, 12h, 7d, 2w), a date (2026-01-31) or a time (2026-01-31T22:00)",
        ) from None


def local_time(at: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at // 1000))
