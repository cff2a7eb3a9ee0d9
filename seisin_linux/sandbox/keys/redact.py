"""Mask key values in a stream of bytes, wherever its chunks happen to end."""

import os
from collections.abc import Callable, Iterable

MASK = b"[redacted]"
# Masking a shorter value would garble ordinary output, and show the value by its gaps.
MIN_LENGTH = 6
# So few bytes give nothing away, and ordinary output often ends in them by chance.
_HARMLESS_START = 3


class Redactor:
    """Holds back only an end of the stream that could be the start of a key."""

    def __init__(self, secrets: Iterable[bytes]):
        self._secrets = {secret for secret in secrets if len(secret) >= MIN_LENGTH}
        self._held = b""
        self._done = 0  # how much of `_held` was already passed on or masked
        self._in_mask = False

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        starts = (unfinished(data, secret) for secret in self._secrets)
        return self._emit(data, min(starts, default=len(data)))

    def finish(self) -> bytes:
        return self._emit(self._held, len(self._held))

    @property
    def can_release(self) -> bool:
        return self._done < len(self._held) <= _HARMLESS_START

    def release(self) -> bytes:
        """Pass on a short held end, such as a prompt's. If a key follows, its rest is masked."""
        if not self.can_release:
            return b""
        released = self._held[self._done :]
        self._done, self._in_mask = len(self._held), False
        return released

    def _emit(self, data: bytes, cut: int) -> bytes:
        parts, position = [], self._done
        for start, end in sorted(s for key in self._secrets for s in _spans(data, key, cut)):
            if end <= position:
                continue
            if start >= position or not self._in_mask:
                parts += [data[position:start], MASK]
            position, self._in_mask = end, True
        if position < cut:
            parts.append(data[position:cut])
            position, self._in_mask = cut, False
        self._held, self._done = data[cut:], position - cut
        return b"".join(parts)


def text_masker(secrets: Iterable[bytes]) -> Callable[[str], str] | None:
    """Masks names, for the journal. None if there is nothing to mask."""
    texts = {os.fsdecode(secret) for secret in secrets if len(secret) >= MIN_LENGTH}
    # Host names are journalled in lower case.
    longest_first = sorted(texts | {text.lower() for text in texts}, key=len, reverse=True)

    def mask(name: str) -> str:
        for text in longest_first:
            name = name.replace(text, MASK.decode())
        return name

    return mask if texts else None


def _spans(data: bytes, secret: bytes, before: int) -> Iterable[tuple[int, int]]:
    start = data.find(secret)
    while 0 <= start < before:
        yield start, start + len(secret)
        start = data.find(secret, start + 1)


def unfinished(data: bytes, secret: bytes) -> int:
    """Where the longest end of `data` begins that is a proper start of `secret`."""
    view = memoryview(data)
    start = data.find(secret[0], max(0, len(data) - len(secret) + 1))
    while start >= 0 and not secret.startswith(view[start:]):
        start = data.find(secret[0], start + 1)
    return len(data) if start < 0 else start
