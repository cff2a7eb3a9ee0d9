"""Roles that commit at the same time, a person in the way, and a supervisor that is killed."""

import os
import signal

import pytest

from seisin_linux.journal.commits import commits_of
from tests.support import wait_for

COMMITS = int(os.environ.get("SEISIN_TEST_GIT_COMMITS", 100))
ROLES = ("a", "b", "c", "d")
FOUR = "".join(f'[roles.{role}]\nwrites = ["{role}/**"]\ncommit = "own"\n' for role in ROLES)
# An editor that gives the test time to act between a commit's start and its end.
PAUSE = "touch src/web/paused; until [ ! -e src/web/paused ]; do sleep 0.02; done; echo mine >"


def paused_commit(team, options=""):
    team.web.send(f"echo mine >> src/web/cart.js; GIT_EDITOR='{PAUSE}' git commit -qa {options}")
    wait_for((team.root / "src/web/paused").exists)


def resume(team):
    (team.root / "src/web/paused").unlink()
    return team.web.answer()


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("git_bin", [None], ids=["debian"])
def test_four_roles_commit_at_once_and_all_land(make_team):
    team = make_team(FOUR, {f"{role}/log": "" for role in ROLES})
    loop = 'echo $i >> $SEISIN_ROLE/log; git commit -qam "$SEISIN_ROLE $i"'
    for role in ROLES:
        team.shell(role).send(f"set -e; for i in $(seq {COMMITS}); do {loop}; done")
    answers = [team.shell(role).answer() for role in ROLES]
    assert [said.status for said in answers] == [0] * 4, answers
    assert any("on top of it" in said.text for said in answers)
    subjects = team.subjects()[-2::-1]
    for role in ROLES:
        own = [subject for subject in subjects if subject.startswith(role)]
        assert own == [f"{role} {i + 1}" for i in range(COMMITS)]
    assert team.status() == team.denials() == []
    noted = [commit.id for commit in commits_of(str(team.root / ".seisin"))]
    assert sorted(noted) == sorted(team.person(f"git rev-list -{4 * COMMITS} HEAD").split())
    team.person("git fsck --strict")


def test_a_signed_commit_that_was_overtaken_is_signed_again(team):
    team.person("""ssh-keygen -qN '' -t ed25519 -f ~/key; echo "* $(cat ~/key.pub)" > ~/signers
        git config gpg.format ssh; git config user.signingKey ~/key
        git config gpg.ssh.allowedSignersFile ~/signers""")
    paused_commit(team, "-S --author 'Someone <s@example.invalid>'")
    team.api("echo theirs >> src/api/prices.js; git commit -qam theirs")
    said = resume(team)
    assert said.status == 0 and "on top of it" in said.text
    assert team.subjects() == ["mine", "theirs", "start"]
    assert team.person("git log -1 --format='%G? %an'") == "G Someone\n"
    assert team.status() == [] and team.web("git status -s") == ""


def test_an_amendment_does_not_undo_a_commit_that_came_meanwhile(team):
    team.web("echo first >> src/web/cart.js; git commit -qam first")
    paused_commit(team, "--amend")
    team.api("echo theirs >> src/api/prices.js; git commit -qam theirs")
    said = resume(team)
    assert said.status == 1 and "refs/seisin/refused" in said.text
    assert team.subjects() == ["theirs", "first", "start"]
    assert team.web("git log -1 --format=%s refs/seisin/refused") == "mine\n"
    assert team.repo.read("src/web/cart.js") == "cart\nfirst\nmine\n"


def test_a_persons_commit_of_the_same_file_is_not_overwritten(team):
    paused_commit(team)
    team.person("echo person >> src/web/cart.js; git commit -qm person src/web/cart.js")
    said = resume(team)
    assert said.status == 1 and "someone else committed src/web/cart.js meanwhile" in said.text
    assert team.subjects() == ["person", "start"]
    assert team.status() == [] and team.web("git status -s") == ""


def test_a_commit_waits_for_a_persons_merge_and_outlasts_the_run(team):
    team.person("""git switch -qc side; echo side >> README.md; git commit -qam side
        git switch -q main; git merge -q --no-ff --no-commit side""")
    said = team.web.refused("echo mine >> src/web/cart.js; git commit -qam mine")
    assert "not published yet" in said
    team.end_runs()
    team.person("git commit -qm merged")
    team.web("git status")
    assert team.subjects("--first-parent") == ["mine", "merged", "start"]
    assert team.status() == []


