"""What `demo` and `check --verify` share: a throw-away folder, and this program as a child."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from ..base.errors import Refusal

# -P: a `seisin_linux` folder in the repository must not stand in for us.
PROGRAM = (sys.executable, "-P", "-m", "seisin_linux")


@contextmanager
def throwaway(prefix: str, *, keep: bool = False) -> Iterator[str]:
    """Outside /tmp where possible: that is scratch, and what lies in it changes the plan."""
    parent = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None
    try:
        folder = os.path.realpath(tempfile.mkdtemp(prefix=prefix, dir=parent))
    except OSError as error:
        cause = f"cannot make a temporary folder: {error.strerror}"
        raise Refusal(cause, "free some space in /var/tmp or TMPDIR") from None
    try:
        hand_over(folder)
        yield folder
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


def hand_over(folder: str) -> None:
    """Under sudo a run becomes the invoking user, who must own what it works on."""
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and user.isdecimal() and group.isdecimal():
        # Bottom up: the user gets no folder that we have yet to walk.
        for _, _, files, fd in os.fwalk(folder, topdown=False):
            for name in files:
                os.chown(name, int(user), int(group), dir_fd=fd, follow_symlinks=False)
            os.fchown(fd, int(user), int(group))
