"""What `undo` restores, what it refuses, and where it never writes."""

import os
import shutil
import signal

import pytest

from tests.changes.support import Waiting, changes, kinds, snapshot, succeed
from tests.support import SHOP, SHOP_FILES, wait_for

CART = "src/web/cart.js"
OLD = SHOP_FILES[CART]
SHARED = SHOP.replace('"src/api/**"', '"src/api/**", "src/web/**"')
LARGE = 5 * 2**20  # past what is copied of a file as the run left it


def refuses(repo, *arguments):
    before = snapshot(repo, "src")
    done = repo.cli("undo", *arguments)
    assert done.returncode == 1, done.stderr
    assert snapshot(repo, "src") == before
    return done.stderr


def test_a_later_edit_stops_all_of_it_until_it_is_forced_and_that_can_be_undone(any_shop):
    repo = any_shop
    repo.sh("frontend", f"echo role > {CART}; echo role > src/web/new.js", "--run-id", "r")
    repo.write({CART: "mine\n"})
    said = refuses(repo)
    assert f"{CART}: it has changed since" in said and "new.js" not in said
    succeed(repo.cli("undo", "--force"))
    assert repo.read(CART) == OLD and not (repo.root / "src/web/new.js").exists()
    succeed(repo.cli("undo"))
    assert (repo.read(CART), repo.read("src/web/new.js")) == ("mine\n", "role\n")


def test_a_roles_last_run_is_undone_though_another_role_ran_since(shop):
    shop.sh("frontend", f"echo role > {CART}")
    shop.sh("backend", "echo fixed > src/api/prices.js", "--run-id", "fix")
    assert "no run of `docs`" in shop.cli("undo", "--role", "docs").stderr
    assert "fix is a run of backend" in shop.cli("undo", "fix", "--role", "frontend").stderr
    succeed(shop.cli("undo", "--role", "frontend"))
    assert (shop.read(CART), shop.read("src/api/prices.js")) == (OLD, "fixed\n")
    succeed(shop.cli("undo", "--role", "frontend"))
    assert shop.read(CART) == "role\n"


def test_an_edit_that_keeps_the_size_and_the_times_is_seen(shop):
    shop.sh("frontend", f"echo role > {CART}")
    left = os.stat(shop.root / CART)
    shop.write({CART: "mine\n"})
    os.utime(shop.root / CART, ns=(left.st_atime_ns, left.st_mtime_ns))
    assert CART in refuses(shop)


def test_runs_are_undone_one_after_another_from_the_last(shop):
    before = snapshot(shop, "src")
    shop.sh("frontend", f"mv {CART} src/web/b; echo 1 > src/web/c", "--run-id", "first")
    shop.sh("frontend", "sed -i s/old/new/ src/web/b; rm src/web/c", "--run-id", "second")
    assert "src/web/b: it has changed since" in refuses(shop, "first")
    succeed(shop.cli("undo", "second"))
    succeed(shop.cli("undo", "first"))
    assert snapshot(shop, "src") == before
    assert "nothing to undo" in succeed(shop.cli("undo", "first")).stderr


def test_a_dry_run_shows_and_paths_choose(make_repo):
    repo = make_repo(
        files=SHOP_FILES | {"src/web/d/e/a": "a", "src/web/d/b": "b", "src/web/m": "m"}
    )
    repo.sh("frontend", f"echo > {CART}; cd src/web; rm -r d; mv m n", "--run-id", "r")
    after = snapshot(repo, "src")
    assert f"would undo modified  {CART}" in succeed(repo.cli("undo", "--dry-run")).stdout
    assert snapshot(repo, "src") == after and changes(repo)[0]["run"] == "r"
    succeed(repo.cli("undo", "d/e/a", "n", cwd=repo.root / "src/web"))
    assert {path[8:] for path in snapshot(repo, "src/web")} == {
        "",
        "cart.js",
        "d",
        "d/e",
        "d/e/a",
        "m",
    }
    assert repo.read(CART) == "\n"
    for path in ("src/api", "/etc/passwd"):
        assert repo.cli("undo", "r", path).returncode == 2
    succeed(repo.cli("undo", "r"))
    assert (repo.read(CART), repo.read("src/web/d/b")) == (OLD, "b")


@pytest.mark.parametrize("then", ["true", f"echo again >> {CART}"])
def test_a_persons_edit_while_the_run_lasts_is_not_taken_for_the_runs(shop, then):
    with Waiting(shop, "frontend", f"echo role > {CART}; echo > src/web/own", then) as run:
        run.settle(CART)
        shop.write({CART: "a person's\n"})
    assert [c["path"] for c in changes(shop) if c["doubt"]] == [CART]
    assert f"{CART}: somebody else changed it too" in refuses(shop)
    succeed(shop.cli("undo", "src/web/own"))