def test_what_a_person_has_staged_stays_staged_and_uncommitted(team):
    team.person("echo staged >> README.md; git add README.md")
    team.web("echo mine >> src/web/cart.js; git commit -qam mine")
    assert team.status() == ["M  README.md"]
    assert team.person("git show --format= --name-only") == "src/web/cart.js\n"


def test_a_git_that_was_killed_with_its_run_holds_up_nobody(team):
    paused_commit(team)
    team.web.process.kill()
    team.end_runs()
    assert team.person("find .git -name '*.lock'") == ".git/seisin/views/web/index.lock\n"
    team.web("rm src/web/paused; git commit -qam again")
    assert team.subjects() == ["again", "start"]


# Stands in for git outside and inside the run. Its Nth call waits until the supervisor is dead.
# Two calls can start at once and both count N + 1, so the first that counts N or more is taken.
KILLER = """#!/bin/sh
echo >> {calls}
if [ $(wc -l < {calls}) -ge $(cat {calls}.fatal) ] && mkdir {calls}.$(cat {calls}.fatal); then
    touch {calls}.reached
    until [ ! -e {calls}.reached ]; do sleep 0.01; done
fi
exec /usr/bin/git "$@"
"""


@pytest.mark.parametrize("git_bin", [None], ids=["debian"])
def test_killing_the_supervisor_at_each_step_leaves_the_old_state_or_the_new(make_team, tmp_path):
    team = make_team(user=None)
    calls, reached = tmp_path / "calls", tmp_path / "calls.reached"
    team.repo.write({"../bin/git": KILLER.format(calls=calls)})
    team.person("chmod +x ../bin/git")
    team.web("git status")
    team.end_runs()
    env = {"PATH": f"{team.repo.base}/bin:{team.repo.env['PATH']}"}
    outcomes = []
    for step in range(1, 60):
        calls.write_text("")
        (tmp_path / "calls.fatal").write_text(str(step))
        team.repo.write({"src/web/cart.js": f"{step}\n"})
        before = team.subjects()
        run = team.repo.start("run", "web", "--", "git", "commit", "-qam", step, env=env)
        wait_for(lambda run=run: reached.exists() or run.poll() is not None)
        if not reached.exists():
            break
        run.send_signal(signal.SIGKILL)
        run.communicate()
        reached.unlink()
        team.person("flock .git/seisin true")  # what the supervisor had started has now ended
        assert team.person("find .git -name '*.lock'; git fsck --no-dangling 2>&1") == "", step
        outcomes.append((team.subjects() != before, team.status()))
        assert outcomes[-1] in ((False, [" M src/web/cart.js"]), (True, [])), step
        # The next run publishes a commit that was made, and only once.
        team.repo.sh("web", f"git commit -qam {step}")
        assert (team.subjects(), team.status()) == ([str(step), *before], []), step
    assert run.returncode == 0
    noted = [commit.id for commit in commits_of(str(team.root / ".seisin"))]
    assert noted == team.person("git rev-list --reverse HEAD").split()[1:]
    assert {landed for landed, _ in outcomes} == {False, True}


def test_a_removal_that_a_person_has_staged_already_is_committed(team):
    """In an index with no cached trees, git then finds nothing to write."""
    team.web("git status")
    team.person("rm src/web/cart.js .git/index; git add -A")
    team.web("git commit -qam gone")
    assert (team.subjects(), team.status()) == (["gone", "start"], [])


# Stands in for the supervisor's git. A person stages a file once the next index has been begun.
INTERRUPTER = """#!/bin/sh
[ "$1" != unpack-objects ] || env -i /usr/bin/git add README.md < /dev/null
exec /usr/bin/git "$@"
"""


@pytest.mark.parametrize("git_bin", [None], ids=["debian"])
def test_what_a_person_stages_during_the_check_stays_staged(team):
    team.repo.write({"../bin/git": INTERRUPTER})
    team.person("chmod +x ../bin/git; echo staged >> README.md")
    team.repo.env["PATH"] = f"{team.repo.base}/bin:{team.repo.env['PATH']}"
    team.web("echo mine >> src/web/cart.js; git commit -qam mine")
    assert (team.subjects(), team.status()) == (["mine", "start"], ["M  README.md"])
