"""Compiles the C source with the distribution's BCC, for kernels without BTF.

BCC runs in the system's own Python, in a process of its own: it need not match our interpreter,
and its memory is gone when the run starts. It only compiles; the loading is done here.
"""

import os
import subprocess
from pathlib import Path

from ..base.errors import Refusal
from ..base.installation import data_folder
from . import cache
from .layout import ANY_USER
from .libbpf import FORK, SYS_EXIT
from .probe import Probe
from .programs import MAPS, BpfProgram, load_programs, load_refusal
from .settings import Settings

SYSTEM_PYTHON = "/usr/bin/python3"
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
    print("code", tracepoint, module.dump_func("on_" + tracepoint).hex())
"""


def load_probe(settings: Settings) -> Probe:
    sources = [str(path) for path in _sources()]
    try:
        loaded = cache.load("bcc", sources, settings.ring_bytes)
        if loaded is None:
            programs = compile_programs()
            loaded = load_programs(programs, settings.ring_bytes)
            cache.keep("bcc", sources, programs)
        return Probe(loaded, settings.ring_bytes, with_btf=False, user=ANY_USER)
    except OSError as error:
        raise load_refusal(error) from None


def _sources() -> list[Path]:
    return [Path(data_folder("bpf"), name) for name in ("event.h", "bcc.h", "trace.bpf.c")]


def compile_programs() -> list[BpfProgram]:
    numbers = ", ".join(f"{name}_number" for name in MAPS)
    text = f"#define WITH_BCC\nenum {{ {numbers} }};\n" + "".join(map(Path.read_text, _sources()))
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
    found = [line.split() for line in done.stdout.splitlines() if line.startswith("code ")]
    return [BpfProgram(tracepoint, 0, bytes.fromhex(code)) for _, tracepoint, code in found]


def _compile_refusal(output: str) -> Refusal:
    release = os.uname().release
    if "kernel headers" in output or "chdir(" in output:
        fix = f"install them: apt install linux-headers-{release}, or dnf install kernel-devel"
        return Refusal(f"BCC found no headers for Linux {release}", fix)
    first = next((line.strip() for line in output.splitlines() if "error" in line), "no message")
    fix = "install a BCC as new as the kernel; SEISIN_BPF_LOG=1 shows all its messages"
    return Refusal(f"BCC cannot compile against the headers of Linux {release}: {first}", fix)
