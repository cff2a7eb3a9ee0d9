"""A program that does seeded random operations: `churn.py SEED COUNT FOLDER...`.

Names are few, so that operations meet. Each folder gets a share of its own size, so that some end
nearly as they began and some wholly changed. It prints how often each operation succeeded.
"""

import ctypes
import json
import mmap
import os
import random
import shutil
import sys
import time
from collections import Counter

NAMES = ("a", "b", "c", "d e", os.fsdecode(b"\xff\n"))
FILE_MODES = (0o644, 0o600, 0o755, 0o444, 0o664)
FOLDER_MODES = (0o755, 0o700, 0o775, 0o755, 0o555)
_libc = ctypes.CDLL(None, use_errno=True)


class Churn:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.open = []

    def pick(self, top):
        """A path through real folders. A symlink's target is a bare name, so none leads out."""
        path = top
        while True:
            path = f"{path}/{self.random.choice(NAMES)}"
            if os.path.islink(path) or not os.path.isdir(path) or self.random.random() < 0.35:
                return path

    def data(self):
        kind = self.random.randrange(6)
        if kind < 2:
            return b"same\n" * kind
        if kind == 2:
            return self.random.randbytes(self.random.choice((5, 300, 70_000)))
        return b"".join(b"line %d\n" % self.random.randrange(9) for _ in range(kind * 4))

    def put(self, path, flags):
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK | flags, 0o666)
        try:
            os.write(fd, self.data()[:4096] if not os.path.isfile(path) else self.data())
        finally:
            os.close(fd)

    def write(self, path, other):
        self.put(path, os.O_CREAT | os.O_TRUNC)

    def append(self, path, other):
        self.put(path, os.O_CREAT | os.O_APPEND)

    def overwrite_keeping_times(self, path, other):
        before = os.stat(path)
        self.put(path, 0)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def open_only(self, path, other):
        os.close(os.open(path, os.O_RDWR))

    def map(self, path, other):
        fd = os.open(path, os.O_RDWR)
        try:
            self.open.append(mmap.mmap(fd, 0))
        finally:
            os.close(fd)
        self.write_to_map(path, other)

    def write_to_map(self, path, other):
        """Also long after the open, when the file has another name or none."""
        for view in self.open[:-6]:
            view.close()
        del self.open[:-6]
        view = self.random.choice(self.open)
        if view.size():
            view[0] = self.random.randrange(256)

    def save(self, path, other):
        temporary = f"{path}.tmp.{os.getpid()}.{self.random.randrange(2**32):x}"
        self.put(temporary, os.O_CREAT | os.O_EXCL)
        try:
            os.rename(temporary, path)
        except OSError:
            os.unlink(temporary)
            raise

    def save_like_vim(self, path, other):
        if not os.path.isfile(path):
            raise IsADirectoryError
        os.rename(path, f"{path}~")
        self.put(path, os.O_CREAT | os.O_EXCL)
        os.unlink(f"{path}~")

    def truncate(self, path, other):
        os.truncate(path, self.random.randrange(9))

    def unlink(self, path, other):
        os.unlink(path)

    def mkdir(self, path, other):
        os.mkdir(path)

    def rmdir(self, path, other):
        os.rmdir(path)

    def remove_tree(self, path, other):
        if os.path.islink(path) or not os.path.isdir(path) or self.random.random() < 0.5:
            raise NotADirectoryError
        shutil.rmtree(path)

    def rename(self, path, other):
        os.rename(path, other)

    def rename_folder(self, path, other):
        if os.path.islink(path) or not os.path.isdir(path):
            raise NotADirectoryError
        os.rename(path, other)

    def exchange(self, path, other):
        if _libc.renameat2(-100, os.fsencode(path), -100, os.fsencode(other), 2):
            raise OSError(ctypes.get_errno(), "")

    def link(self, path, other):
        os.link(path, other, follow_symlinks=False)

    def symlink(self, path, other):
        os.symlink(self.random.choice(NAMES), path)

    def mkfifo(self, path, other):
        if self.random.random() < 0.7:
            raise FileExistsError
        os.mkfifo(path)

    def chmod(self, path, other):
        os.chmod(path, self.random.choice(FOLDER_MODES if os.path.isdir(path) else FILE_MODES))

    def touch(self, path, other):
        os.utime(path, (1, self.random.randrange(10**9)))

    def through_scratch(self, path, other):
        """Out of the repository, changed there, and back under another name."""
        outside = f"{os.environ['TMPDIR']}/{self.random.randrange(2**64)}"
        os.rename(path, outside)
        if os.path.isfile(outside) and not os.path.islink(outside):
            self.put(outside, os.O_APPEND)
        os.rename(outside, other)


OPERATIONS = (
    *("write", "write", "append", "overwrite_keeping_times", "open_only", "map", "write_to_map"),
    *("save", "save_like_vim", "truncate", "unlink", "unlink", "mkdir", "mkdir", "mkdir", "rmdir"),
    *("remove_tree", "rename", "rename", "rename_folder", "rename_folder", "exchange"),
    *("link", "link", "link", "symlink", "mkfifo", "chmod", "touch", "through_scratch"),
)


def main(seed, count, *folders):
    churn, done, count = Churn(seed), Counter(), int(count)
    weights = [churn.random.random() ** 3 for _ in folders]
    pause_at = count // 2
    while done.total() < count:
        top, elsewhere = churn.random.choices(folders, weights, k=2)
        other = churn.pick(elsewhere if churn.random.random() < 0.1 else top)
        name = churn.random.choice(OPERATIONS)
        try:
            getattr(churn, name)(churn.pick(top), other)
            done[name] += 1
        except (OSError, ValueError, IndexError):
            continue
        if done.total() == pause_at:
            time.sleep(float(os.environ.get("PAUSE", 0)))
    print(json.dumps(done), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
