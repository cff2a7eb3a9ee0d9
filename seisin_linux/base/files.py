"""Reads files as people save them, up to a limit, and replaces files in one step."""

import codecs
import os
import stat
from contextlib import suppress
from itertools import islice

from .errors import Refusal

# What Windows calls "Unicode". Everything else is read as UTF-8.
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_MOST_NAMES = 500
_BOM = "\ufeff"


def read_limited(path: str, limit: int) -> bytes:
    """Read a regular file of at most `limit` bytes, or refuse."""
    try:
        # O_NONBLOCK: a FIFO in the file's place must not hang us.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            found = os.fstat(fd)
            if not stat.S_ISREG(found.st_mode):
                raise Refusal("this is not a regular file", "name a file", file=path)
            with open(fd, "rb", closefd=False) as file:
                # A read sets aside all that it asks for, which `ulimit -v` may not allow.
                data = file.read(min(found.st_size, limit) + 1)
                if len(data) > found.st_size:  # it has grown, or lies in /proc
                    data += file.read(limit + 1 - len(data))
        finally:
            os.close(fd)
    except OSError as error:
        cause = f"cannot read it: {error.strerror}"
        raise Refusal(cause, "check the path and its permissions", file=path) from None
    if len(data) > limit:
        raise Refusal(f"it is larger than the limit of {limit:,} bytes", "shorten it", file=path)
    return data


def lowered_names_in(folder: str) -> set[str] | None:
    """One listing spares a look at each name that is gone. It is in lower case, which some file
    systems do not tell from upper. None where it cannot rule a name out."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in islice(entries, _MOST_NAMES)]
    except (FileNotFoundError, NotADirectoryError):
        return set()
    except (OSError, ValueError):
        return None
    is_sure = len(names) < _MOST_NAMES and all(map(str.isascii, names))
    return set(map(str.lower, names)) if is_sure else None


def as_text(data: bytes, errors: str = "strict") -> str:
    """The one way from a file's bytes to its text: without a BOM, and with its own line ends."""
    return data.decode(_UTF16.get(data[:2], "utf-8"), errors).lstrip(_BOM)


def encoded_like(old: bytes, text: str) -> bytes:
    """The reverse of `as_text`, with the encoding and the BOM that `old` has."""
    encoding = _UTF16.get(old[:2], "utf-8")
    return ((_BOM if old.startswith(_BOM.encode(encoding)) else "") + text).encode(encoding)


def decode(data: bytes, path: str) -> str:
    """The text with a newline for every line end, or a refusal that names the line."""
    try:
        text = as_text(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{data[error.start]:02x} is not UTF-8"
        raise Refusal(cause, "save the file as UTF-8", file=path, line=line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str, limit: int) -> str:
    return decode(read_limited(path, limit), path)


def write_atomically(path: str, data: bytes, mode: int = 0o666) -> None:
    """A crash leaves the old file or the new, never a part. A file that exists keeps its mode."""
    fresh = f"{os.path.dirname(path) or '.'}/.seisin-{os.urandom(6).hex()}"
    fd = os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(fd, "wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(fd, stat.S_IMODE(os.stat(path).st_mode))
            file.write(data)
            file.flush()
            os.fsync(fd)
        os.replace(fresh, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(fresh)
        raise
