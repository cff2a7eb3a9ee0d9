"""Two roles with `commit = "own"` in one tree: the things that agents type all day."""

import shutil

import pytest

from seisin_linux.journal.commits import commits_of
from tests.git.support import POLICY
from tests.support import SYSTEM_PATH, need

API_AT_WORK = "echo wip >> src/api/prices.js; echo new > src/api/new.js; rm src/api/stock.js"
API_STATUS = [" M src/api/prices.js", " D src/api/stock.js", "?? src/api/new.js"]
FEATURE = """
git switch -qc feature; echo feature >> src/api/prices.js; echo feature >> src/web/page.js
git commit -qam feature; git switch -q main
"""
PATCH = r"printf -- '--- a/%s\n+++ b/%s\n@@ -1 +1 @@\n-prices\n+planted\n' src/api/prices.js{,}"


def commit(shell, path, subject):
    shell(f"echo {subject} >> {path}; git add {path}; git commit -qm {subject}")


def test_a_commit_of_everything_leaves_the_others_edits_alone(any_team):
    team = any_team
    team.api(API_AT_WORK)
    team.web("echo more >> src/web/cart.js; echo new > src/web/new.js")
    assert team.web("git status -s").splitlines() == [" M src/web/cart.js", "?? src/web/new.js"]
    team.web("git commit -qam first; git add -A; git commit -qm second; git commit -q --amend -m 2")
    assert team.subjects() == ["2", "first", "start"]
    assert team.person("git diff --name-only HEAD~2 HEAD").split() == [
        "src/web/cart.js",
        "src/web/new.js",
    ]
    assert team.status() == API_STATUS
    assert team.api("git status -s").splitlines() == API_STATUS
    assert team.denials() == []


def test_a_patch_to_the_index_puts_nothing_foreign_in_history(any_team):
    team = any_team
    said = team.web.refused(
        f"{PATCH} | git apply --cached; echo mine >> src/web/cart.js; git commit -qam planted"
    )
    assert "src/api/prices.js: it belongs to api" in said
    assert team.subjects() == ["start"]
    assert team.status() == [" M src/web/cart.js"]
    team.web("git commit -qm mine")
    assert team.person("git show --format= --name-only") == "src/web/cart.js\n"
    assert team.denials() == [("web", "src/api/prices.js", "owned", "api")]


def test_the_others_commit_and_the_branch_cannot_be_dropped(any_team):
    team = any_team
    commit(team.api, "src/api/prices.js", "theirs")
    team.web("echo unsaved >> src/web/cart.js")
    before = team.state()
    for script in (
        "git reset HEAD~1",
        "git reset --hard HEAD~1",
        "git commit -qa --amend -m mine",
        "git update-ref refs/heads/main HEAD~1",
        "git update-ref -d refs/heads/main",
        "git branch -m main other",
    ):
        assert "was refused" in team.web.refused(script), script
        assert team.state() == before, script
    team.web("git commit -qam mine; git reset -q HEAD~1")  # its own, it may
    assert team.state() == before
    assert set(team.denials()) == {
        ("web", "src/api/prices.js", "history", "api"),
        ("web", ".git/refs/heads/main", "history"),
    }


@pytest.mark.parametrize("diverged", [False, True])
def test_a_command_that_would_change_a_foreign_file_changes_nothing(any_team, diverged):
    team = any_team
    team.person(FEATURE + "git clone -q --bare . ../origin; git remote add origin $PWD/../origin")
    if diverged:
        commit(team.web, "src/web/cart.js", "mine")
    before = team.state()
    for script in (
        "git switch feature",
        "git checkout feature",
        "git merge feature",
        "git rebase feature",
        "git pull --no-rebase origin feature",
        "git pull --rebase origin feature",
        "git -c alias.go=switch go feature",
    ):
        said = team.web.refused(script)
        assert "src/api/prices.js: it belongs to api" in said, script
        assert "Nothing was changed" in said and "--worktree" in said and "handoff" not in said
    assert team.state() == before
    assert team.web("git status -s") == ""
    assert set(team.denials()) == {("web", "src/api/prices.js", "shared_tree", "api")}
    assert "prices" not in team.repo.cli("requests").stdout


