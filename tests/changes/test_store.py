"""The store: who can read it, its limits, and what it says about what it could not keep."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.changes.support import Waiting, changes, kinds, succeed
from tests.support import SHOP_FILES, need

CART = "src/web/cart.js"
MIB = 2**20


def unkept(repo):
    return {c["path"]: c["why_not_kept"] for c in changes(repo) if not c["kept"]}


def runs_on_record(repo):
    return [name[21:] for name in sorted(os.listdir(repo.store))]


def test_no_role_of_any_repository_reads_or_writes_it(make_repo, who):
    repo, other = make_repo(user=who), make_repo(user=who)
    moved = {"SEISIN_RUNTIME_DIR": str(repo.base / "runs")}
    succeed(repo.sh("frontend", f"echo > {CART}; echo > src/web/a; rm src/web/a", env=moved))
    (old,) = repo.store.glob("*/old")
    assert succeed(other.call("cat", old)).stdout == SHOP_FILES[CART]
    tries = f"cat {old} || echo > {old} || ln {old} src/web/l || mv {old} src/web || echo shut"
    for each, env in ((repo, moved), (repo, {}), (other, {})):
        assert each.sh("frontend", tries, env=env).stdout == "shut\n"


def test_a_file_that_is_too_large_to_copy_is_listed_as_such_and_the_rest_is_undone(shop):
    for name in ("written", "removed"):
        with open(shop.root / "src/web" / name, "w") as file:
            file.truncate(257 * MIB)
    done = shop.sh("frontend", "cd src/web; echo >> written; rm removed; echo > cart.js")
    assert "3 files changed (1 cannot be undone)" in done.stderr
    assert unkept(shop) == {"src/web/written": "it was too large to copy"}
    assert "modified  src/web/written (cannot undo: it was too large" in shop.cli("changes").stdout
    patch = shop.cli("changes", "--patch")
    assert patch.returncode == 1 and "the patch lacks src/web/written" in patch.stderr
    done = shop.cli("undo", "src/web/written", CART)
    assert done.returncode == 1 and "cannot undo src/web/written" in done.stderr
    assert shop.read(CART) == SHOP_FILES[CART]
    shop.cli("log", "prune", "--before", "0s")


def test_a_run_stops_keeping_at_the_cap_and_older_records_make_room(make_repo):
    repo = make_repo(files={f"src/web/{name}": name * (MIB * 3 // 4) for name in "abcde"})
    cap = {"SEISIN_CHANGES_MB": "2"}
    repo.sh("frontend", "rm src/web/a", "--run-id", "first", env=cap)
    repo.sh("frontend", "rm src/web/b", "--run-id", "second", env=cap)
    assert runs_on_record(repo) == ["first", "second"]
    repo.sh("frontend", "cd src/web; rm c; echo > d; rm e", "--run-id", "third", env=cap)
    assert unkept(repo) == {"src/web/e": "the store had reached its cap"}
    assert runs_on_record(repo) == ["third"]


def test_what_ended_as_it_began_takes_no_room(make_repo):
    repo = make_repo(files=SHOP_FILES | {"src/web/big": "x" * MIB, "src/web/gone": "y" * MIB})
    script = "cd src/web; : >> big; cp gone t; rm gone; mv t gone; echo > cart.js"
    repo.sh("frontend", script)
    assert kinds(repo) == {CART: "modified"}
    assert sum(path.stat().st_blocks * 512 for path in repo.store.rglob("*")) < MIB // 8


def test_records_past_the_age_limit_go_at_the_next_runs_end(shop):
    shop.sh("frontend", f"echo > {CART}", "--run-id", "old")
    shop.sh("frontend", "true", "--run-id", "recent")
    (record,) = shop.store.glob("*-old")
    end = json.loads((record / "end").read_text())
    (record / "end").write_text(json.dumps(end | {"at": end["at"] - 15 * 86_400_000}))
    record.rename(record.with_name(f"{int(record.name[:20]) - 15 * 86_400 * 10**9:020}-old"))
    shop.sh("frontend", "true", "--run-id", "patient", env={"SEISIN_CHANGES_DAYS": "30"})
    assert runs_on_record(shop) == ["old", "recent", "patient"]
    shop.sh("frontend", "true", "--run-id", "last")
    assert runs_on_record(shop) == ["recent", "patient", "last"]


def test_a_limit_that_is_no_number_is_refused(shop):
    done = shop.sh("frontend", f"echo > {CART}", env={"SEISIN_CHANGES_MB": "2G"})
    assert done.returncode == 2 and "SEISIN_CHANGES_MB is `2G`" in done.stderr
    assert shop.read(CART) == SHOP_FILES[CART]


def test_log_prune_prunes_it_and_spares_a_live_run(shop):
    def prune(*flags):
        return json.loads(succeed(shop.cli("log", "prune", "--json", *flags)).stdout)["records"]

    shop.sh("frontend", f"echo > {CART}; echo > src/api/x", "--run-id", "first")
    shop.sh("frontend", "echo > src/api/x", "--run-id", "denied")
    assert prune("--before", "1h") == 0
    assert prune("--before", "0s", "--dry-run") == 2
    assert prune("--keep", "1") == 1 and runs_on_record(shop) == ["denied"]
    with Waiting(shop, "frontend", "echo > src/web/a", "true", "--run-id", "live"):
        assert prune("--before", "0s") == 1
    assert kinds(shop, "live") == {"src/web/a": "added"}


@pytest.mark.parametrize(
    ("flags", "env", "why"),
    [(["--no-broker"], {}, "had no broker"), ([], {"SEISIN_CHANGES": "0"}, "was 0")],
)
def test_a_run_that_was_not_recorded_never_looks_unchanged(shop, flags, env, why):
    done = shop.sh("frontend", f"echo > {CART}; echo > src/web/new", *flags, env=env)
    assert "changes were not recorded" in done.stderr
    seen = {CART, "src/web/new"} if flags else set()
    assert unkept(shop).keys() == {".", *seen} and why in unkept(shop)["."]
    done = shop.cli("undo")
    assert done.returncode == 1 and why in done.stderr


def test_a_write_by_a_process_that_cannot_be_read_is_counted(make_repo):
    repo = make_repo(user="user")
    source = f"import ctypes; ctypes.CDLL(None).prctl(4, 0); open('{CART}', 'w')"
    assert "1 write not noted" in succeed(repo.py("frontend", source)).stderr
    assert kinds(repo) == {".": "unknown"}


def test_a_removed_file_that_is_then_written_by_an_old_descriptor_is_not_restored_wrong(shop):
    shop.sh("frontend", f"exec 3< {CART}; rm {CART}; echo forged > /proc/self/fd/3")
    assert "a way that the broker does not see" in unkept(shop)[CART]


FAILING_REMOVALS = """
import os
os.chdir("src/web")
def fails(name, act, *paths):
    try:
        act(*paths)
    except OSError:
        print(os.stat(name).st_nlink)
