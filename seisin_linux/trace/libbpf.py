"""Loads the prebuilt object through the system's libbpf, at the best attach point there is."""

import ctypes
import errno
import os
import struct

from ..policy.errors import Refusal
from .layout import ANY_USER
from .probe import Loaded, Probe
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
    "bpf_program__fd": (_INT, _POINTER),
}


def load_probe(settings: Settings, user: int = ANY_USER) -> Probe:
    library = _library()
    choices: list[tuple[str, ...]] = [(FORK, SYS_EXIT)]
    if _kernel_names(FILES) and not settings.force_sys_exit:
        # A program does not load if its tracepoint has other arguments than it expects.
        choices[:0] = [(FORK, FILES, *SIBLINGS), (FORK, FILES)]
    while True:
        try:
            loaded = _load(library, choices.pop(0), settings.ring_bytes)
            return Probe(loaded, settings.ring_bytes, with_btf=True, user=user)
        except OSError as error:
            if not choices or error.errno in (errno.EPERM, errno.ENOMEM):
                raise load_refusal(error) from None


def load_refusal(error: OSError) -> Refusal:
    fixes = {
        errno.EPERM: "allow bpf(2) in this container, or leave kernel lockdown's confidentiality mode",
        errno.ENOMEM: "set SEISIN_BPF_RING to fewer bytes",
    }
    fix = fixes.get(error.errno or 0, "see why with SEISIN_BPF_LOG=1, or use --tracer seccomp")
    return Refusal(f"the kernel did not take the eBPF programs: {error.strerror}", fix)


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
    wanted = f"\0btf_trace_{tracepoint}\0".encode()
    try:
        with open(KERNEL_BTF, "rb") as btf:
            header_bytes, strings_at = struct.unpack("=4xI8xI", btf.read(20))
            btf.seek(header_bytes + strings_at)
            tail = b""
            while chunk := btf.read(1 << 16):
                if wanted in tail + chunk:
                    return True
                tail = chunk[-len(wanted) :]
    except OSError:
        fix = "use --tracer bcc, or a kernel built with CONFIG_DEBUG_INFO_BTF"
        raise Refusal(f"this kernel has no BTF ({KERNEL_BTF})", fix) from None
    return False


def _load(library: ctypes.CDLL, tracepoints: tuple[str, ...], ring_bytes: int) -> Loaded:
    handle = library.bpf_object__open_file(os.fsencode(OBJECT), None)
    if not handle:
        cause = f"cannot open the eBPF object: {os.strerror(ctypes.get_errno())}"
        fix = "reinstall seisin-linux; in a checkout, run: python hatch_build.py"
        raise Refusal(cause, fix, file=OBJECT)
    try:
        ring, shared, tags = (
            library.bpf_object__find_map_by_name(handle, name)
            for name in (b"ring_map", b"shared_map", b"tags_map")
        )
        library.bpf_map__set_max_entries(ring, ring_bytes)
        programs = {
            name: library.bpf_object__find_program_by_name(handle, f"on_{name}".encode())
            for name in (FORK, SYS_EXIT, FILES, *SIBLINGS)
        }
        for name, program in programs.items():
            library.bpf_program__set_autoload(program, name in tracepoints)
        if failure := -library.bpf_object__load(handle):
            raise OSError(failure, os.strerror(failure))
        ring, shared, tags = (os.dup(library.bpf_map__fd(m)) for m in (ring, shared, tags))
        kept = {name: os.dup(library.bpf_program__fd(programs[name])) for name in tracepoints}
        return Loaded(ring, shared, tags, kept)
    finally:
        library.bpf_object__close(handle)
