"""What the disk holds, seen with nothing of the product's, and the two commands."""

import json
import os
import stat
from collections import defaultdict
from pathlib import Path

from seisin_linux.changes.store import Store


def snapshot(repo, *tops):
    """For each path: its mode, its bytes or target, and all the names that its file has."""
    found, names = {}, defaultdict(list)
    pending = list(tops)
    while pending:
        path = pending.pop()
        full = f"{repo.root}/{path}"
        if not os.path.lexists(full):
            continue
        info = os.lstat(full)
        content = None
        if stat.S_ISDIR(info.st_mode):
            pending += (f"{path}/{name}" for name in os.listdir(full))
        elif stat.S_ISLNK(info.st_mode):
            content = os.fsencode(os.readlink(full))
        elif stat.S_ISREG(info.st_mode):
            content = Path(full).read_bytes()
        names[info.st_ino].append(path)
        found[path] = info.st_mode, content, info.st_ino
    return {p: (mode, content, sorted(names[inode])) for p, (mode, content, inode) in found.items()}


def differences(one, other):
    return {p: (one.get(p), other.get(p)) for p in {*one, *other} if one.get(p) != other.get(p)}


def succeed(done):
    assert done.returncode == 0, done.stderr
    return done


def changes(repo, *arguments):
    return json.loads(succeed(repo.cli("changes", "--json", *arguments)).stdout)


def kinds(repo, *arguments):
    return {change["path"]: change["change"] for change in changes(repo, *arguments)}


def store_of(repo):
    """The folder of the repository's records, for whichever user it belongs to."""
    uid = repo.user.pw_uid if repo.user else os.geteuid()
    name = os.path.basename(Store.of(str(repo.root)).folder)
    return Path(f"/var/tmp/seisin-linux-{uid}/.changes/{name}")
