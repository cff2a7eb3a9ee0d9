"""Mask keys in what a WebSocket's server sends (RFC 6455, section 5).

A message is passed on as it arrives, in fragments of our own, so none is held whole.
"""

from .stand_ins import Swap

_FINAL, _CONTROL, _OPCODE = 0x80, 0x08, 0x0F
_MASKED, _SHORT = 0x80, 125
_CONTROL_FRAMES = (0x88, 0x89, 0x8A)  # close, ping and pong, each final
_DATA_FRAMES = (0x00, 0x01, 0x02, 0x80, 0x81, 0x82)  # with no bit of an extension


class Frames:
    def __init__(self, mask: Swap):
        self._mask = mask
        self._buffer = bytearray()
        self._left = 0  # of the frame's payload
        self._opcode = self._final = 0

    def feed(self, chunk: bytes) -> bytes:
        self._buffer += chunk
        parts = []
        while self._buffer:
            if not self._left:
                if not (header := self._header()):
                    break
                first, size = header
                if first & _CONTROL:
                    parts.append(_frame(first, self._mask.whole(self._take(size))))
                    continue
                self._opcode |= first & _OPCODE
                self._final, self._left = first & _FINAL, size
            piece = self._take(self._left)
            self._left -= len(piece)
            final = 0 if self._left else self._final
            payload = self._mask.feed(piece) + (self._mask.finish() if final else b"")
            if payload or final:
                parts.append(_frame(final | self._opcode, payload))
                self._opcode = 0  # what follows continues it
        return b"".join(parts)

    def _header(self) -> tuple[int, int] | None:
        """Takes a frame's first byte and its size, once they and a control frame are all there."""
        if len(self._buffer) < 2:
            return None
        first, size = self._buffer[:2]
        is_known = first in _DATA_FRAMES or (first in _CONTROL_FRAMES and size <= _SHORT)
        if size & _MASKED or not is_known:
            raise ConnectionError("the server's frame is compressed or malformed")
        end = 2 + {126: 2, 127: 8}.get(size, 0)
        if len(self._buffer) < end + (size if first & _CONTROL else 0):
            return None
        extended = self._take(end)[2:]
        return first, int.from_bytes(extended) if extended else size

    def _take(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken


def _frame(first: int, payload: bytes) -> bytes:
    size = len(payload)
    if size <= _SHORT:
        return bytes([first, size]) + payload
    marker, width = (126, 2) if size < 1 << 16 else (127, 8)
    return bytes([first, marker]) + size.to_bytes(width) + payload
