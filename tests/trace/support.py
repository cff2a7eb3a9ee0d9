"""A small Landlock sandbox and a tracer on it, with no supervisor in between."""

import contextlib
import os
import subprocess
import sys
from collections import Counter
from typing import NamedTuple

from tests.support import need

# Confines itself to writing in `own` and not reading `secret`, once its parent says so.
PRELUDE = """
import ctypes, errno, os, socket, struct, sys, threading
libc = ctypes.CDLL(None, use_errno=True)
def confine():
    abi = libc.syscall(444, None, 0, 1)
    files = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(abi, 16 if abi < 9 else 17)) - 1
    handled = struct.pack("QQQ", files, 3 if abi >= 4 else 0, 3 if abi >= 6 else 0)
    ruleset = libc.syscall(444, handled, 24, 0)
    top = ["/" + name for name in os.listdir("/") if os.path.isdir("/" + name)]
    readable = [p for p in top if not os.getcwd().startswith(p + "/")] + [sys.prefix, "foreign"]
    for path, rights in [*((p, 0b1101) for p in readable), ("own", files), ("/dev", files)]:
        rule = struct.pack("=Qi", rights, os.open(path, os.O_PATH))
        assert libc.syscall(445, ruleset, 1, rule, 0) == 0
    assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.syscall(446, ruleset, 0) == 0
def denied(act, *arguments, **options):
    try:
        act(*arguments, **options)
    except OSError as error:
        assert error.errno in (errno.EACCES, errno.EXDEV, errno.EPERM), error
    else:
        raise AssertionError(f"{act.__name__}{arguments} was allowed")
def call(number, *arguments):
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    if libc.syscall(number, *words) < 0:
        raise OSError(ctypes.get_errno(), "failed")
sys.stdin.read(1)
confine()
"""


def furnish(base):
    for folder in ("own", "foreign/empty", "foreign/sub", "secret"):
        (base / folder).mkdir(parents=True)
    for file in ("own/mine", "foreign/file", "foreign/sub/deep", "secret/key"):
        (base / file).write_text("content")
    (base / "own/to-folder").symlink_to("../foreign/sub")
    (base / "own/to-file").symlink_to("../foreign/file")
    (base / "own/dangling").symlink_to("../foreign/unborn")
    return base


def waiting_child(base, source, python=sys.executable, **options):
    command = [python, "-BIc", PRELUDE + source]
    return subprocess.Popen(command, cwd=base, stdin=subprocess.PIPE, **options)


def finish(child):
    child.communicate(b"g")
    assert child.returncode == 0


def drain_all(tracer):
    denials = []
    while batch := tracer.drain():
        denials += batch
    return denials


def traced(tracer, base, source):
    """The denials of `source`, read only after its process is gone."""
    child = waiting_child(base, source)
    tracer.watch(child.pid)
    finish(child)
    return drain_all(tracer)


def tally(denials, base):
    """How often each (path, other) was denied, with paths from `base`."""
    counts = Counter()
    for denial in denials:
        paths = [os.path.relpath(p, base) for p in (denial.path, denial.other) if p]
        counts[" ".join(paths)] += denial.count
    return counts


class Service(NamedTuple):
    process: subprocess.Popen
    path: str


@contextlib.contextmanager
def serving(workspace, *flags, path=None):
    """The tracer service on a socket of its own, holding only what its unit grants."""
    need(os.geteuid() == 0, "root")
    path = path or f"{workspace}/{os.urandom(4).hex()}/socket"
    limits = ["setpriv", "--no-new-privs", "--bounding-set=-all,+bpf,+perfmon"]
    command = [*limits, sys.executable, "-Bm", "seisin_linux", "service", "serve", *flags]
    environment = os.environ | {"SEISIN_SERVICE": path}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "listens on" in process.stderr.readline()
            yield Service(process, path)
        finally:
            process.terminate()
        assert process.stderr.read() == ""
