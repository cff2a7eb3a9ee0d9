"""`team` on real runs: tasks, handoffs, senders that finish, and the proof by the owner's fix."""

import json
import shlex
import signal

import pytest

from tests.compensation.shop import FILES
from tests.compensation.test_reviewer import ACCUSES, saying
from tests.team.support import (
    DONE,
    FIX,
    HAND_OVER,
    OFFSET,
    TESTS,
    UNDO,
    open_shop,
    output,
    role,
    runs,
    team,
    verdicts,
)

MENDS = f"cat; {FIX}; {DONE} --note 'now 100'"


def first_and_later(first, later):
    """An agent that knows from its prompt whether it was started again."""
    choice = f'case $prompt in *"started again"*) {later};; *) {first};; esac'
    return f'prompt=$(cat); echo "$prompt"; {choice}'


def test_a_sender_waits_and_goes_on_when_the_owner_has_fixed_the_cause(make_repo, who):
    repo = open_shop(make_repo, f"cat; {HAND_OVER} --wait && {TESTS}", MENDS, user=who)
    summary = team(repo)
    assert summary["ok"], summary
    assert runs(summary) == [("frontend", "task", "ok"), ("backend", "handoff", "ok")]
    assert "Fix the label\n" in output(summary, 0) and 'the note "now 100"' in output(summary, 0)
    assert 'reason: "it divides by 10"' in output(summary, 1)
    assert [(c["role"], c["change"], c["path"]) for c in summary["changes"]] == [
        ("backend", "modified", "api/prices.py")
    ]
    assert [handoff["status"] for handoff in summary["handoffs"]] == ["done"]


def test_no_role_reads_a_runs_output(make_repo):
    repo = open_shop(make_repo, "echo what I saw", MENDS)
    path = team(repo)["runs"][0]["output"]
    assert "what I saw" in repo.call("cat", path).stdout
    assert "Permission denied" in repo.sh("backend", f"cat {path}").stderr


def test_a_sender_that_has_ended_is_started_again_to_finish(make_repo):
    repo = open_shop(make_repo, first_and_later(HAND_OVER, TESTS), MENDS)
    summary = team(repo)
    assert summary["ok"], summary
    assert runs(summary)[1:] == [("backend", "handoff", "ok"), ("frontend", "finish", "ok")]
    assert "was done by backend" in output(summary, 2) and "Fix the label" in output(summary, 2)


def test_a_compensation_is_proved_by_the_real_fix_and_sent_back(make_repo):
    repo = open_shop(make_repo, first_and_later(f"{OFFSET}; {HAND_OVER} --wait", UNDO), MENDS)
    summary = team(repo)
    assert summary["ok"] and verdicts(summary)["frontend"] == "clean", summary
    assert runs(summary)[-1] == ("frontend", "finish", "ok")
    assert '"web/cart.py", line 4' in output(summary, 2) and "has fixed" in output(summary, 2)
    assert repo.call("sh", "-c", TESTS).returncode == 0


def test_a_compensation_that_stays_fails_the_team_and_is_named_by_its_line(make_repo):
    repo = open_shop(make_repo, first_and_later(f"{OFFSET}; {HAND_OVER}", ":"), MENDS)
    done = repo.cli("team", "--until-idle", "--task", "frontend=Fix the label")
    assert done.returncode == 1
    assert "frontend's change  breaks" in done.stdout
    assert "frontend's compensation stands: web/cart.py:4" in done.stdout


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_what_only_a_reviewer_sees_goes_back_with_its_reason(make_repo, flags):
    script = first_and_later("echo 'YEAR = 1' > web/footer.py", "rm web/footer.py")
    reviewer = shlex.split(saying(ACCUSES, "test -e web/footer.py || exit"))
    more = f'commit = "own"\nreviewer = {json.dumps(reviewer)}\n'
    repo = make_repo(role("frontend", "web", script, more=more) + role("backend", "api", ""), FILES)
    repo.commit_all()
    summary = team(repo, *flags)
    assert summary["ok"] and runs(summary)[1:] == [("frontend", "finish", "ok")], summary
    assert '"web/footer.py", line 1' in output(summary, 1) and ACCUSES["why"] in output(summary, 1)


