r"""The one escape for bytes that text cannot hold: `\xNN`, in the store and in every export."""

import re

# A backslash is escaped only where it would be misread, so that ordinary names stay as they are.
_UNSAFE = "[\0\ud800-\udfff]|\\\\(?=x[0-9a-f]{2})"
_ESCAPED = rb"\\x([0-9a-f]{2})"


def escape(text: str) -> str:
    if text.isprintable() and "\\x" not in text:
        return text
    return re.sub(_UNSAFE, lambda found: escape_character(found[0]), text)


def escape_unprintable(text: str) -> str:
    """The same escape, also for line ends and controls: for formats that cannot quote them."""
    if text.isprintable():
        return escape(text)
    return "".join(c if c.isprintable() else escape_character(c) for c in escape(text))


def escape_character(character: str) -> str:
    errors = "surrogateescape" if "\udc80" <= character <= "\udcff" else "surrogatepass"
    return "".join(f"\\x{byte:02x}" for byte in character.encode("utf-8", errors))


def unescape(text: str) -> str:
    if "\\x" not in text:
        return text
    raw = re.sub(_ESCAPED, lambda found: bytes([int(found[1], 16)]), text.encode())
    return raw.decode("utf-8", "surrogateescape")
