"""Opens the tracer that the user asked for, or the first that works on this machine."""

import os

from ..base.errors import Refusal
from .settings import Settings, read_settings, service_socket
from .tracer import Tracer

_CAP_SYS_ADMIN = 1 << 21
_CAP_PERFMON_AND_BPF = 0b11 << 38


def open_tracer(choice: str = "auto") -> Tracer:
    """Open `ebpf` (here, else through the service) or `bcc`; `auto` takes the first that works.

    Call it before dropping privileges. If none works, the first one's Refusal is raised.
    """
    settings = read_settings()
    if os.uname().machine not in ("x86_64", "aarch64"):
        raise Refusal("eBPF tracing is built for x86-64 and arm64 only", "use --tracer seccomp")
    privileged = may_load_programs()
    ways = []
    if choice != "bcc" and privileged:
        ways.append(_with_libbpf)
    if choice != "bcc" and os.path.exists(service_socket()):
        ways.append(_through_service)
    if choice != "ebpf" and privileged:
        ways.append(_with_bcc)
    refusals = []
    for way in ways:
        try:
            return way(settings)
        except Refusal as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    if choice == "bcc":
        raise Refusal("the bcc tracer needs root", "run with sudo")
    fix = "run with sudo, or install the service once: sudo seisin-linux service install"
    raise Refusal("eBPF needs root or the tracer service", fix)


def import_tracer() -> None:
    """Call it before `open_tracer` runs in a thread: two threads that import slow each other."""
    if may_load_programs():
        from . import libbpf, reader  # noqa: F401


def may_load_programs() -> bool:
    try:
        with open("/proc/self/status", "rb") as status:
            held = int(status.read().partition(b"\nCapEff:")[2].split()[0], 16)
    except OSError:
        return os.geteuid() == 0
    return bool(held & _CAP_SYS_ADMIN) or held & _CAP_PERFMON_AND_BPF == _CAP_PERFMON_AND_BPF


def _with_libbpf(settings: Settings) -> Tracer:
    from .libbpf import load_probe
    from .reader import Reader

    return Reader("ebpf", load_probe(settings))


def _through_service(settings: Settings) -> Tracer:
    from .reader import Reader
    from .service.client import RemoteProbe

    return Reader("ebpf", RemoteProbe(service_socket(), settings))


def _with_bcc(settings: Settings) -> Tracer:
    from .bcc import load_probe
    from .reader import Reader

    return Reader("bcc", load_probe(settings))
