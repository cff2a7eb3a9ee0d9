"""Loads the prebuilt object through the system's libbpf, at the best attach point there is."""

import ctypes
import errno
import os
import struct

from ..base.errors import Refusal
from . import bpf, cache
from .layout import ANY_USER
from .probe import Loaded, Probe
from .programs import MAPS, BpfProgram, load_refusal, renumber_maps
from .settings import Settings

OBJECT = os.path.join(os.path.dirname(__file__), "trace.bpf.o")
KERNEL_BTF = "/sys/kernel/btf/vmlinux"
FORK = "sched_process_fork"
SYS_EXIT = "sys_exit"
FILES = "landlock_deny_access_fs"
SIBLINGS = (
    "landlock_deny_access_net",
    "landlock_deny_scope_abstract_unix_socket",
    "landlock_deny_scope_signal",
)

_POINTER, _TEXT, _INT = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
_FUNCTIONS = {
    "libbpf_set_print": (_POINTER, _POINTER),
    "bpf_object__open_file": (_POINTER, _TEXT, _POINTER),
    "bpf_object__find_map_by_name": (_POINTER, _POINTER, _TEXT),
    "bpf_object__find_program_by_name": (_POINTER, _POINTER, _TEXT),
    "bpf_object__load": (_INT, _POINTER),
    "bpf_object__close": (None, _POINTER),
    "bpf_map__set_max_entries": (_INT, _POINTER, ctypes.c_uint32),
    "bpf_map__fd": (_INT, _POINTER),
    "bpf_program__set_autoload": (_INT, _POINTER, ctypes.c_bool),
    "bpf_program__insns": (_POINTER, _POINTER),
    "bpf_program__insn_cnt": (ctypes.c_size_t, _POINTER),
    "bpf_program__fd": (_INT, _POINTER),
}


def load_probe(settings: Settings, user: int = ANY_USER) -> Probe:
    if not os.path.exists(KERNEL_BTF):
        fix = "use --tracer bcc, or a kernel built with CONFIG_DEBUG_INFO_BTF"
        raise Refusal(f"this kernel has no BTF ({KERNEL_BTF})", fix)
    name = "ebpf-sys_exit" if settings.force_sys_exit else "ebpf"
    try:
        loaded = cache.load(name, [OBJECT], settings.ring_bytes)
        if loaded is None:
            loaded, programs = _load_best(settings)
            if all(program.target for program in programs):
                cache.keep(name, [OBJECT], programs)
        return Probe(loaded, settings.ring_bytes, with_btf=True, user=user)
    except OSError as error:
        raise load_refusal(error) from None


def _load_best(settings: Settings) -> tuple[Loaded, list[BpfProgram]]:
    library = _library()
    choices: list[tuple[str, ...]] = [(FORK, SYS_EXIT)]
    if not settings.force_sys_exit and _kernel_names(FILES):
        # A program does not load if its tracepoint has other arguments than it expects.
        choices[:0] = [(FORK, FILES, *SIBLINGS), (FORK, FILES)]
    while True:
        try:
            return _load(library, choices.pop(0), settings.ring_bytes)
        except OSError as error:
            if not choices or error.errno in (errno.EPERM, errno.ENOMEM):
                raise


def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libbpf.so.1", use_errno=True)
    except OSError:
        fix = "install it: apt install libbpf1, or dnf install libbpf"
        raise Refusal("libbpf.so.1 is not installed", fix) from None
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    if not os.environ.get("SEISIN_BPF_LOG"):
        library.libbpf_set_print(None)
    return library


def _kernel_names(tracepoint: str) -> bool:
    """Whether the kernel's BTF mentions it. Searching the strings is far cheaper than parsing."""
    with open(KERNEL_BTF, "rb") as btf:
        header_bytes, strings_at = struct.unpack("=4xI8xI", btf.read(20))
        btf.seek(header_bytes + strings_at)
        return f"\0btf_trace_{tracepoint}\0".encode() in btf.read()


def _load(
    library: ctypes.CDLL, tracepoints: tuple[str, ...], ring_bytes: int
) -> tuple[Loaded, list[BpfProgram]]:
    handle = library.bpf_object__open_file(os.fsencode(OBJECT), None)
    if not handle:
        cause = f"cannot open the eBPF object: {os.strerror(ctypes.get_errno())}"
        fix = "reinstall seisin-linux; in a checkout, run: python hatch_build.py"
        raise Refusal(cause, fix, file=OBJECT)
    try:
        maps = [library.bpf_object__find_map_by_name(handle, f"{n}_map".encode()) for n in MAPS]
        library.bpf_map__set_max_entries(maps[0], ring_bytes)
        programs = {
            name: library.bpf_object__find_program_by_name(handle, f"on_{name}".encode())
            for name in (FORK, SYS_EXIT, FILES, *SIBLINGS)
        }
        for name, program in programs.items():
            library.bpf_program__set_autoload(program, name in tracepoints)
        if failure := -library.bpf_object__load(handle):
            raise OSError(failure, os.strerror(failure))
        map_fds = [library.bpf_map__fd(map_) for map_ in maps]
        fitted = [_fitted(library, name, programs[name], map_fds) for name in tracepoints]
        ring, shared, tags = map(os.dup, map_fds[:3])
        kept = {name: os.dup(library.bpf_program__fd(programs[name])) for name in tracepoints}
        return Loaded(ring, shared, tags, kept), fitted
    finally:
        library.bpf_object__close(handle)


def _fitted(library: ctypes.CDLL, tracepoint: str, program: int, map_fds: list[int]) -> BpfProgram:
    """A program as libbpf left it, with this kernel's offsets in its instructions."""
    size = 8 * library.bpf_program__insn_cnt(program)
    code = ctypes.string_at(library.bpf_program__insns(program), size)
    target = bpf.attach_target(library.bpf_program__fd(program))
    return BpfProgram(tracepoint, target, renumber_maps(code, map_fds, range(len(MAPS))))
