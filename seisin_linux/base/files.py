"""Reads files as people save them, up to a limit."""

import codecs
import os
import stat

from .errors import Refusal


def read_limited(path: str, limit: int) -> bytes:
    """Read a regular file of at most `limit` bytes, or refuse."""
    try:
        # O_NONBLOCK: a FIFO in the file's place must not hang us.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            if not stat.S_ISREG(os.fstat(fd).st_mode):
                raise Refusal("this is not a regular file", "name a file", file=path)
            with open(fd, "rb", closefd=False) as file:
                data = file.read(limit + 1)
        finally:
            os.close(fd)
    except OSError as error:
        cause = f"cannot read it: {error.strerror}"
        raise Refusal(cause, "check the path and its permissions", file=path) from None
    if len(data) > limit:
        raise Refusal(f"it is larger than the limit of {limit:,} bytes", "shorten it", file=path)
    return data


def decode(data: bytes, path: str) -> str:
    """Decode UTF-8 or UTF-16, with or without a BOM, and make every line end a newline."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{data[error.start]:02x} is not UTF-8"
        raise Refusal(cause, "save the file as UTF-8", file=path, line=line) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str, limit: int) -> str:
    return decode(read_limited(path, limit), path)