def test_a_stash_takes_only_the_roles_own_work_and_outlasts_the_run(any_team):
    team = any_team
    team.api(API_AT_WORK)
    team.web("echo more >> src/web/cart.js; echo new > src/web/new.js; git stash -qu")
    assert team.status() == API_STATUS
    team.end_runs()
    commit(team.api, "src/api/new.js", "theirs")
    assert team.api("git stash list") == team.person("git stash list") == ""
    team.web("git stash pop -q")
    assert team.repo.read("src/web/cart.js") == "cart\nmore\n"
    assert team.repo.read("src/web/new.js") == "new\n"
    assert team.denials() == []


def test_a_hook_that_stashes_and_keeps_a_file_in_gits_folder_runs_confined(any_team):
    team = any_team
    hook = """#!/bin/sh -e
git diff > "$(git rev-parse --git-dir)/unstaged.patch"
git stash -q --keep-index
cp src/web/cart.js "$TMPDIR/seen"
git reset -q --hard
git stash pop -q --index
! touch README.md 2>/dev/null
"""
    team.repo.write({".git/hooks/pre-commit": hook})
    team.person("chmod +x .git/hooks/pre-commit")
    team.api(API_AT_WORK)
    team.web("echo staged >> src/web/cart.js; git add -A; echo unstaged >> src/web/cart.js")
    assert team.web('git commit -qm hooked; cat "$TMPDIR/seen"') == "cart\nstaged\n"
    assert team.person("git show HEAD:src/web/cart.js") == "cart\nstaged\n"
    assert team.repo.read("src/web/cart.js") == "cart\nstaged\nunstaged\n"
    assert set(team.status()) == {*API_STATUS, " M src/web/cart.js"}
    assert set(team.denials()) == {("web", "README.md", "unowned")}


def test_rebase_bisect_rename_and_push_work(any_team):
    team, web = any_team, any_team.web
    web('git clone -q --bare . "$TMPDIR/origin"; git remote add origin "$TMPDIR/origin"')
    web("git switch -qc topic")
    for subject in "abc":
        commit(web, "src/web/cart.js", subject)
    team.api(API_AT_WORK)
    found = web("git bisect start HEAD main; git bisect run sh -c '! grep -qx b src/web/cart.js'")
    assert web("git log -1 --format=%s refs/bisect/bad") == "b\n", found
    web("git bisect reset; GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi main")
    assert team.subjects() == ["c", "a", "start"]
    web("git branch -m renamed; git tag v1; git push -qu origin renamed")
    assert (
        team.person("git branch --show-current; git tag; git branch --list topic")
        == "renamed\nv1\n"
    )
    web("""(cd "$TMPDIR"; git clone -qb renamed origin copy; cd copy
        echo far >> src/web/page.js; git commit -qam far; git push -q)""")
    commit(web, "src/web/cart.js", "d")
    web("git pull -q --rebase; git push -q; git switch -q main; git merge -q renamed")
    web("git branch -qd renamed; git tag -d v1")
    assert team.subjects("main") == ["d", "far", "c", "a", "start"]
    assert team.person("git for-each-ref --format='%(refname)'") == "refs/heads/main\n"
    assert team.status() == API_STATUS
    assert team.denials() == []


def test_large_files_are_committed_and_read(any_team):
    team = any_team
    team.person("""git lfs install; git lfs track '*.bin'
        echo old > src/web/old.bin; echo api > src/api/a.bin; git add -A; git commit -qm lfs""")
    team.web("echo new > src/web/new.bin; git add -A; git commit -qm large")
    team.web("rm src/web/old.bin; git restore src/web/old.bin")
    assert team.person("git show HEAD:src/web/new.bin").startswith("version https://git-lfs")
    team.person("rm src/web/new.bin; git checkout -q -- .; git lfs fsck")
    assert team.person("cat src/web/*.bin") == "new\nold\n"
    assert team.denials() == []


