"""Below ABI 3, Landlock lets anyone empty a file that they can name."""

import errno

import pytest

from seisin_linux.linux.features import detect
from tests.kernels.support import filtered
from tests.support import SHOP_FILES

WAYS = ("truncate", "open", "open with no access", "openat2", "through a descriptor's link")
SCRIPT = """
import ctypes, os, struct, sys
def openat2(path):
    how = struct.pack("QQQ", os.O_RDONLY | os.O_TRUNC, 0, 0)
    ctypes.CDLL(None).syscall(437, -100, path.encode(), how, ctypes.c_size_t(len(how)))
ways = (
    lambda path: os.truncate(path, 0),
    lambda path: os.open(path, os.O_RDONLY | os.O_TRUNC),
    lambda path: os.open(path, os.O_ACCMODE | os.O_TRUNC),
    openat2,
    lambda path: os.truncate(f"/proc/self/fd/{os.open(path, os.O_RDONLY)}", 0),
)
for side in ("api", "web"):
    for number, way in enumerate(ways):
        try:
            way(f"src/{side}/{number}")
        except PermissionError:
            pass
open("src/web/cart.js", "w").close()
"""
FILES = SHOP_FILES | {f"src/{s}/{n}": "kept" for s in ("api", "web") for n in range(len(WAYS))}


def emptied(repo, side):
    return {way for number, way in enumerate(WAYS) if not repo.read(f"src/{side}/{number}")}


@pytest.mark.parametrize("mode", ["broker", "no-broker"])
def test_a_foreign_file_cannot_be_truncated(make_repo, who, mode):
    repo = make_repo(files=FILES, user=who)
    done = repo.py("frontend", SCRIPT, *(["--no-broker"] if mode == "no-broker" else []))
    assert done.returncode == 0, done.stderr
    assert emptied(repo, "api") == set()
    assert repo.read("src/web/cart.js") == ""
    if mode == "broker" or detect().truncate:
        assert emptied(repo, "web") == set(WAYS)
    else:
        assert "denied everywhere" in repo.cli("check", "frontend", "--no-broker").stdout


def test_with_openat2_shut_a_planted_link_still_grants_nothing(make_repo):
    """A run inside a run finds it so below ABI 3."""
    repo = make_repo('[roles.frontend]\nwrites = ["src/web/**", "alias/api/**"]\n')
    (repo.root / "alias").symlink_to("src")
    run = (repo.command, "run", "frontend", "--no-broker", "--")
    script = "echo x >src/web/cart.js; echo x >alias/api/prices.js"
    repo.call(*filtered(repo, {"openat2": errno.ENOSYS}), *run, "sh", "-c", script)
    assert repo.read("src/web/cart.js") == "x\n" != repo.read("src/api/prices.js")
