"""The few bpf(2) commands that need no library. Each raises OSError."""

import ctypes
import os
import struct

from ..linux.syscalls import MACHINE

BPF_MAP_TYPE_HASH = 1
BPF_MAP_TYPE_ARRAY = 2
BPF_MAP_TYPE_PERCPU_ARRAY = 6
BPF_MAP_TYPE_RINGBUF = 27
BPF_F_MMAPABLE = 0x400

_BPF_MAP_CREATE = 0
_BPF_MAP_UPDATE_ELEM = 2
_BPF_PROG_LOAD = 5
_BPF_OBJ_GET_INFO_BY_FD = 15
_BPF_RAW_TRACEPOINT_OPEN = 17
_BPF_BTF_LOAD = 18
_BPF_PROG_TYPE_RAW_TRACEPOINT = 17
_BPF_PROG_TYPE_TRACING = 26
_BPF_TRACE_RAW_TP = 23
_BPF_MAP_TYPE_TASK_STORAGE = 29
_BPF_F_NO_PREALLOC = 1
_LICENCE = b"Dual BSD/GPL\0"
_RECURSION_MISSES, _ATTACH_BTF_ID = 208, 224  # offsets in struct bpf_prog_info
_NR_BPF = 321 if MACHINE == "x86_64" else 280

_libc = ctypes.CDLL(None, use_errno=True)


def _bpf(command: int, layout: str, *fields: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    values = [f if isinstance(f, int | bytes) else ctypes.addressof(f) for f in fields]
    attr = _buffer(struct.pack(layout, *values))
    result: int = _libc.syscall(_NR_BPF, command, attr, len(attr))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _buffer(data: bytes) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(data, len(data))


def create_map(kind: int, key: int, value: int, entries: int, flags: int = 0) -> int:
    return _bpf(_BPF_MAP_CREATE, "=5I", kind, key, value, entries, flags)


def create_task_storage(value: int, btf: int, key_type: int, value_type: int) -> int:
    shape = (_BPF_MAP_TYPE_TASK_STORAGE, 4, value, 0, _BPF_F_NO_PREALLOC)
    return _bpf(_BPF_MAP_CREATE, "=5I28x3I", *shape, btf, key_type, value_type)


def load_btf(data: bytes) -> int:
    return _bpf(_BPF_BTF_LOAD, "=Q8xI", _buffer(data), len(data))


def update_map(fd: int, key: bytes, value: bytes) -> None:
    _bpf(_BPF_MAP_UPDATE_ELEM, "=I4xQQQ", fd, _buffer(key), _buffer(value), 0)


def load_raw_tracepoint(code: bytes) -> int:
    kind = _BPF_PROG_TYPE_RAW_TRACEPOINT
    return _bpf(_BPF_PROG_LOAD, "=IIQQ", kind, len(code) // 8, _buffer(code), _buffer(_LICENCE))


def load_btf_tracepoint(
    code: bytes, target: int, btf: int, functions: list[tuple[int, int]]
) -> int:
    """`target` is the tracepoint's type in the kernel; `functions` are (start, type in `btf`)."""
    program = (_BPF_PROG_TYPE_TRACING, len(code) // 8, _buffer(code), _buffer(_LICENCE))
    table = _buffer(b"".join(struct.pack("=II", *function) for function in functions))
    rest = (b"seisin", _BPF_TRACE_RAW_TP, btf, 8, table, len(functions), target)
    return _bpf(_BPF_PROG_LOAD, "=IIQQ24x16s4xIIIQI16xI", *program, *rest)


def attach(program: int, tracepoint: str | None = None) -> int:
    """Attach until the returned descriptor closes. A program with BTF knows its own tracepoint."""
    name = _buffer(tracepoint.encode() + b"\0") if tracepoint else 0
    return _bpf(_BPF_RAW_TRACEPOINT_OPEN, "=QI4x", name, program)


def attach_target(program: int) -> int:
    """The kernel's BTF type that a program was loaded for; 0 where the kernel does not tell."""
    return _info(program, _ATTACH_BTF_ID, 4)


def misses(program: int) -> int:
    """How often the kernel skipped it, because a preempted run of it held that CPU."""
    return _info(program, _RECURSION_MISSES, 8)


def _info(program: int, offset: int, size: int) -> int:
    info = _buffer(bytes(offset + size))
    _bpf(_BPF_OBJ_GET_INFO_BY_FD, "=IIQ", program, len(info), info)
    return int.from_bytes(info.raw[offset:], "little")
