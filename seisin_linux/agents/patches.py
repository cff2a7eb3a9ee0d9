"""The files that a patch in the `apply_patch` format would write."""

import os
import re
import shlex

from .adapter import Access

_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_HEREDOC = re.compile(
    r"""\s*+(?:cd\s++(?P<folder>'[^']*+'|"[^"$`\\]*+"|[\w./@+-]++)\s*+&&\s*+)?"""
    r"""apply_?patch\s*+<<-?\s*+(['"]?)(?P<end>\w++)\2[ \t]*+\r?\n"""
)


def in_patch(patch: str, folder: str = "") -> tuple[Access, ...]:
    paths = []
    in_update = False
    for line in patch.split("\n"):
        # Inside an update, a leading space marks context; elsewhere the tool forgives it.
        header = line if in_update else line.lstrip()
        if header.startswith(_HEADERS):
            in_update = header.startswith(("*** Update", "*** Move"))
            paths.append(header.partition(":")[2].strip())
    return tuple(Access("write", os.path.join(folder, p)) for p in dict.fromkeys(paths) if p)


def in_heredoc(command: str) -> tuple[Access, ...]:
    """Only a command that *is* a patch. What any other command writes, the kernel will tell."""
    found = _HEREDOC.match(command)
    if not found:
        return ()
    patch = command[found.end() :].partition(f"\n{found['end']}\n")[0]
    return in_patch(patch, shlex.split(found["folder"])[0] if found["folder"] else "")