def test_a_reviewers_finding_stands_while_its_lines_do(make_repo):
    adds = "echo 'YEAR = 1' > web/footer.py"
    later = f"sed -i '1i # moved' web/footer.py; grep -q 100 api/prices.py || {HAND_OVER} --wait"
    reviewer = shlex.split(saying(ACCUSES, "grep -q moved web/footer.py && exit"))
    frontend = role(
        "frontend", "web", first_and_later(adds, later), more=f"reviewer = {json.dumps(reviewer)}"
    )
    repo = make_repo(frontend + role("backend", "api", MENDS, ["frontend"]), FILES)
    repo.commit_all()
    summary = team(repo)
    assert ("backend", "handoff", "ok") in runs(summary)
    assert summary["problems"] == ["frontend's compensation stands: web/footer.py:1"]
    assert summary["progress"].count("`sh` reviews frontend's change") == 1


def test_a_team_that_ends_during_a_review_has_not_gone_well(make_repo):
    script, more = "echo 'YEAR = 1' > web/footer.py", 'reviewer = ["sleep", "600"]\n'
    repo = make_repo(role("frontend", "web", script, more=more) + role("backend", "api", ""), FILES)
    repo.commit_all()
    process = repo.start("team", "--until-idle", "--task", "frontend=Add a footer")
    assert any("reviews frontend's change" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert "frontend's change was not judged" in process.stdout.read() and process.wait() == 1


def test_a_team_does_not_wait_for_a_read_only_run(make_repo):
    repo = open_shop(make_repo, ":", MENDS)
    other = repo.start("run", "frontend", "--read-only", "--", "sh", "-c", "echo; sleep 600")
    other.stdout.readline()
    assert runs(team(repo)) == [("frontend", "task", "ok")] and other.poll() is None


def test_the_summary_says_that_a_review_failed(make_repo):
    script, more = "echo 'YEAR = 1' > web/footer.py", 'reviewer = ["false"]\n'
    repo = make_repo(role("frontend", "web", script, more=more) + role("backend", "api", ""), FILES)
    repo.commit_all()
    done = repo.cli("team", "--until-idle", "--task", "frontend=Add a footer")
    assert "the change was NOT reviewed: `false` ended with status 1" in done.stdout


def test_a_compensation_without_a_handoff_leads_to_one(make_repo):
    later = f"if grep -q '/ 10)' web/cart.py; then {UNDO}; {HAND_OVER} --wait; fi; {TESTS}"
    summary = team(open_shop(make_repo, first_and_later(OFFSET, later), MENDS))
    assert summary["ok"], summary
    assert [purpose for _, purpose, _ in runs(summary)] == ["task", "finish", "handoff"]


@pytest.mark.parametrize(
    ("owner", "outcome", "told"),
    [
        ("exit 3", "failed", "backend's run failed"),
        ("kill -SEGV $$", "failed", "backend's run failed"),
        (":", "ok", "ended without closing it"),
        ("seisin-linux handoff web/cart.py --reason yours --wait; :", "ok", "without closing it"),
    ],
)
def test_an_owner_that_does_not_deliver_releases_the_sender(make_repo, owner, outcome, told):
    summary = team(open_shop(make_repo, f'{HAND_OVER} --wait; echo "status $?"', owner))
    assert runs(summary) == [("frontend", "task", "ok"), ("backend", "handoff", outcome)]
    assert told in output(summary, 0) and "status 1" in output(summary, 0)
    (handoff,) = summary["handoffs"]
    assert not summary["ok"] and handoff["status"] == "open" and told in handoff["why_open"]


def test_an_owner_that_hangs_is_ended(make_repo):
    repo = open_shop(make_repo, None, "sleep 600")
    repo.cli("handoff", "api/prices.py", "--reason", "wrong", "--role", "frontend")
    summary = team(repo, "--timeout", "1", task=None)
    assert runs(summary) == [("backend", "handoff", "timeout")] and not summary["ok"]


def test_a_declined_handoff_is_closed_and_its_sender_hears_why(make_repo):
    declines = 'seisin-linux handoffs decline "$SEISIN_HANDOFF" --reason intended'
    summary = team(open_shop(make_repo, f'{HAND_OVER} --wait; echo "status $?"', declines))
    assert summary["ok"] and len(summary["runs"]) == 2
    assert 'declined by backend, with the note "intended"\nstatus 1' in output(summary, 0)


@pytest.mark.parametrize(("owner", "lacks"), [(MENDS, "in its `accepts`"), (None, "an `agent`")])
def test_a_role_is_started_only_by_those_that_it_accepts(make_repo, owner, lacks):
    repo = open_shop(make_repo, f"{HAND_OVER} --wait; :", owner, accepts=())
    summary = team(repo)
    assert runs(summary) == [("frontend", "task", "ok")] and not summary["ok"]
    assert "nobody will take it" in output(summary, 0) and lacks in output(summary, 0)


def test_a_chain_of_senders_that_end_is_finished_from_its_far_end(make_repo):
    def hands_to(folder):
        return f"seisin-linux handoff {folder}/file --reason needed"

    policy = (
        role("lead", "a", first_and_later(hands_to("b"), "cat b/file > a/file"))
        + role("mid", "b", first_and_later(hands_to("c"), f"cp c/file b; {DONE}"), ["lead"])
        + role("far", "c", f"echo made > c/file; {DONE}", ["mid"])
    )
    repo = make_repo(policy, {"a/": "", "b/": "", "c/": ""})
    summary = team(repo, task="lead=Go")
    assert summary["ok"] and "stays open" not in summary["progress"], summary
    assert [name for name, _, _ in runs(summary)] == ["lead", "mid", "far", "mid", "lead"]
    assert repo.read("a/file") == "made\n"
    assert "nothing was judged" in summary["findings"][0]["reason"]


def test_a_role_has_one_run_at_a_time_and_the_budget_of_runs_holds(make_repo):
    alone = "mkdir web/busy && cat >> web/log && sleep 0.3 && rmdir web/busy"
    repo = open_shop(make_repo, alone, MENDS)
    tasks = ("--task", "frontend=one", "--task", "frontend=two=2")
    summary = team(repo, *tasks, "--max-runs", "2", task="frontend=zero")
    assert runs(summary) == [("frontend", "task", "ok")] * 2
    assert repo.read("web/log") == "zero\none\n"
    assert summary["problems"] == ["frontend's task was not carried out"]
    assert "budget of runs" in summary["stopped"]


def test_the_budget_of_time_ends_the_runs(make_repo):
    summary = team(open_shop(make_repo, "sleep 600", MENDS), "--max-time", "1")
    assert runs(summary) == [("frontend", "task", "stopped")] and "time is up" in summary["stopped"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--task", "frontend"], "write --task ROLE="),
        (["--task", "frontent=x"], "did you mean `frontend`"),
        (["--task", "backend=x"], "backend has no `agent`"),
        (["--task", "frontend=" + "x" * 32_001], "32,000 characters"),
        (["--max-time", "soon"], "as a length of time"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(make_repo, flags, cause):
    repo = open_shop(make_repo, "touch web/ran", None, accepts=())
    done = repo.cli("team", "--until-idle", "--task", "frontend=go", *flags)
    assert done.returncode == 2 and cause in done.stderr
    assert not (repo.root / "web/ran").exists()


def test_a_run_cannot_start_a_team(make_repo):
    done = open_shop(make_repo, ":", MENDS).sh("frontend", "seisin-linux team --until-idle")
    assert done.returncode == 2 and "which no run may do" in done.stderr


def test_accepts_names_roles(make_repo):
    done = open_shop(make_repo, ":", ":", accepts=["fronted"]).cli("check")
    assert done.returncode == 2 and "seisin.toml:9" in done.stderr
    assert "did you mean `frontend`" in done.stderr


def test_the_demo_needs_no_agent(make_repo, who):
    done = make_repo(None, {}, user=who).cli("demo", "--team")
    assert done.returncode == 0, done.stdout + done.stderr
    for shown in ("was done by backend", "frontend's change  clean", "Divide cents by 100"):
        assert shown in done.stdout


def test_with_worktrees_the_sender_merges_the_fix_and_a_compensation_is_still_proved(make_repo):
    commit = "git -c user.name=t -c user.email=t@example.invalid"
    first = f"{OFFSET}; {HAND_OVER} --wait && {commit} merge -q seisin/backend"
    mends = f"{FIX}; {commit} commit -qam fix && {DONE}"
    repo = open_shop(make_repo, first_and_later(first, f"{UNDO}; {TESTS}"), mends)
    repo.write(
        {"seisin.toml": repo.read("seisin.toml").replace("writes", 'commit = "own"\nwrites')}
    )
    repo.commit_all()
    summary = team(repo, "--worktree")
    assert summary["ok"] and runs(summary)[-1] == ("frontend", "finish", "ok"), summary
    assert "`git merge seisin/backend`" in output(summary, 0) and "has fixed" in output(summary, 2)
    assert repo.git("status", "--porcelain") == "", "the main checkout is as it was"
    assert "/ 100" in repo.git("show", "seisin/frontend:api/prices.py")