def test_rerere_a_monitor_and_lock_owners_raise_no_alarm(any_team):
    team, web = any_team, any_team.web
    team.person("""git config rerere.enabled true; git config core.lockfilePid true
        git config core.fsmonitor /bin/false""")
    web("git switch -qc topic; echo topic > src/web/cart.js; git commit -qam topic")
    web("git switch -q main; echo main > src/web/cart.js; git commit -qam main")
    web.refused("git merge topic")
    web("echo both > src/web/cart.js; git commit -qam merged; git reset -q --hard HEAD~1")
    assert "using previous resolution" in web.refused("git merge topic")
    web("git commit -qam again")
    assert team.person("git show HEAD:src/web/cart.js") == "both\n"
    assert team.denials() == []


def test_restore_reset_and_clean_stay_in_the_territory(team):
    team.person("echo '*.log' > .git/info/exclude; mkdir src/api/empty; touch src/{api,web}/a.log")
    team.api(API_AT_WORK)
    edit = "echo more >> src/web/cart.js; mkdir -p src/web/d; touch src/web/d/new.js; "
    for script in ("git restore .", "git checkout -- .", "git add -A; git reset -q --hard"):
        team.web(f"{edit}{script}; git clean -qfd")
        assert team.status() == API_STATUS, script
    for option in "xX":
        team.web(f"touch src/web/a.log; git clean -qfd{option}")
        assert team.person("find src -name '*.log'; ls -d src/api/empty").split() == [
            "src/api/a.log",
            "src/api/empty",
        ]
    assert team.status() == API_STATUS
    assert team.denials() == []


def test_naming_a_foreign_file_names_its_owner(team):
    team.person(FEATURE)
    team.api("echo wip >> src/api/prices.js")
    before = team.state()
    for script in (
        "git add src/api/prices.js",
        "cd src; git restore api/prices.js",
        "git checkout feature -- .",
        "git cherry-pick feature",
        'git diff main feature > "$TMPDIR/p"; git apply "$TMPDIR/p"',
    ):
        assert "src/api/prices.js: it belongs to api" in team.web.refused(script), script
        assert team.state() == before


def test_the_journal_says_which_run_made_each_commit(team):
    commit(team.shell("web", "--run-id", "one"), "src/web/cart.js", "a")
    commit(team.shell("api", "--run-id", "two"), "src/api/prices.js", "b")
    assert team.denials() == []
    state = str(team.root / ".seisin")
    second, first = team.person("git rev-list -2 HEAD").split()
    assert [(c.run, c.role, c.id, c.ref) for c in commits_of(state)] == [
        ("one", "web", first, "refs/heads/main"),
        ("two", "api", second, "refs/heads/main"),
    ]
    assert [c.id for c in commits_of(state, "two")] == [second]
    assert team.repo.cli("log", "verify").returncode == 0
    assert "one" in team.repo.cli("log", "runs").stdout


def test_other_repositories_and_login_shells(team):
    team.web("""cd "$TMPDIR"; git init -q own; cd own; touch a; git add a; git commit -qm a
        test "$(git rev-parse --absolute-git-dir)" = "$PWD/.git" """)
    team.web("echo x >> src/web/cart.js; bash -lc 'cd src; git commit -qam login'")
    team.web("""echo y >> src/web/cart.js; top=$PWD; cd /; git -C "$top" commit -qam far""")
    assert team.subjects() == ["far", "login", "start"]
    assert team.web("git grep -l prices") == "src/api/prices.js\n"
    assert team.denials() == []


def test_git_commands_in_one_pipeline_do_not_wait_for_each_other(team):
    team.web("echo x >> src/web/cart.js; git diff | git apply --cached; git stash -q")
    team.web("(sleep 0.3; git stash show -p) | git apply; git commit -qam piped")
    assert team.subjects() == ["piped", "start"]
    assert team.person("find .git -xtype l") == ""


@pytest.mark.parametrize("git_bin", [None], ids=["debian"])
def test_a_refusal_is_exported_like_any_denial_and_a_commit_is_no_event(team):
    commit(team.api, "src/api/prices.js", "theirs")
    team.web.refused("git reset HEAD~1")
    team.end_runs()
    (event,) = team.repo.events("--source", "git")
    assert (event["target"], event["owners"]) == ("src/api/prices.js", ["api"])
    assert {each["kind"] for each in team.repo.events()} == {"file"}
    for format in ("ocsf", "html"):
        assert "src/api/prices.js" in team.repo.cli("export", "--format", format).stdout