def test_a_persons_edit_before_the_runs_first_write_comes_back(shop):
    with Waiting(shop, "frontend", "true", f"echo role > {CART}"):
        shop.write({CART: "a person's\n", "src/web/theirs": ""})
    assert kinds(shop) == {CART: "modified"}
    succeed(shop.cli("undo"))
    assert shop.read(CART) == "a person's\n"


def test_a_file_that_the_run_holds_open_is_its_own_however_late_it_writes(shop):
    with Waiting(shop, "frontend", f"exec 3>> {CART}; echo > src/web/a", "echo late >&3") as run:
        run.settle("src/web/a")
    succeed(shop.cli("undo"))
    assert shop.read(CART) == OLD


def test_two_roles_that_write_one_file_at_once_are_told_apart(make_repo):
    repo = make_repo(SHARED)
    with Waiting(repo, "frontend", f"exec 3>> {CART}; echo web >&3", "true", "--run-id", "web"):
        succeed(repo.sh("backend", f"echo api >> {CART}; echo > src/web/b", "--run-id", "api"))
    assert kinds(repo, "web") == {CART: "modified"}
    assert "backend changed it too, in run api" in refuses(repo, "web")


def test_a_file_that_changes_after_supervisor_and_reaper_were_killed_is_not_the_runs(shop):
    first = f"echo $PPID $$ > src/web/pids; echo role > {CART}"
    with Waiting(shop, "frontend", first) as run:
        run.settle(CART)
        reaper, command = map(int, shop.read("src/web/pids").split())
        os.kill(reaper, signal.SIGSTOP)
        for pid in (run.run.pid, reaper, command):
            os.kill(pid, signal.SIGKILL)
        run.run.wait()
    shop.write({CART: "the next morning\n"})
    assert ", killed: 2 files changed" in shop.cli("changes").stdout
    assert f"{CART}: it changed after the run was killed" in refuses(shop)


def test_the_reaper_notes_the_end_when_the_supervisor_is_killed(shop):
    with Waiting(shop, "frontend", f"exec 3> {CART}; echo role >&3") as run:
        run.run.kill()
        run.run.wait()
    wait_for(lambda: list(shop.store.glob("*/end")))
    shop.write({CART: "at once\n"})
    assert f"{CART}: it has changed since" in refuses(shop)


def test_a_symlink_that_the_run_planted_is_removed_and_never_followed(make_repo):
    repo = make_repo(files=SHOP_FILES | {"src/web/d/prices.js": "mine", "../home/rc": "rc"})
    before = snapshot(repo, "src", "../home")
    script = f"cd src/web; rm -r d cart.js; ln -s ../api d; ln -s {repo.home}/rc cart.js"
    succeed(repo.sh("frontend", script))
    succeed(repo.cli("undo"))
    assert snapshot(repo, "src", "../home") == before


def test_a_symlink_planted_later_is_not_followed_even_by_force(make_repo):
    repo = make_repo(files=SHOP_FILES | {"src/web/d/prices.js": "mine", "src/web/d/keep": ""})
    repo.sh("frontend", "echo > src/web/d/prices.js; echo > src/web/d/new", "--run-id", "r")
    repo.sh("frontend", "rm -r src/web/d; ln -s ../api src/web/d")
    repo.write({"src/api/new": "backend's"})
    assert "src/web/d: this folder has been replaced" in refuses(repo, "r")
    assert "src/web/d/prices.js: a symlink is on the way" in refuses(repo, "r", "--force")


def test_a_hard_link_made_since_does_not_carry_the_undo_elsewhere(shop):
    shop.sh("frontend", f"echo role > {CART}")
    os.link(shop.root / CART, shop.root / "src/api/copy")
    succeed(shop.cli("undo"))
    assert (shop.read(CART), shop.read("src/api/copy")) == (OLD, "role\n")


def test_a_name_that_the_run_could_not_write_is_listed_and_left(shop):
    os.link(shop.root / CART, shop.root / "src/api/twin")
    shop.sh("frontend", f"echo role > {CART}; rm {CART}")
    assert {c["path"]: c["kept"] for c in changes(shop)} == {CART: True, "src/api/twin": False}
    done = shop.cli("undo")
    assert done.returncode == 1 and "cannot undo src/api/twin" in done.stderr
    assert (shop.read(CART), shop.read("src/api/twin")) == (OLD, "role\n")


