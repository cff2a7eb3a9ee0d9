"""What `changes` lists, and the patch that it prints."""

import json
import os
import shutil

import pytest

from tests.changes.support import Waiting, changes, kinds, succeed
from tests.support import SHOP, SHOP_FILES

FILES = SHOP_FILES | {
    ".gitignore": "*.log\n",
    "src/web/gone.log": "ignored\n",
    "src/web/run.sh": "true\n",
    "src/web/old/a.js": "a\n",
    "src/web/same.js": "same\n",
}
WORK = """cd src/web
sed -i s/old/new/ cart.js; rm gone.log; chmod +x run.sh; mv old new; mkdir empty; echo > fresh.js
echo other > same.js; echo same > same.js; echo > passing; rm passing; echo >> ../api/prices.js
echo > $TMPDIR/outside"""
GENERATED = '[runtime]\ngenerated = ["**/dist/**", "**/*.map"]\n' + SHOP


def test_each_kind_of_change_is_listed_and_what_ended_as_it_began_is_not(make_repo, who):
    repo = make_repo(files=FILES, user=who)
    repo.commit_all()
    done = succeed(repo.sh("frontend", WORK, "--run-id", "r1"))
    assert "6 files changed; see `seisin-linux changes r1`" in done.stderr
    listed = changes(repo)
    assert {c["path"].removeprefix("src/web/"): c["change"] for c in listed} == {
        "cart.js": "modified",
        "gone.log": "removed",
        "run.sh": "mode",
        "new/a.js": "renamed",
        "empty": "added",
        "fresh.js": "added",
    }
    assert {(c["run"], c["role"], c["kept"]) for c in listed} == {("r1", "frontend", True)}
    text = repo.cli("changes").stdout
    assert "renamed   src/web/old/a.js -> src/web/new/a.js\n" in text
    assert "mode      src/web/run.sh (644 -> 755)\n" in text


def test_run_role_since_and_path_choose(shop):
    shop.sh("frontend", "echo > src/web/a.js; echo > src/web/a.css", "--run-id", "first")
    shop.sh("backend", "echo > src/api/b.js", "--run-id", "second")
    assert kinds(shop).keys() == {"src/api/b.js"}
    assert kinds(shop, "first") == kinds(shop, "--role", "frontend") != {}
    assert [c["run"] for c in changes(shop, "--since", "1h")] == ["first", "first", "second"]
    assert "no change matches --path" in shop.cli("changes", "--path", "api/*").stderr
    assert kinds(shop, "--since", "1h", "--path", "**/*.js").keys() == {
        "src/web/a.js",
        "src/api/b.js",
    }
    assert changes(shop, "--since", "2999-01-01") == []
    unknown = shop.cli("changes", "third")
    assert unknown.returncode == 2 and "no record" in unknown.stderr
    shop.sh("backend", "true")
    assert "0 files changed" in shop.cli("changes").stdout


def test_a_live_run_is_listed_as_far_as_it_has_come_and_cannot_be_undone(shop):
    with Waiting(shop, "frontend", "echo new > src/web/cart.js", "rm src/web/cart.js"):
        assert kinds(shop) == {"src/web/cart.js": "modified"}
        assert "still going" in shop.cli("changes").stdout
        assert "+new\n" in shop.cli("changes", "--patch").stdout
        refused = shop.cli("undo")
        assert refused.returncode == 2 and "still going" in refused.stderr
    assert kinds(shop) == {"src/web/cart.js": "removed"}


def test_the_patch_is_the_runs_own_after_later_edits_and_below_the_top_of_git(make_repo):
    long = "".join(f"line {n}\r\n" for n in range(30_000))
    repo = make_repo(None, {"shop/seisin.toml": SHOP, "shop/src/web/long": long + "no end"})
    repo.commit_all()
    shop = repo.root / "shop"
    script = (
        r"cd src/web; sed -i 's/line 5\r/five\r/; s/line 29990/x/' long; printf 'a\0b' > 'é \"'"
    )
    succeed(repo.sh("frontend", script, cwd=shop))
    repo.git("add", "-A")
    wanted = repo.git("write-tree")
    repo.git("reset", "-q", "--hard")
    patch = succeed(repo.cli("changes", "--patch", cwd=shop, text=False, errors=None)).stdout
    succeed(repo.call("git", "apply", "--index", input=patch, text=False, errors=None))
    assert repo.git("write-tree") == wanted


