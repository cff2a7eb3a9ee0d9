"""Trying a delivery again, with exponential backoff and jitter."""

import random
from collections.abc import Callable
from itertools import count
from time import sleep
from typing import NamedTuple

from ...base.errors import Refusal

_ATTEMPTS = 6
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_ASKED = 0.25, 30.0, 3600.0


class TryAgain(Exception):
    def __init__(self, cause: str, after: float | None = None):
        super().__init__(cause)
        self.after = after  # seconds, if the receiver named them


class Retry(NamedTuple):
    receiver: str
    forever: bool
    say: Callable[[str], None]

    def until_done(self, attempt: Callable[[], None]) -> None:
        backoff = _FIRST_WAIT
        for number in count(1):
            try:
                attempt()
                return
            except TryAgain as failure:
                if number == _ATTEMPTS and not self.forever:
                    raise Refusal(
                        f"gave up on {self.receiver} after {number} tries: {failure}",
                        "check the receiver; `export -f` keeps trying, and resumes",
                    ) from None
                wait = max(
                    backoff * random.uniform(0.5, 1.5), min(failure.after or 0, _LONGEST_ASKED)
                )
                self.say(f"{self.receiver}: {failure}; trying again in {wait:.1f} s")
                sleep(wait)
                backoff = min(backoff * 2, _LONGEST_WAIT)

    def distrust(self, error: Exception) -> Refusal:
        """A certificate that fails will fail again."""
        fix = "name the certificate of its authority in SSL_CERT_FILE"
        return Refusal(f"cannot trust {self.receiver}: {error}", fix)