def test_what_was_hidden_from_the_run_is_never_kept_or_brought_to_it(make_repo):
    policy = SHOP + 'private = ["src/api/secret"]\n'
    large = {"src/web/large": "x" * LARGE, "src/api/secret": "s3cret"}
    repo = make_repo(policy, SHOP_FILES | large)
    tries = "ln -s ../api/secret l; echo >> l; ln ../api/secret h; mv ../api/secret m; rm ../api/*"
    repo.sh("frontend", f"cd src/web; mv large moved; {tries}")
    assert kinds(repo) == {"src/web/l": "added", "src/web/moved": "renamed"}
    os.unlink(repo.root / "src/web/moved")
    os.link(repo.root / "src/api/secret", repo.root / "src/web/moved")
    assert "cannot undo src/web/large" in repo.cli("undo", "--force").stderr
    assert not (repo.root / "src/web/large").exists()
    assert not any(b"s3cret" in p.read_bytes() for p in repo.store.rglob("*") if p.is_file())


def test_neither_command_works_inside_a_run(shop):
    shop.sh("frontend", f"echo role > {CART}", "--run-id", "r")
    for command in ("undo r", "changes r"):
        for prefix in ("", f"env -i {shop.bin}/"):
            done = shop.sh("frontend", f"{prefix}seisin-linux {command}")
            assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
            assert not done.stdout
    assert shop.read(CART) == "role\n"


def test_a_folder_of_the_runs_that_holds_a_later_file_stays(shop):
    shop.sh("frontend", "mkdir src/web/d; echo > src/web/d/a")
    shop.write({"src/web/d/mine": ""})
    assert "left src/web/d/" in succeed(shop.cli("undo")).stderr
    assert os.listdir(shop.root / "src/web/d") == ["mine"]


def test_a_folder_that_was_removed_since_is_made_again_only_by_force(shop):
    shop.sh("frontend", f"rm {CART}")
    shutil.rmtree(shop.root / "src/web")
    assert "src/web: this folder has been removed" in refuses(shop)
    succeed(shop.cli("undo", "--force"))
    assert shop.read(CART) == OLD


def test_large_files_that_only_moved_are_not_copied_and_go_back(make_repo):
    files = {f"src/web/{name}": name * LARGE for name in "abc"}
    repo = make_repo(files=SHOP_FILES | files)
    before = snapshot(repo, "src")
    repo.sh("frontend", "cd src/web; mv a t; mv b a; mv t b; mkdir d; mv c d; chmod 600 d/c")
    assert sum(p.stat().st_size for p in repo.store.rglob("*")) < 2**20
    after = snapshot(repo, "src")
    succeed(repo.cli("undo"))
    assert snapshot(repo, "src") == before
    succeed(repo.cli("undo"))
    assert snapshot(repo, "src") == after


def test_files_and_folders_closed_to_their_owner_come_back(make_repo):
    files = {"src/web/d/e/a": "a", "src/web/d/b": "b", "src/web/shut": "shut"}
    repo = make_repo(files=SHOP_FILES | files, user="user")
    (repo.root / "src/web/shut").chmod(0)
    before = snapshot(repo, "src")
    script = "rm -f shut; echo > d/e/a; echo > d/new; rm d/b; chmod 0 cart.js d/e d"
    succeed(repo.sh("frontend", f"cd src/web; {script}"))
    succeed(repo.cli("undo"))
    assert snapshot(repo, "src") == before


def test_a_later_edit_in_a_folder_that_the_run_closed_is_seen(make_repo):
    repo = make_repo(files=SHOP_FILES | {"src/web/d/a": "a"}, user="user")
    repo.sh("frontend", "echo role > src/web/d/a; chmod 0 src/web/d")
    (repo.root / "src/web/d").chmod(0o755)
    (repo.root / "src/web/d/a").write_text("mine")
    assert "src/web/d/a: it has changed since" in refuses(repo)


def test_a_run_in_its_worktree_is_undone_there(make_repo):
    shop = make_repo(SHOP.replace('web/**"]', 'web/**"]\ncommit = "own"'))
    shop.commit_all()
    worktree = succeed(shop.sh("frontend", f"echo role > {CART}; pwd", "--worktree")).stdout.strip()
    shop.write({CART: "the main checkout's"})
    assert kinds(shop) == {CART: "modified"}
    succeed(shop.cli("undo", CART))
    assert (shop.read(f"{worktree}/{CART}"), shop.read(CART)) == (OLD, "the main checkout's")


def test_a_single_file_territory_is_restored_with_no_other_name_written(make_repo):
    repo = make_repo('[roles.docs]\nwrites = ["README.md"]\n', {"README.md": "old\n"})
    succeed(repo.sh("docs", "sed -i s/old/new/ README.md; echo > README.md~"))
    assert kinds(repo) == {"README.md": "modified"}
    succeed(repo.cli("undo"))
    assert repo.read("README.md") == "old\n"
