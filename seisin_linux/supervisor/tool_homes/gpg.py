"""A GnuPG home for one run: copies of the public keys, and a way to the person's agent.

gpg takes locks in its home even to sign, so it needs one that it may write. The agent is reached
through its extra socket, which GnuPG offers for forwarding to other machines: it signs and
decrypts, and refuses to export, change or delete a key.
"""

import os
import shutil
import subprocess
from contextlib import suppress
from urllib.parse import unquote

from ...base.errors import Refusal
from ...base.text import printable
from ...policy.rules.network.connections import UnixSocket, judge_connection
from ...policy.rules.verdict import Rules
from ...sandbox.keys.exposure import Exposure
from ...sandbox.keys.providers import invocation

_PUBLIC = (
    *("pubring.kbx", "pubring.gpg", "public-keys.d/pubring.db", "trustdb.gpg"),
    *("gpg.conf", "common.conf"),
)
_PATIENCE = 30  # seconds


def make_home(rules: Rules, folder: str) -> None:
    exposure = Exposure(rules.policy)
    listing = _gpgconf(exposure, "--list-dirs").splitlines()
    places = {name: unquote(path) for name, _, path in (line.partition(":") for line in listing)}
    socket = os.path.realpath(places["agent-extra-socket"])
    os.mkdir(folder, 0o700)
    if not os.path.isdir(places["homedir"]):
        return  # this person has no keys, and the role has other work to do
    if not judge_connection(rules, UnixSocket(socket)).allowed:
        fix = f'add "{printable(socket)}" to the role\'s `unix_sockets`'
        raise Refusal("gpg's agent listens in an unusual place", fix, file=rules.policy.path)
    _gpgconf(exposure, "--launch", "gpg-agent")
    os.symlink(socket, f"{folder}/S.gpg-agent")
    os.mkdir(f"{folder}/public-keys.d", 0o700)
    for name in _PUBLIC:
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{places['homedir']}/{name}", f"{folder}/{name}")


def _gpgconf(exposure: Exposure, *arguments: str) -> str:
    """It runs unconfined, so it is found as a key's provider is: where no role can write."""
    try:
        argv, env = invocation(["gpgconf", *arguments], "", exposure, os.environ)
        done = subprocess.run(
            argv,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            check=True,
        )
    except (Refusal, OSError, subprocess.SubprocessError):
        fix = f"make `gpgconf {' '.join(arguments)}` work, or take `gpg-signing` from the role"
        raise Refusal("gpg's agent cannot be reached", fix) from None
    return os.fsdecode(done.stdout)
