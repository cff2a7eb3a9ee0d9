"""A home for one launch, for an agent that must write its settings or takes hooks only from them.

It holds copies of the few files that the launch changes, and links to all else in the real home.
The copies end with the run. An adapter that makes one `prepares_inside`, so that nothing is copied
that the role could not read.
"""

import json
import os
from collections.abc import Collection, Mapping

from .adapter import Json, write_private


def make(
    folder: str,
    real: str,
    files: Mapping[str, Json],
    *,
    lasting: Collection[str] = (),
    passing: Collection[str] = (),
) -> None:
    """`lasting` names are linked even if they are missing, so that what is written there is kept
    or denied, and never just lost. `passing` names are not linked, and so start empty."""
    for name, content in files.items():
        write_private(folder, name, json.dumps(content))
    present = os.listdir(real) if os.path.isdir(real) else []
    names = {*present, *lasting} - {*os.listdir(folder), *passing}
    for name in names:
        if not name.endswith(".lock"):  # of a file that is a copy here, or is locked where it is
            os.symlink(f"{real}/{name}", f"{folder}/{name}")
