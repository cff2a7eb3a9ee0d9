"""What the wrapper does for roles with `commit = true`, and for those that cannot commit."""

import pytest

from tests.git.support import POLICY
from tests.git.test_two_roles import API_AT_WORK, FEATURE

LARGE = """git lfs install; git lfs track '*.bin'; echo old | tee src/web/a.bin > src/api/a.bin
git add -A; git commit -qm lfs"""


@pytest.fixture
def team(make_team, who):
    policy = POLICY.replace('commit = "own"', "commit = true", 1).replace('commit = "own"', "")
    return make_team(policy, user=who)


def test_a_command_that_would_change_a_foreign_file_changes_nothing(team):
    team.person(FEATURE + "git clone -q --bare . ../origin; git remote add origin $PWD/../origin")
    team.person("git fetch -q origin")
    team.api(API_AT_WORK)
    team.web("echo mine >> src/web/cart.js")
    before = team.state()
    for script in (
        *("git switch feature", "git merge feature", "git pull origin feature"),
        *("git cherry-pick feature", "git stash", "git stash -u", "git reset --hard"),
        *("git restore .", "git checkout -- .", "git clean -fd"),
    ):
        said = team.web.refused(script)
        assert "belongs to api" in said and "Nothing was changed" in said, script
        assert "handoff" not in said
    assert team.state() == before
    team.web("git stash -q -- src/web; git stash pop -q; git restore src/web; git reset -q")
    team.web("git switch -qc topic; git commit -qam everything")
    assert "src/api/prices.js" in team.person("git show --name-only")  # as it always could
    assert {denial[2] for denial in team.denials()} == {"shared_tree"}


def test_a_rebase_that_would_stop_half_way_does_not_start(team):
    team.web("git switch -qc topic; echo 1 >> src/web/cart.js; git commit -qam topic")
    team.web("git switch -q main; echo 1 >> src/web/page.js; git commit -qam main")
    before = team.state()
    for script in ("git rebase topic", "git bisect start"):
        assert 'needs commit = "own"' in team.web.refused(script)
    assert team.state() == before


def test_large_files_rerere_and_lock_owners_work(team):
    team.person(f"{LARGE}; git config rerere.enabled true; git config core.lockfilePid true")
    web = team.web
    web("git switch -qc topic; echo topic | tee src/web/a.bin > src/web/cart.js")
    web("git commit -qam topic; git switch -q main")
    web("echo main > src/web/cart.js; git commit -qam main")
    assert "Recorded preimage" in web.refused("git merge topic")
    web("echo both > src/web/cart.js; git commit -qam merged")
    team.person("rm src/web/a.bin; git restore src/web/a.bin; git lfs fsck")
    assert team.repo.read("src/web/a.bin") == "topic\n"
    assert team.denials() == []


def test_a_role_that_cannot_commit_looks_at_large_files(team):
    team.person(LARGE)
    team.api("echo new > src/api/a.bin")
    assert team.api("git status -s") == " M src/api/a.bin\n"
    assert "+oid sha256:" in team.api("git diff")
    assert team.denials() == []


def test_check_says_what_each_value_allows(make_repo):
    repo = make_repo(POLICY.replace('commit = "own"', "commit = true", 1))
    said = " ".join(repo.cli("check").stdout.split())
    assert "commit = true can commit any content" in said and "what a role pushes" in said


def test_a_command_that_needs_gits_configuration_or_sequencer_does_not_start(team):
    team.person(
        "git switch -qc topic; for n in 1 2; do echo $n >> src/web/cart.js; "
        "git commit -qam $n; done; git switch -q main"
    )
    team.web('git init -q --bare "$TMPDIR/origin"')
    before = team.state()
    for script in (
        *("git branch -m topic other", "git branch -u topic", "git switch -c new --track topic"),
        *('git push -u "$TMPDIR/origin" main', "git cherry-pick main..topic"),
        "git cherry-pick topic~1 topic",
    ):
        assert "Nothing was changed" in team.web.refused(script), script
    assert team.state() == before
    assert team.web('git ls-remote "$TMPDIR/origin"') == ""
    team.web('git cherry-pick topic~1; git push -q "$TMPDIR/origin" main')
    team.web("git diff --output .git/lint-staged_unstaged.patch; rm .git/lint-staged_*")
    assert team.denials() == []
