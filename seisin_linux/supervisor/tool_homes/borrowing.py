"""Link files of the person's HOME into the role's own home."""

import glob
import os
from contextlib import suppress

from ...launch.leftovers import Leftovers
from ...linux import raw
from ...policy.rules.paths import base_of, place
from ...policy.rules.profiles import Borrowing
from ...policy.rules.verdict import Context


def borrow(wanted: Borrowing, context: Context, leftovers: Leftovers) -> None:
    """What the role already has under such a name stays, unless it is a link that leads nowhere."""
    home = context.own_home or context.home
    source = base_of(place(wanted.source, context.root, home, os.environ))
    own = f"{context.role_home}/{wanted.folder}"
    for pattern in wanted.names:
        for name in glob.glob(pattern.rstrip("/"), root_dir=own):
            if not os.path.exists(f"{own}/{name}"):
                _link(f"{own}/{name}", None)
        for found in glob.glob(pattern, root_dir=source):
            name = found.rstrip("/")
            leftovers.make_for_run(os.path.dirname(f"{own}/{name}"), keep=True)
            _link(f"{own}/{name}", f"{source}/{name}")


def _link(path: str, target: str | None) -> None:
    """Make a link, or remove one. The role writes these folders, so no link is followed."""
    above, name = os.path.split(path)
    with suppress(OSError):
        folder = raw.open_real(above)
        try:
            if target:
                os.symlink(target, name, dir_fd=folder)
            else:
                os.unlink(name, dir_fd=folder)
        finally:
            os.close(folder)
