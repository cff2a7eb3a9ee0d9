"""Nothing that a role leaves behind widens a later run, or misleads the end of its own."""

import subprocess

import pytest

from tests.support import SHOP, SHOP_FILES

PRICES = "src/api/prices.js"
TOOL = {".seisin-profiles/tool.toml": 'writes = ["~/.cache/tool/**"]\n'}


def test_a_link_in_a_roles_own_home_moves_no_grant(make_repo):
    policy = (
        '[runtime]\nisolate = "home"\n[roles.me]\nwrites = ["src/web/**"]\nprofiles = ["tool"]\n'
    )
    repo = make_repo(policy, SHOP_FILES | TOOL | {"../home/notes/": ""})
    repo.env["SEISIN_RUNTIME_DIR"] = str(repo.base / "runs")
    notes = repo.home / "notes"
    assert repo.sh("me", "mkdir -p ~/.cache/tool").returncode == 0
    assert repo.sh("me", f"rmdir ~/.cache/tool && ln -s {notes} ~/.cache/tool").returncode == 0
    assert repo.sh("me", f"touch {notes}/x").returncode == 1
    assert list(notes.iterdir()) == []


def test_a_roles_own_home_is_writable_from_its_first_run_without_a_broker(make_repo):
    repo = make_repo('[runtime]\nisolate = "home"\n' + SHOP)
    repo.env["SEISIN_RUNTIME_DIR"] = str(repo.base / "runs")
    assert repo.sh("frontend", "touch ~/x", "--no-broker").returncode == 0


def test_a_role_that_spoils_its_own_home_still_starts(make_repo):
    repo = make_repo('[runtime]\nisolate = "home"\n' + SHOP)
    repo.env["SEISIN_RUNTIME_DIR"] = str(repo.base / "runs")
    assert repo.sh("frontend", "rmdir ~ && touch ~").returncode == 0
    done = repo.sh("frontend", "rm ~ && mkdir ~ && touch ~/x")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("wide", ['profiles = ["caches"]', 'writes = ["../home/.cache/**"]'])
def test_a_link_from_one_role_moves_no_grant_of_another(make_repo, wide):
    policy = f'[roles.wide]\n{wide}\n[roles.me]\nprofiles = ["tool"]\n'
    caches = {".seisin-profiles/caches.toml": 'writes = ["~/.cache/**"]\n'}
    repo = make_repo(policy, TOOL | caches | {"../home/notes/": "", "../home/.cache/": ""})
    assert repo.sh("wide", "ln -s ~/notes ~/.cache/tool").returncode == 0
    assert repo.sh("me", "touch ~/notes/x").returncode == 1

    repo.write({"seisin.toml": '[roles.me]\nprofiles = ["tool"]\n'})  # only the user could link it
    assert repo.sh("me", "touch ~/notes/x").returncode == 0


def test_a_policy_that_a_role_could_have_written_is_used_only_by_name(shop):
    wide = '[roles.frontend]\nwrites = ["../**"]\n'
    assert shop.sh("frontend", "cat > src/web/seisin.toml", input=wide).returncode == 0
    change, web = "echo changed > ../api/prices.js", shop.root / "src/web"
    done = shop.sh("frontend", change, cwd=web)
    assert (done.returncode, shop.read(PRICES)) == (2, SHOP_FILES[PRICES])
    assert "frontend" in done.stderr and "--policy" in done.stderr
    assert shop.sh("frontend", change, "--policy", ".", cwd=web).returncode == 0

    shop.write({"tools/seisin.toml": SHOP})  # no role writes there
    assert shop.sh("frontend", "true", cwd=shop.root / "tools").returncode == 0


def test_no_repository_can_be_planted_around_the_root(make_repo):
    repo = make_repo(None, {"inner/seisin.toml": '[runtime]\nwrites = [".."]\n' + SHOP})
    inner = repo.root / "inner"
    assert repo.sh("frontend", "echo x > ../other", cwd=inner).returncode == 0
    assert repo.sh("frontend", f"echo gitdir: {repo.home} > ../.git", cwd=inner).returncode != 0
    assert not (repo.root / ".git").exists()


def test_observing_leaves_no_second_name_for_a_foreign_file(any_shop):
    script = f"echo observed > {PRICES}; ln {PRICES} src/web/prices.js"
    assert f"denied write {PRICES}" in any_shop.sh("frontend", script, "--observe").stderr
    any_shop.sh("frontend", "echo enforced > src/web/prices.js")
    assert any_shop.read(PRICES) == "observed\n"


def test_the_end_of_a_run_removes_only_the_backups_that_are_still_its_own(make_repo):
    repo = make_repo('[roles.me]\nwrites = ["*.md"]\n', {"a.md": "a", "b.md": "b"})
    script = "mv a.md a.md~ && mv a.md~ a.md && cp b.md b.md~ && echo ready && read _"
    run = repo.start("run", "me", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert run.stdout.readline() == "ready\n"
    (repo.root / "a.md").rename(repo.root / "a.md~")  # the user's editor saves it
    repo.write({"a.md": "new"})
    run.communicate("\n")
    assert sorted(path.name for path in repo.root.glob("*.md*")) == ["a.md", "a.md~", "b.md"]
