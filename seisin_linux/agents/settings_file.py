"""Putting our hooks into an agent's own settings file, and taking them out, with nothing lost."""

import contextlib
import os

from ..base.errors import Refusal
from ..base.files import decode, encoded_like, read_limited, write_atomically
from . import settings
from .adapter import Adapter


def wire(adapter: Adapter, path: str) -> bool:
    """Says whether the file changed, as `unwire` does."""
    data, text = _read(path)
    return _save(path, data, text, adapter.wired(text, path))


def unwire(adapter: Adapter, path: str) -> bool:
    data, text = _read(path)
    return text is not None and _save(path, data, text, adapter.unwired(text, path))


def is_wired(adapter: Adapter, path: str) -> bool:
    text = _read(path)[1]
    return text is not None and adapter.unwired(text, path) != text


def _read(path: str) -> tuple[bytes, str | None]:
    if not os.path.exists(path):
        return b"", None
    data = read_limited(path, settings.MAX_BYTES)
    return data, decode(data, path)


def _save(path: str, old_data: bytes, old: str | None, new: str | None) -> bool:
    if new == old:
        return False
    try:
        if new is None and not os.path.islink(path):
            os.unlink(path)
            with contextlib.suppress(OSError):
                os.rmdir(os.path.dirname(path))
        else:
            _replace(os.path.realpath(path), old_data, new or "{}\n")
    except OSError as error:
        cause = f"cannot write it: {error.strerror}"
        raise Refusal(cause, "check its permissions, and its folder's", file=path) from None
    return True


def _replace(path: str, old: bytes, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    write_atomically(
        path, encoded_like(old, text.replace("\n", "\r\n") if b"\r\n" in old else text)
    )
