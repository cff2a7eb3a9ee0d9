"""SHA-256, without loading OpenSSL until there is enough to hash: that takes some milliseconds."""

import sys
from collections.abc import Callable
from typing import Protocol


class Hash(Protocol):
    def hexdigest(self) -> str: ...


Hasher = Callable[[bytes], Hash]


def bulk_sha256() -> Hasher:
    import hashlib

    return hashlib.sha256


try:
    sha256: Hasher = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:  # some distributions build Python without its own hashes
    sha256 = bulk_sha256()
