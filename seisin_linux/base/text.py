"""Names as agents pick them, made safe to print."""

_SHORT = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def printable(text: str) -> str:
    """Escape all that could move a cursor, break a line or reorder text on a screen."""
    if text.isprintable() and "\\" not in text:
        return text
    return "".join(_SHORT.get(c) or (c if c.isprintable() else _escape(ord(c))) for c in text)


def quoted(text: str) -> str:
    """A user's word, fit to stand in a message."""
    return f"`{printable(text if len(text) <= 80 else text[:77] + '...')}`"


def _escape(code: int) -> str:
    if 0xDC80 <= code <= 0xDCFF:  # a byte that is not UTF-8, as os.fsdecode keeps it
        return f"\\x{code - 0xDC00:02x}"
    if code < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
