"""Read a patch as it was saved, keeping the line ends and bytes of the files that it changes."""

import re
import sys

from ..base.errors import Refusal
from ..base.files import as_text, read_limited
from .handoffs import MAX_PATCH


def read_patch(path: str) -> str:
    """`-` is standard input."""
    data = sys.stdin.buffer.read(MAX_PATCH + 1) if path == "-" else read_limited(path, MAX_PATCH)
    if len(data) > MAX_PATCH:
        raise Refusal(f"the patch is larger than the limit of {MAX_PATCH:,} bytes", "shorten it")
    try:
        text = as_text(data, "surrogateescape")
    except UnicodeDecodeError:  # UTF-16 that was cut short
        text = as_text(data, "replace")
    if "\n" not in text:
        text = text.replace("\r", "\n")
    # A diff of a CRLF file has plain headers. CRLF there too was added when the patch was saved.
    if re.search(r"^\+\+\+ .*\r$", text, re.MULTILINE):
        text = text.replace("\r\n", "\n")
    if not re.search(r"^(@@ |diff --git )", text, re.MULTILINE):
        fix = "make one with `git diff` or `diff -u`, or describe the change in --reason"
        raise Refusal("this is not a unified diff", fix, file=path)
    return text if text.endswith("\n") else text + "\n"
