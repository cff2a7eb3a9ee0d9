"""Loads instructions that already fit this kernel: from BCC, or as libbpf once relocated them."""

import errno
import os
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base.errors import Refusal
from . import bpf, layout
from .probe import Loaded, close_all

MAPS = ("ring", "shared", "tags", "scratch")
MAX_PROCESSES = 65536  # of one run, where there is no task storage

_LOAD_64 = 0x18
_OF_MAP, _OF_FUNCTION = 1, 4  # BPF_PSEUDO_MAP_FD, BPF_PSEUDO_FUNC

# The kernel wants types for task storage and for callbacks; these are the least that it takes.
_INT, _TAG, _FUNCTION = 1, 2, 4
_NAMES = b"\0int\0seisin\0"
_TYPES = struct.pack(
    "=16I",
    *(1, 1 << 24, 4, 1 << 24 | 32),  # int
    *(0, 3 << 24, 0, _INT, _INT, layout.TAG_BYTES // 4),  # int[], as large as a tag
    *(0, 13 << 24, _INT),  # int (void)
    *(5, 12 << 24, 3),  # static int seisin(void)
)
_BTF = struct.pack("=HBB5I", 0xEB9F, 1, 0, 24, 0, len(_TYPES), len(_TYPES), len(_NAMES))


class BpfProgram(NamedTuple):
    tracepoint: str
    target: int  # the tracepoint's type in the kernel's BTF; 0 for a program that uses no BTF
    code: bytes  # it names each map by its place in MAPS


def load_programs(programs: Sequence[BpfProgram], ring_bytes: int) -> Loaded:
    fds: list[int] = []

    def held(fd: int) -> int:
        fds.append(fd)
        return fd

    try:
        btf = held(bpf.load_btf(_BTF + _TYPES + _NAMES)) if programs[0].target else None
        shared = (bpf.BPF_MAP_TYPE_ARRAY, 4, layout.SHARED_BYTES, 1, bpf.BPF_F_MMAPABLE)
        maps = [
            held(bpf.create_map(bpf.BPF_MAP_TYPE_RINGBUF, 0, 0, ring_bytes)),
            held(bpf.create_map(*shared)),
            held(_create_tags(btf)),
            held(bpf.create_map(bpf.BPF_MAP_TYPE_PERCPU_ARRAY, 4, layout.SCRATCH_BYTES, 1)),
        ]
        loaded = {program.tracepoint: held(_load(program, maps, btf)) for program in programs}
        kept = {tracepoint: os.dup(fd) for tracepoint, fd in loaded.items()}
        return Loaded(os.dup(maps[0]), os.dup(maps[1]), os.dup(maps[2]), kept)
    finally:
        close_all(fds)


def _create_tags(btf: int | None) -> int:
    if btf is None:
        return bpf.create_map(bpf.BPF_MAP_TYPE_HASH, 4, layout.TAG_BYTES, MAX_PROCESSES)
    return bpf.create_task_storage(layout.TAG_BYTES, btf, _INT, _TAG)


def _load(program: BpfProgram, maps: list[int], btf: int | None) -> int:
    code = renumber_maps(program.code, range(len(MAPS)), maps)
    if btf is None:
        return bpf.load_raw_tracepoint(code)
    starts = {0} | {place + 1 + distance for place, distance in _constants(code, _OF_FUNCTION)}
    functions = [(start, _FUNCTION) for start in sorted(starts)]
    return bpf.load_btf_tracepoint(code, program.target, btf, functions)


def renumber_maps(code: bytes, old: Sequence[int], new: Sequence[int]) -> bytes:
    changed = bytearray(code)
    for place, number in _constants(code, _OF_MAP):
        struct.pack_into("=i", changed, 8 * place + 4, new[old.index(number)])
    return bytes(changed)


def _constants(code: bytes, kind: int) -> Iterator[tuple[int, int]]:
    """The place and the value of each instruction that loads a constant of this kind."""
    opcodes, place = code[::8], -1
    while (place := opcodes.find(_LOAD_64, place + 1)) >= 0:
        if code[8 * place + 1] >> 4 == kind:
            yield place, struct.unpack_from("=i", code, 8 * place + 4)[0]


def load_refusal(error: OSError) -> Refusal:
    fixes = {
        errno.EPERM: "allow bpf(2) in this container, or leave lockdown's confidentiality mode",
        errno.ENOMEM: "set SEISIN_BPF_RING to fewer bytes",
    }
    fix = fixes.get(error.errno or 0, "see why with SEISIN_BPF_LOG=1, or use --tracer seccomp")
    return Refusal(f"the kernel did not take the eBPF programs: {error.strerror}", fix)
