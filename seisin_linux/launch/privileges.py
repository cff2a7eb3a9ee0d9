"""Giving up root and every capability, for good."""

import os
import struct
from contextlib import suppress

from ..base.errors import Refusal
from ..linux import raw

_LINUX_CAPABILITY_VERSION_3 = 0x20080522


def sudo_user() -> int | None:
    """The uid of the person behind `sudo`."""
    text = os.environ.get("SUDO_UID", "")
    return int(text) or None if os.geteuid() == 0 and text.isdecimal() else None


def drop_root() -> None:
    """Under `sudo`, become the invoking user. Call it while there is only one thread."""
    uid = sudo_user()
    if uid is None:
        return
    import pwd

    try:
        user = pwd.getpwuid(uid)
        os.initgroups(user.pw_name, user.pw_gid)
        os.setresgid(user.pw_gid, user.pw_gid, user.pw_gid)
        os.setresuid(uid, uid, uid)
    except (KeyError, OSError):
        cause = f"cannot become user {uid}, who called sudo"
        raise Refusal(cause, "run it without sudo") from None
    os.environ.update(HOME=user.pw_dir, USER=user.pw_name, LOGNAME=user.pw_name)
    os.environ["SHELL"] = user.pw_shell or "/bin/sh"


def drop_privileges() -> None:
    """Capabilities belong to a thread, so call this, too, before there is a second one."""
    with suppress(OSError):  # EINVAL after the last one; EPERM if we never had any
        for capability in range(64):
            raw.prctl(raw.PR_CAPBSET_DROP, capability)
    drop_root()
    # With no permitted capability there is no ambient one, and no_new_privs keeps it so.
    header = struct.pack("Ii", _LINUX_CAPABILITY_VERSION_3, 0)
    raw.syscall("capset", header, bytes(24))
