"""`doctor`'s report: what can be enforced, and which tracer would watch."""

import ctypes
import os
import re
import socket
from collections.abc import Iterator
from typing import NamedTuple

from ..base.errors import Refusal
from ..linux.features import read_setting
from ..policy.parse.load import find_policy, working_folder
from ..policy.rules.context import state_dir_for
from ..trace.choice import may_load_programs, open_tracer
from ..trace.libbpf import KERNEL_BTF
from ..trace.settings import read_settings, service_socket
from . import enforcement
from .enforcement import Diagnosis, refused

_LOCKDOWN = "/sys/kernel/security/lockdown"


class MachineReport(NamedTuple):
    kernel: str
    machine: str
    abi: int | None  # None without Landlock
    broker: bool
    tracer: str  # what `--tracer auto` takes: ebpf, bcc, seccomp or off
    findings: tuple[Diagnosis, ...]

    @property
    def status(self) -> int:
        statuses = {finding.status for finding in self.findings}
        return 2 if "fatal" in statuses else int("problem" in statuses)


def examine(policy: str | None, state_dir: str | None) -> MachineReport:
    root = _root(policy)
    read_settings()  # a bad setting is bad input, and no fault of the machine
    features, landlock = enforcement.try_landlock()
    findings = [landlock, *(enforcement.older_abi(features) if features else ())]
    findings += enforcement.try_broker(features)
    findings += enforcement.try_folders(root, state_dir_for(root, state_dir))
    findings += [_btf(), _libbpf(), _lockdown(), _service(), *_try_tracers()]
    works = {finding.check for finding in findings if finding.status == "ok"}
    broker = works >= {"landlock", "seccomp", "yama"}
    tracer = next((t for t in ("ebpf", "bcc") if t in works), "seccomp" if broker else "off")
    system = os.uname()
    abi = features.abi if features else None
    return MachineReport(system.release, system.machine, abi, broker, tracer, tuple(findings))


def _root(policy: str | None) -> str:
    """The policy is not parsed, and not needed: people ask before they have one."""
    try:
        path = find_policy(policy)
    except Refusal:
        return working_folder()
    if policy and not os.path.exists(path):
        raise Refusal("there is no such policy", "check the path after --policy", file=path)
    return os.path.realpath(os.path.dirname(path))


def _btf() -> Diagnosis:
    if os.path.exists(KERNEL_BTF):
        return Diagnosis("btf", "ok", "the kernel describes its types")
    fix = "for eBPF, use --tracer bcc as root, or a kernel built with CONFIG_DEBUG_INFO_BTF"
    return Diagnosis("btf", "note", f"this kernel has no BTF ({KERNEL_BTF})", fix)


def _libbpf() -> Diagnosis:
    try:
        ctypes.CDLL("libbpf.so.1")
    except OSError:
        fix = "sudo apt install libbpf1, or sudo dnf install libbpf"
        return Diagnosis("libbpf", "note", "libbpf.so.1 is missing, or does not load", fix)
    return Diagnosis("libbpf", "ok", "libbpf.so.1 loads")


def _lockdown() -> Diagnosis:
    chosen = re.search(r"\[(\w+)\]", read_setting(_LOCKDOWN))
    if not chosen:
        return Diagnosis("lockdown", "ok", "the kernel reports none")
    if chosen[1] != "confidentiality":
        return Diagnosis("lockdown", "ok", f"its mode, {chosen[1]}, allows eBPF")
    cause = "its confidentiality mode keeps eBPF from reading the kernel's memory"
    return Diagnosis("lockdown", "note", cause, "for eBPF, boot with lockdown=integrity")


def _service() -> Diagnosis:
    path = service_socket()
    if not os.path.exists(path):
        fix = "for eBPF without root: sudo seisin-linux service install"
        return Diagnosis("service", "note", "the tracer service is not running", fix)
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(path)
    except OSError as error:
        cause = f"the tracer service does not answer at {path}: {error.strerror or error}"
        return Diagnosis("service", "note", cause, "restart it: sudo seisin-linux service install")
    return Diagnosis("service", "ok", f"the tracer service listens at {path}")


def _try_tracers() -> Iterator[Diagnosis]:
    """In `auto`'s order. BCC takes seconds, so it is tried only where it would be used."""
    for name in ("ebpf", "bcc") if may_load_programs() else ("ebpf",):
        try:
            tracer = open_tracer(name)
        except Refusal as refusal:
            yield refused(name, "note", refusal)
            continue
        point = "Landlock's tracepoints" if tracer.exact else "the exit of system calls"
        tracer.close()
        yield Diagnosis(name, "ok", f"the programs load, and attach to {point}")
        return
