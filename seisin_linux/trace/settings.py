"""The tracers' settings, which come from the environment."""

import os
from typing import NamedTuple

from ..base.errors import Refusal

DEFAULT_RING = 8 << 20
MAX_RING = 1 << 30
DEFAULT_SOCKET = "/run/seisin-linux-tracer/socket"
DEFAULT_CACHE = "/run/seisin-linux-bpf"


class Settings(NamedTuple):
    ring_bytes: int = DEFAULT_RING
    force_sys_exit: bool = False


def read_settings() -> Settings:
    attach = os.environ.get("SEISIN_BPF_ATTACH", "").strip() or "auto"
    if attach not in ("auto", "sys_exit"):
        raise Refusal(f"SEISIN_BPF_ATTACH is {attach!r}", "set it to auto or sys_exit")
    ring = os.environ.get("SEISIN_BPF_RING", "").strip() or str(DEFAULT_RING)
    if not (ring.isascii() and ring.isdigit() and len(ring) < 12 and 0 < int(ring) <= MAX_RING):
        raise Refusal(f"SEISIN_BPF_RING is {ring!r}", f"give a number of bytes up to {MAX_RING}")
    return Settings(ring_size(int(ring)), attach == "sys_exit")


def ring_size(wanted: int) -> int:
    """The kernel takes only a power of two of whole pages."""
    return max(os.sysconf("SC_PAGE_SIZE"), 1 << (wanted - 1).bit_length())


def service_socket() -> str:
    return os.environ.get("SEISIN_SERVICE") or DEFAULT_SOCKET


def cache_folder() -> str | None:
    folder = os.environ.get("SEISIN_BPF_CACHE") or DEFAULT_CACHE
    return None if folder == "off" else folder
