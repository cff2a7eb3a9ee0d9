"""What this machine can enforce, found by trying each thing that a run does."""

import errno
import os
import struct
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from ..base.errors import Refusal
from ..linux import raw
from ..linux.features import (
    LANDLOCK_BLOCKED,
    READ_DIR,
    YAMA,
    Features,
    detect,
    no_listener,
    no_reading,
    read_fork,
    read_setting,
    remote_file_system,
)
from ..sandbox import seccomp
from ..sandbox.broker.shortcut import load_library
from ..sandbox.limits import limits_of

# A note changes nothing that is enforced. A problem makes some runs refuse, or puts them at risk.
Status = Literal["ok", "note", "problem", "fatal"]

_CAPABILITY_VERSION_3 = 0x20080522


class Diagnosis(NamedTuple):
    check: str
    status: Status
    detail: str
    fix: str | None = None


def refused(check: str, status: Status, refusal: Refusal) -> Diagnosis:
    return Diagnosis(check, status, refusal.cause, refusal.fix)


def try_landlock() -> tuple[Features | None, Diagnosis]:
    try:
        features = detect()
    except Refusal as refusal:
        return None, refused("landlock", "fatal", refusal)
    code = _in_child(_be_denied)
    if code == errno.EACCES:
        return features, Diagnosis("landlock", "ok", f"ABI {features.abi}, and it denied a trial")
    if code == errno.E2BIG:
        cause = "this process already has the 16 layers of Landlock that the kernel allows"
        return None, Diagnosis("landlock", "fatal", cause, "start it from outside those sandboxes")
    return None, Diagnosis("landlock", "fatal", *LANDLOCK_BLOCKED)


def _be_denied() -> None:
    try:
        ruleset = raw.syscall("landlock_create_ruleset", struct.pack("Q", READ_DIR), 8, 0)
        raw.prctl(raw.PR_SET_NO_NEW_PRIVS, 1)
        raw.syscall("landlock_restrict_self", ruleset, 0)
    except PermissionError:
        return  # a filter's EACCES is no proof of Landlock
    os.listdir("/")


def older_abi(features: Features) -> Iterator[Diagnosis]:
    """What the broker does in Landlock's place, and what neither can."""
    left = (
        ("moves between folders", features.refer),
        ("truncate", features.truncate),
        ("TCP ports", features.ports),
        ("signals", features.scopes),
        ("abstract sockets", features.scopes),
        ("named sockets", features.named_sockets),
    )
    if lacking := ", ".join(name for name, offered in left if not offered):
        detail = f"the broker alone enforces what ABI {features.abi} lacks: {lacking}"
        yield Diagnosis("abi", "note", detail)
    here = features._replace(getfd=True)
    # Some limits go only with a restart of trapped calls, which no tested kernel has.
    of_its_age = set(limits_of(here._replace(restart=True), True, False, ()))
    for limit in limits_of(here, True, False, ()):
        fix = "use a newer kernel" if limit in of_its_age else None
        yield Diagnosis("limit", "note", limit, fix)


def try_broker(features: Features | None) -> Iterator[Diagnosis]:
    if code := seccomp.listener_error():
        yield refused("seccomp", "problem", no_listener(code))
    else:
        yield Diagnosis("seccomp", "ok", "the broker can have a listener")
    yield _try_reading_a_child()
    yield _try_shortcut()
    if features and features.getfd:
        yield Diagnosis("pidfd_getfd", "ok", "the broker can connect a command's sockets")
    elif features:
        yield Diagnosis(
            "pidfd_getfd",
            "problem",
            "it is blocked, so `run` refuses roles with hosts or ports",
            "start the container with --cap-add SYS_PTRACE, or allow that call in its profile",
        )


def _try_shortcut() -> Diagnosis:
    try:
        load_library()
    except OSError as error:
        cause = f"the broker's C shortcut is not in use, so writes are slower: {error}"
        fix = "unset SEISIN_SHORTCUT, or install seisin-linux again on this machine"
        return Diagnosis("shortcut", "note", cause, fix)
    return Diagnosis("shortcut", "ok", "the broker's C shortcut loads")


def _try_reading_a_child() -> Diagnosis:
    if code := _in_child(_read_a_child):
        return refused("yama", "problem", no_reading(code))
    scope = read_setting(YAMA)
    yama = f"ptrace_scope is {scope}" if scope else "not in this kernel"
    return Diagnosis("yama", "ok", f"{yama}; the broker can read its own descendants' calls")


def _read_a_child() -> None:
    """As the broker does: with no capabilities, even when root starts it."""
    raw.syscall("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
    raw.prctl(raw.PR_SET_DUMPABLE, 1)
    held, holder = os.pipe()
    if (child := os.fork()) == 0:
        os.close(holder)
        os.read(held, 1)
        os._exit(0)
    try:
        read_fork(child)
    finally:
        os.close(holder)
        os.waitpid(child, 0)


def _in_child(trial: Callable[[], None]) -> int:
    """Run a trial that cannot be undone in a throw-away child: 0, or its errno."""
    if (child := os.fork()) == 0:
        code = errno.EIO
        try:
            trial()
            code = 0
        except OSError as error:
            code = error.errno or code
        finally:
            os._exit(code)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return errno.EPERM if status < 0 else status  # a filter may kill instead of answering


def try_folders(root: str, state_dir: str) -> Iterator[Diagnosis]:
    if kind := remote_file_system(root):
        risk = "Landlock's rules follow inodes, which may not last there, and names may ignore case"
        fix = "clone it onto a local disk; on WSL, under your Linux home and not /mnt/c"
        yield Diagnosis("repository", "problem", f"{root} is on {kind}: {risk}", fix)
    else:
        yield Diagnosis("repository", "ok", f"{root} is not on a network file system")
    while not os.path.exists(state_dir):
        state_dir = os.path.dirname(state_dir)
    if kind := remote_file_system(state_dir):
        cause = f"{state_dir} is on {kind}, where SQLite's locks may not hold the journal together"
        yield Diagnosis("state", "problem", cause, "pass --state-dir with a folder on a local disk")
