"""What the disk holds, seen with nothing of the product's, and the two commands."""

import json
import os
import stat
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.support import wait_for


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


class Waiting:
    """A run that has done `first` inside the block, and does `then` and ends when it is left."""

    def __init__(self, repo, role, first, then="true", *flags):
        script = f"{first}\necho ready; read go\n{then}"
        self.repo = repo
        self.run = repo.start("run", role, *flags, "--", "sh", "-ec", script, stdin=subprocess.PIPE)

    def __enter__(self):
        assert self.run.stdout.readline() == "ready\n", self.run.stderr.read()
        return self

    def settle(self, path):
        """Until the supervisor has noted how the run left this path."""
        logs = self.repo.store.glob
        wait_for(lambda: any(f'"{path}"' in log.read_text() for log in logs("*/settled")))

    def __exit__(self, *_):
        if self.run.poll() is None:
            _, said = self.run.communicate("go\n")
            assert self.run.returncode == 0, said
