"""`run ROLE --worktree`: a tree and a branch of the role's own."""

import shutil
import tempfile

from tests.git.support import FILES, POLICY, Team

THEIRS = """echo theirs >> src/api/prices.js; echo new > src/api/new.js; git rm -q src/api/stock.js
git add -A; git commit -qm theirs"""


def in_worktree(team, script):
    return team.person(f"cd ../repo.worktrees/web; {script}")


def test_a_role_merges_and_rebases_in_its_worktree_and_a_person_merges_its_branch(any_team):
    team, web = any_team, any_team.shell("web", "--worktree")
    assert web("pwd; git branch --show-current").split() == [
        f"{team.root}.worktrees/web",
        "seisin/web",
    ]
    web("echo mine >> src/web/cart.js; git commit -qam mine")
    team.api(THEIRS)
    web("git merge -q --no-edit main")
    assert web("ls src/api; cat src/api/prices.js").split() == [
        *("new.js", "prices.js", "prices", "theirs")
    ]
    assert in_worktree(team, "git status -s") == web("git status -s") == ""
    web("git reset -q --hard HEAD~1")
    assert web("ls src/api; cat src/api/prices.js").split() == ["prices.js", "stock.js", "prices"]
    web("git rebase -q main")
    assert in_worktree(team, "git status -s; cat src/api/new.js") == "new\n"
    assert team.status() == [] and team.repo.read("src/web/cart.js") == "cart\n"
    team.person("git merge -q --ff-only seisin/web")
    assert team.subjects() == ["mine", "theirs", "start"]
    assert team.denials() == []


def test_a_conflict_in_the_territory_is_the_roles_to_settle(team):
    web = team.shell("web", "--worktree")
    web("echo mine > src/web/cart.js; git commit -qam mine")
    team.person(f"echo person > src/web/cart.js; {THEIRS}")
    assert "CONFLICT" in web.refused("git merge main")
    web("echo both > src/web/cart.js; git commit -qam merged")
    assert in_worktree(team, "git status -s; cat src/api/new.js src/web/cart.js") == "new\nboth\n"
    assert team.denials() == []


def test_foreign_files_and_the_main_checkout_stay_shut(any_team):
    team, web = any_team, any_team.shell("web", "--worktree")
    team.api(THEIRS)
    team.person("git switch -qc side HEAD~1; git switch -q main")
    before = team.state().replace("\n", " ")
    web("echo mine >> src/web/cart.js; git commit -qam mine")
    web.refused("echo x >> src/api/prices.js")
    web.refused(f"echo x >> {team.root}/src/web/cart.js")
    assert "checked out" in web.refused("git update-ref refs/heads/main HEAD")
    assert "belongs to api" in web.refused("git update-ref refs/heads/side main")
    assert "belongs to api" in web.refused("git merge -q --no-edit -s ours main")
    assert team.subjects("seisin/web") == ["mine", "start"]
    assert team.state().split("refs/heads/side")[1].replace("\n", " ") in before
    team.end_runs()
    assert not (team.root.parent / "repo.worktrees/web/.seisin").exists()
    assert ("web", "src/api/prices.js", "owned", "api") in team.denials()


def test_only_what_a_person_has_fetched_can_be_merged(team):
    team.person(
        f"git clone -q . ../origin; git remote add origin $PWD/../origin; cd ../origin; {THEIRS}"
    )
    web = team.shell("web", "--worktree")
    said = web.refused("git pull -q --no-rebase origin main")
    assert "Nothing was changed" in said and "run `git fetch`" in said
    team.person("git fetch -q origin")
    web("git pull -q --no-rebase origin main")
    assert in_worktree(team, "git status -s; cat src/api/new.js") == "new\n"


def test_a_persons_edit_in_the_worktree_is_not_overwritten(team):
    web = team.shell("web", "--worktree")
    web("true")
    team.api(THEIRS)
    in_worktree(team, "echo person >> src/api/prices.js")
    assert "src/api/prices.js" in web.refused("git merge -q main")
    assert in_worktree(team, "cat src/api/prices.js") == "prices\nperson\n"
    assert team.subjects("seisin/web") == ["start"]


def test_the_main_checkouts_policy_keys_and_private_folders_rule(make_team):
    policy = POLICY + 'private = ["src/api/inner"]\n[keys]\ndir = ".secrets"\n'
    team = make_team(policy, FILES | {"src/api/inner/plan": "plan\n"})
    team.repo.write({".secrets/key": "key", "docs/": ""})
    team.shell("web", "--worktree")("true")
    team.end_runs()
    team.repo.write({"seisin.toml": policy.replace('"src/web/**"', '"README.md"')})
    web = team.shell("web", "--worktree")
    web(f"echo x >> README.md; cat src/api/prices.js {team.root}/src/api/prices.js")
    for denied in (
        "touch src/web/x",
        "cat src/api/inner/plan",
        "cat ../../repo/src/api/inner/plan",
    ):
        web.refused(denied)
    web.refused("cat ../../repo/.secrets/key")
    team.web.refused("cat ../repo.worktrees/web/src/api/inner/plan")


def test_checkouts_in_scratch_are_shut_to_each_other(make_repo):
    team = Team(make_repo(POLICY, FILES))
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        root = team.repo.root = f"{folder}-repo"
        try:
            shutil.copytree(team.root, root)
            team.person("git init -q; git add -A; git commit -qm start")
            web = team.shell("web", "--worktree")
            web(f"touch {folder}/scratch")
            web.refused(f"touch {root}/src/api/x")
            team.api.refused(f"touch {root}.worktrees/web/src/web/x")
        finally:
            team.end_runs()
            for path in (root, f"{root}.worktrees"):
                shutil.rmtree(path, ignore_errors=True)


def test_the_worktree_is_reused_and_made_again_if_it_was_deleted(team):
    done = team.repo.sh(
        "web",
        "echo 1 > a; git add a; git commit -qm a; echo 2 > b",
        "--worktree",
        cwd=team.root / "src/web",
    )
    assert done.returncode == 0, done.stderr
    assert team.repo.sh("web", "cat src/web/[ab]", "--worktree").stdout == "1\n2\n"
    team.person("rm -rf ../repo.worktrees")
    assert team.repo.sh("web", "cat src/web/[ab]", "--worktree").stdout == "1\n"


def test_a_role_without_own_commits_is_told_what_it_lacks(make_repo):
    repo = make_repo()
    repo.commit_all()
    done = repo.sh("frontend", "true", "--worktree")
    assert done.returncode == 2 and 'needs commit = "own"' in done.stderr


def test_claudes_own_worktree_flag_is_pointed_to_ours(make_repo):
    done = make_repo().cli("run", "frontend", "--", "claude", "--worktree", "x")
    assert done.returncode == 2 and "seisin-linux run ROLE --worktree -- claude" in done.stderr