def test_names_stay_text(shop):
    shop.py("frontend", r"open(b'src/web/a\n\x1b[2J\xff', 'w').write('\x1b[2J')")
    assert r"added     src/web/a\n\x1b[2J\xff" in shop.cli("changes").stdout
    assert list(kinds(shop)) == ["src/web/a\n\x1b[2J\\xff"]
    screen, terminal = os.openpty()
    succeed(shop.cli("changes", "--patch", stdout=terminal))
    shown = os.read(screen, 4096)
    os.close(screen), os.close(terminal)
    assert rb"+\x1b[2J" in shown and b"\x1b" not in shown


def test_generated_paths_are_counted_and_not_kept_but_a_tracked_one_is(make_repo):
    repo = make_repo(GENERATED, SHOP_FILES | {"src/web/x/dist/tracked": "source"})
    repo.commit_all()
    repo.write({"src/api/dist/deep/old.js": "unique bytes"})
    script = """rm -r src/api/dist/deep; echo > src/api/dist/a; echo > src/api/dist/a
    cd src/web; echo > a.map; echo > x/dist/tracked; mv cart.js ../api/dist; echo > ../api/dist/cart.js"""  # noqa: E501
    assert "2 files changed, 5 generated" in succeed(repo.sh("frontend", script)).stderr
    assert {c["path"]: (c["change"], c["count"], c["kept"]) for c in changes(repo)} == {
        "src/api/dist": ("generated", 4, False),
        "src/web": ("generated", 1, False),
        "src/web/x/dist/tracked": ("modified", 1, True),
        "src/web/cart.js": ("removed", 1, True),
    }
    kept = [path.read_bytes() for path in repo.store.rglob("*") if path.is_file()]
    assert b"unique bytes" not in b"".join(kept) and b"source" in b"".join(kept)
    assert "left 4 generated paths in src/api/dist/" in succeed(repo.cli("undo")).stderr
    assert repo.read("src/web/cart.js") == SHOP_FILES["src/web/cart.js"]


@pytest.mark.parametrize("how", ["true", '"own"'])
def test_commits_are_no_changes_and_undo_names_them(make_repo, how):
    repo = make_repo(SHOP.replace('web/**"]', f'web/**"]\ncommit = {how}'))
    repo.commit_all()
    commit = "git -c user.name=a -c user.email=a@example.invalid commit -qam work"
    succeed(repo.sh("frontend", f"echo > src/web/cart.js; {commit}"))
    assert kinds(repo) == {"src/web/cart.js": "modified"}
    head = repo.git("rev-parse", "HEAD")
    assert f"would leave commit {head[:12]} to git" in repo.cli("undo", "--dry-run").stderr
    said = succeed(repo.cli("undo")).stderr
    assert f"left commit {head[:12]} to git" in said and "commit the restored files" in said
    assert repo.git("rev-parse", "HEAD") == head
    assert repo.git("status", "--short") == " M src/web/cart.js\n"
    succeed(repo.call("sh", "-c", commit))
    assert repo.git("diff", "HEAD~2") == ""


def test_writes_that_observe_lets_through_are_recorded(shop):
    succeed(shop.sh("frontend", "echo > src/api/prices.js", "--observe"))
    assert kinds(shop) == {"src/api/prices.js": "modified"}
    succeed(shop.cli("undo"))
    assert shop.read("src/api/prices.js") == SHOP_FILES["src/api/prices.js"]


def test_a_last_run_with_no_record_is_not_passed_over(shop):
    shop.sh("frontend", "echo > src/web/a")
    shop.sh("frontend", "echo > src/web/b", "--run-id", "lost")
    shutil.rmtree(*shop.store.glob("*-lost"))
    for command in ("changes", "undo"):
        refused = shop.cli(command)
        assert refused.returncode == 2 and "lost, changed is not on record" in refused.stderr


def test_the_probes_of_verify_are_not_the_last_run(shop):
    shop.sh("frontend", "echo > src/web/a")
    shop.cli("check", "frontend", "--verify")
    assert len(os.listdir(shop.store)) > 1
    assert kinds(shop) == {"src/web/a": "added"}


def test_whose_last_names_the_run_that_last_changed_a_path(shop):
    shop.sh("frontend", "echo 1 > src/web/cart.js; echo 1 > src/web/b", "--run-id", "first")
    shop.sh("frontend", "rm src/web/b", "--run-id", "second")
    shop.sh("backend", "echo 3 > src/web/cart.js")
    asked = ("src/web/cart.js", "src/web/b", "src/web", "src/api/prices.js")
    found = json.loads(shop.cli("whose", "--last", "--json", *asked).stdout)
    assert [each["last"] and each["last"]["run"] for each in found] == [
        *("first", "second", "second", None)
    ]
    line = shop.cli("whose", "--last", "b", cwd=shop.root / "src/web").stdout
    assert line.startswith("src/web/b: frontend; last changed by run second of frontend (removed")
