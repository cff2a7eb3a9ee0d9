"""Signed heads: an SSH signature over `ROW:HASH`, made and checked by `ssh-keygen -Y`.

A signed head is one line that holds the head, and then the signature of that line.
"""

import subprocess
import tempfile
from typing import NamedTuple

from ...base.errors import Refusal
from ...base.files import read_limited, read_text
from ...base.text import printable
from .verify import Head, parse_head

# A signature made for anything else, such as a commit, is not valid here.
NAMESPACE = "seisin-linux-journal"
MAX_BYTES = 64 * 1024
_MAX_SIGNERS_BYTES = 1024 * 1024
_BEGIN = "-----BEGIN SSH SIGNATURE-----"


class SignedHead(NamedTuple):
    head: Head
    signer: str | None  # None: no allowed signer's key made this signature over this head


def sign(head: Head, key: str) -> str:
    """`key` is a private key, or the public half of one that ssh's agent holds."""
    done = _ssh_keygen("sign", "-n", NAMESPACE, "-f", key, message=f"{head}\n")
    if done.returncode:
        fix = "name a private SSH key, or a public one whose private half is in ssh-agent"
        reason = printable(done.stderr.strip().rpartition("\n")[2])
        raise Refusal(f"cannot sign with it: {reason}", fix, file=key)
    return f"{head}\n{done.stdout}"


def read_signed(path: str, signers: str) -> SignedHead:
    """`signers` is a file in the format of ssh-keygen(1)'s ALLOWED SIGNERS."""
    line, begin, rest = read_text(path, MAX_BYTES).partition(_BEGIN)
    try:
        head = parse_head(line if begin else "")
    except Refusal:
        fix = "give the file that `log verify --sign` wrote"
        raise Refusal("this is not a signed head", fix, file=path, line=1) from None
    read_limited(signers, _MAX_SIGNERS_BYTES)  # so that a missing list is not a bad signature
    with tempfile.NamedTemporaryFile("w") as signature:
        signature.write("\n".join([begin, *filter(None, map(str.strip, rest.split("\n"))), ""]))
        signature.flush()
        files = ("-f", signers, "-s", signature.name)
        for name in _ssh_keygen("find-principals", *files).stdout.splitlines():
            done = _ssh_keygen("verify", "-n", NAMESPACE, "-I", name, *files, message=f"{head}\n")
            if done.returncode == 0:
                return SignedHead(head, name)
    return SignedHead(head, None)


def _ssh_keygen(*arguments: str, message: str = "") -> subprocess.CompletedProcess[str]:
    try:
        command = ["ssh-keygen", "-Y", *arguments]
        return subprocess.run(command, input=message, capture_output=True, errors="replace")
    except FileNotFoundError:
        raise Refusal("ssh-keygen is not installed", "install OpenSSH's client") from None
