"""Compiles the C source with the distribution's BCC, for kernels without BTF.

BCC runs in the system's own Python, in a process of its own: it need not match our interpreter,
and its memory is gone when the run starts. It only compiles; the loading is done here.
"""

import os
import subprocess
from pathlib import Path

from ..policy.errors import Refusal
from . import bpf, layout
from .libbpf import FORK, SYS_EXIT, load_refusal
from .probe import Loaded, Probe, close_all
from .settings import Settings

SYSTEM_PYTHON = "/usr/bin/python3"
MAX_PROCESSES = 65536
TRACEPOINTS = ("sched_process_exit", FORK, SYS_EXIT)

_NO_BCC = 3
_COMPILE = f"""
import sys
try:
    from bcc import BPF
except ImportError:
    sys.exit({_NO_BCC})
module = BPF(text=sys.stdin.read())
for tracepoint in sys.argv[1:]:
    print("code", module.dump_func("on_" + tracepoint).hex())
"""


def load_probe(settings: Settings) -> Probe:
    fds: list[int] = []
    try:
        for shape in (
            (bpf.BPF_MAP_TYPE_RINGBUF, 0, 0, settings.ring_bytes),
            (bpf.BPF_MAP_TYPE_ARRAY, 4, layout.SHARED_BYTES, 1, bpf.BPF_F_MMAPABLE),
            (bpf.BPF_MAP_TYPE_HASH, 4, layout.TAG_BYTES, MAX_PROCESSES),
            (bpf.BPF_MAP_TYPE_PERCPU_ARRAY, 4, layout.SCRATCH_BYTES, 1),
        ):
            fds.append(bpf.create_map(*shape))
        for code in compile_programs(source(*fds)):
            fds.append(bpf.load_raw_tracepoint(code))
        ring, shared, tags, *programs = map(os.dup, fds[:3] + fds[4:])  # not the scratch map
        loaded = Loaded(ring, shared, tags, dict(zip(TRACEPOINTS, programs, strict=True)))
        return Probe(loaded, settings.ring_bytes, with_btf=False, user=layout.ANY_USER)
    except OSError as error:
        raise load_refusal(error) from None
    finally:
        close_all(fds)


def source(ring: int, shared: int, tags: int, scratch: int) -> str:
    """One text, as BCC wants it, that names the maps by our descriptors."""
    package = Path(__file__).resolve().parent.parent
    folder = package / "bpf" if (package / "bpf").is_dir() else package.parent / "bpf"
    maps = f"ring_fd = {ring}, shared_fd = {shared}, tags_fd = {tags}, scratch_fd = {scratch}"
    parts = [(folder / name).read_text() for name in ("event.h", "bcc.h", "trace.bpf.c")]
    return "\n".join(["#define WITH_BCC", f"enum {{ {maps} }};", *parts])


def compile_programs(text: str) -> list[bytes]:
    """The instructions of each of `TRACEPOINTS`."""
    environment = {name: value for name, value in os.environ.items() if name.startswith("BCC_")}
    environment["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
    command = [SYSTEM_PYTHON, "-I", "-c", _COMPILE, *TRACEPOINTS]
    missing = Refusal(
        "BCC is not installed",
        "install the distribution's: apt install python3-bpfcc, or dnf install python3-bcc",
    )
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, text=True, env=environment, cwd="/"
        )
    except FileNotFoundError:
        raise missing from None
    if done.returncode == _NO_BCC:
        raise missing
    if os.environ.get("SEISIN_BPF_LOG"):
        os.write(2, done.stderr.encode())
    if done.returncode != 0:
        raise _compile_refusal(done.stdout + done.stderr)
    lines = done.stdout.splitlines()
    return [bytes.fromhex(line[5:]) for line in lines if line.startswith("code ")]


def _compile_refusal(output: str) -> Refusal:
    release = os.uname().release
    if "kernel headers" in output or "chdir(" in output:
        fix = f"install them: apt install linux-headers-{release}, or dnf install kernel-devel"
        return Refusal(f"BCC found no headers for Linux {release}", fix)
    first = next((line.strip() for line in output.splitlines() if "error" in line), "no message")
    fix = "install a BCC as new as the kernel; SEISIN_BPF_LOG=1 shows all its messages"
    return Refusal(f"BCC cannot compile against the headers of Linux {release}: {first}", fix)