fails("a", os.rmdir, "a")
fails("b", os.unlink, "b/")
fails("large", os.rename, "d", "large")
os.chmod("d", 0o555)
fails("d/c", os.unlink, "d/c")
"""


def test_a_removal_that_fails_leaves_no_second_link(make_repo):
    files = {"src/web/a": "", "src/web/b": "", "src/web/d/c": "", "src/web/large": "x" * 2 * MIB}
    assert make_repo(files=files).py("frontend", FAILING_REMOVALS).stdout.split() == ["1"] * 4


def test_a_run_whose_record_is_removed_under_it_says_so_and_ends_well(shop):
    with Waiting(shop, "frontend", f"echo > {CART}") as waiting:
        shutil.rmtree(shop.store)
        assert "what this run changed is lost" in waiting.run.communicate("go\n")[1]
    assert waiting.run.returncode == 0


def test_a_copy_that_is_cut_short_does_not_replace_the_file(shop):
    shop.sh("frontend", f"echo new > {CART}")
    os.truncate(*shop.store.glob("*/old"), 3)
    done = shop.cli("undo")
    assert done.returncode == 1 and "cut short" in done.stderr
    assert shop.read(CART) == "new\n"


@contextmanager
def small_disk(repo, size):
    """The repository's own folder of the store becomes a file system of that size."""
    need(os.geteuid() == 0, "root, to mount")
    succeed(repo.sh("frontend", "true"))
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", repo.store], check=True)
    try:
        yield repo.store
    finally:
        subprocess.run(["umount", "-l", repo.store], check=True)


def test_on_a_full_disk_the_run_goes_on_and_says_what_was_not_kept(make_repo):
    repo = make_repo(files=SHOP_FILES | {"src/web/big": "x" * 3 * MIB})
    with small_disk(repo, "2m") as disk:
        succeed(repo.sh("frontend", f"rm {CART} src/web/big"))
        assert unkept(repo) == {"src/web/big": "the store's disk was full"}
        assert repo.cli("undo").returncode == 1
        assert repo.read(CART) == SHOP_FILES[CART]  # copied, as no link crosses file systems

        with Waiting(repo, "frontend", "true", f"echo new > {CART}"):
            subprocess.run(f"cat /dev/zero > {disk}/filler", shell=True, capture_output=True)
        assert unkept(repo) == {CART: "the store's disk was full"}

        done = succeed(repo.sh("frontend", f"echo newer > {CART}"))
        assert "NOT recorded" in done.stderr
        assert repo.cli("changes").returncode == 2
