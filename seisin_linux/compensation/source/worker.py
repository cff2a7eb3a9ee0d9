"""The analyser's own process. `compensation/analyser.py` starts it, and is the far end."""

import gc
import json
import pickle
import resource
import sys

from ...linux.syscalls import MACHINE
from ...sandbox import seccomp
from ..rework import Origin
from .comparison import Comparison
from .sources import Sources
from .subjects import TestIndex
from .suspects import Suspects

_MAX_MEMORY = 2 * 2**30
_MAX_CPU_SECONDS = 300
_ALLOWED_CALLS = (
    "read",
    "write",
    "brk",
    "mmap",
    "mremap",
    "munmap",
    "madvise",
    "futex",
    "rt_sigreturn",
    "exit_group",
)


def confine() -> None:
    """From here on it can open, start, connect to and signal nothing, so all is imported by now."""
    limits = {resource.RLIMIT_AS: _MAX_MEMORY, resource.RLIMIT_CPU: _MAX_CPU_SECONDS}
    for name, wanted in (limits | {resource.RLIMIT_CORE: 0}).items():
        hard = resource.getrlimit(name)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(name, (limit, limit))
    table: seccomp.Table = {name: [(seccomp.ALLOW,)] for name in _ALLOWED_CALLS}
    seccomp.install(seccomp.assemble(table, MACHINE, otherwise=seccomp.EPERM), listen=False)


def _exchange(kind: str, value: object) -> object:
    sys.stdout.buffer.write(json.dumps([kind, value], default=bytes.hex).encode() + b"\n")
    sys.stdout.buffer.flush()
    return pickle.load(sys.stdin.buffer)


def first_answer(comparison: Comparison) -> object:
    return {
        "reworks": comparison.reworks,
        "bent_tests": comparison.bent_tests,
        "new_calls": comparison.new_calls,
        "taken": sorted(comparison.taken),
        "unread": comparison.unread,
        "blamed": comparison.blamed,
        "read": comparison.old.parsed,
    }


def reply(comparison: Comparison, tests: TestIndex, question: object) -> object:
    match question:
        case "behind", str(file):
            return comparison.behind(file)
        case "runs_our_code", str(test):
            return tests.runs_our_code(test)
        case "subject", str(test):
            return tests.subject(test)
        case "health", list(sources), list(failures), list() | None as passes:
            suspects = Suspects(comparison.old, failures, passes)
            return [suspects.health(Origin(*each)) for each in sources]
    raise ValueError(question)


def main() -> None:
    gc.disable()  # little here is garbage, and each search walks every node
    confine()
    base, own, edits, hunks, others = pickle.load(sys.stdin.buffer)
    sources = Sources(base, own, edits, hunks, others, lambda paths: _exchange("fetch", paths))
    comparison = Comparison(sources)
    tests = TestIndex(comparison.new)
    answer = first_answer(comparison)
    while True:
        answer = reply(comparison, tests, _exchange("answer", answer))


if __name__ == "__main__":
    main()
