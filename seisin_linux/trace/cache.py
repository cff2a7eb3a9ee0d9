"""Keeps programs that were fitted to this kernel until it reboots.

Fitting is most of a load: libbpf searches all the kernel's types, and BCC runs a compiler. The
kernel still verifies what is loaded from here, and any doubt about a file means a fresh fitting.
"""

import marshal
import os

from .probe import Loaded
from .programs import BpfProgram, load_programs
from .settings import cache_folder

_FORMAT = 1


def load(name: str, sources: list[str], ring_bytes: int) -> Loaded | None:
    folder = cache_folder()
    if folder is None:
        return None
    try:
        with open(os.open(f"{folder}/{name}", os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            status = os.fstat(file.fileno())
            # Whoever can write this file chooses code that reads the kernel's memory.
            if status.st_uid != 0 or status.st_mode & 0o022:
                return None
            stamp, programs = marshal.loads(file.read())
        if stamp != _stamp(sources):
            return None
        return load_programs([BpfProgram(*fields) for fields in programs], ring_bytes)
    except (OSError, EOFError, ValueError, TypeError):
        return None


def keep(name: str, sources: list[str], programs: list[BpfProgram]) -> None:
    folder = cache_folder()
    if folder is None or os.geteuid() != 0:
        return
    fresh = f"{folder}/{name}.{os.urandom(6).hex()}"
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        with open(os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(marshal.dumps((_stamp(sources), [tuple(p) for p in programs])))
        os.replace(fresh, f"{folder}/{name}")
    except OSError:
        if os.path.exists(fresh):
            os.unlink(fresh)


def _stamp(sources: list[str]) -> tuple[int, bytes, list[tuple[int, int, int]]]:
    with open("/proc/sys/kernel/random/boot_id", "rb") as boot:
        files = [(s.st_ino, s.st_size, s.st_ctime_ns) for s in map(os.stat, sources)]
        return _FORMAT, boot.read(), files