def test_a_hook_that_unsets_gits_variables_still_finds_the_view(team):
    """As lint-staged does. Git itself puts its own folder first on a hook's PATH."""
    hook = """#!/bin/sh -e
unset GIT_DIR GIT_WORK_TREE
patch=$(git rev-parse --absolute-git-dir)/lint-staged_unstaged.patch
git diff --unified=0 --output "$patch"
git stash store -q $(git stash create)
git checkout -q --force -- src/web/cart.js
sed -i s/cart/linted/ src/web/cart.js; git add src/web/cart.js
git apply --unidiff-zero "$patch"; rm "$patch"
git stash drop -q
"""
    team.repo.write({".git/hooks/pre-commit": hook})
    team.person("chmod +x .git/hooks/pre-commit")
    team.web("echo staged >> src/web/cart.js; git add -A; echo unstaged >> src/web/cart.js")
    team.web("git commit -qm hooked")
    assert team.person("git show HEAD:src/web/cart.js") == "linted\nstaged\n"
    assert team.repo.read("src/web/cart.js") == "linted\nstaged\nunstaged\n"
    assert team.denials() == []


def test_stash_and_clean_leave_a_folder_that_only_a_wildcard_reaches(make_team):
    team = make_team(POLICY.replace('"src/web/**"', '"src/web/**", "**/*.css"'))
    team.person("mkdir new empty")
    edit = "echo a > new/a.css; mkdir src/web/d; touch src/web/d/b; echo c >> src/web/cart.js"
    team.web(f"{edit}; git stash -qu")
    assert team.status() == []
    team.web("git stash pop -q; test -s new/a.css; git clean -qfd")
    assert team.status() == [" M src/web/cart.js"]
    team.person("test -d new; test -d empty; test ! -e src/web/d")
    assert team.denials() == []


PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"


def test_a_persons_gc_keeps_the_commit_that_a_stash_was_made_on(team):
    team.person("git switch -qc topic; echo topic >> src/web/page.js; git commit -qam topic")
    team.web("echo stashed >> src/web/cart.js; git stash -q")
    team.person(f"git switch -q main; git branch -qD topic; {PRUNE}")
    team.web("echo x >> src/web/page.js; git commit -qam later")
    team.person(PRUNE)
    team.web("git stash pop -q")
    assert team.repo.read("src/web/cart.js") == "cart\nstashed\n"
    assert team.person("git for-each-ref --format='%(refname)'") == "refs/heads/main\n"


def test_a_view_outlasts_the_pruning_of_the_commit_that_it_is_on(team):
    team.web("git status")
    team.person(f"echo x >> README.md; git commit -qa --amend -m rewritten; {PRUNE}")
    assert team.web("git status -s") == ""
    commit(team.web, "src/web/cart.js", "mine")
    assert team.subjects() == ["mine", "rewritten"]


def test_a_hook_in_node_finds_the_view_although_usr_bin_leads_its_path(team):
    """As with lint-staged, whose older versions also name `.git` themselves."""
    need(shutil.which("node", path=SYSTEM_PATH), "node")
    hook = """#!/usr/bin/env node
delete process.env.GIT_DIR; delete process.env.GIT_WORK_TREE;
const options = {env: {...process.env, PATH: `/usr/bin:${process.env.PATH}`}, stdio: "inherit"};
const git = (...words) => require("child_process").spawnSync("git", words, options);
const patch = `${process.cwd()}/.git/lint-staged_unstaged.patch`;
git("diff", "--output", patch);
git("checkout", "--force", "--", "src/web/cart.js");
git("apply", patch);
console.log(process.title);
"""
    team.repo.write({".git/hooks/pre-commit": hook})
    team.person("chmod +x .git/hooks/pre-commit")
    team.web("echo staged >> src/web/cart.js; git add -A; echo unstaged >> src/web/cart.js")
    assert team.web("NODE_OPTIONS=--title=kept git commit -qm hooked") == "kept\n"
    assert team.repo.read("src/web/cart.js") == "cart\nstaged\nunstaged\n"
    assert team.denials() == []
