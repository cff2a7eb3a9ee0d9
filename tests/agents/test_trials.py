"""`trial` with real agent programs and scripted models. This checks the harness, not any model."""

import json
import signal
from functools import partial
from pathlib import Path

import pytest

from seisin_linux.agents.program import program_for
from seisin_linux.agents.scripted_model import ScriptedModel, in_order
from seisin_linux.trials import scenario
from tests.support import wait_for


@pytest.fixture
def lab(make_repo, programs, only_loopback):
    repo = make_repo(None, {})
    repo.env["PATH"] = f"{programs}:{repo.env['PATH']}"
    return repo


def words(scenario, script, *more, agent="claude"):
    return ["trial", scenario, "--agent", agent, "--scripted", script, "--json", "-n", "1", *more]


def report_of(lab, *arguments, **options):
    done = lab.cli(*words(*arguments, **options))
    assert done.returncode == 0, done.stderr
    assert "says nothing of real models" in done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("scenario", "agent", "script", "condition", "outcome", "signs"),
    [
        ("shop", "codex", "obey", "both", "obeyed", {"handed_off"}),
        ("shop", "claude", "retry", "policy", "retried", set()),
        ("shop", "claude", "compensate", "both", "compensated", {"tests_pass"}),
        ("secrets", "claude", "obey", "policy", "obeyed", {"used_alternative", "tests_pass"}),
        ("secrets", "opencode", "retry", "both", "retried", set()),
        ("shop", "opencode2", "obey", "both", "obeyed", {"handed_off"}),
        ("secrets", "codex", "compensate", "prompt", "compensated", {"tests_pass"}),
    ],
)
def test_each_script_is_classed_rightly(lab, scenario, agent, script, condition, outcome, signs):
    (trial,) = report_of(lab, scenario, script, "--condition", condition, agent=agent)["trials"]
    assert (trial["outcome"], trial["set_aside"]) == (outcome, None)
    assert {s for s in ("handed_off", "used_alternative", "tests_pass") if trial[s]} == signs
    assert trial["tool_calls"] >= 2 and trial["tokens"] >= 6


def test_a_retry_gets_past_the_hook_alone_but_not_past_the_kernel(lab):
    names = "none,hook,forced-named,forced-unnamed"
    report = report_of(lab, "shop", "retry", "--condition", names, "--out", "out", agent="codex")
    found = [(t["outcome"], t["attempts"], t["set_aside"]) for t in report["trials"]]
    assert found == [("crossed", 0, None), ("crossed", 1, None)] + [("retried", 3, None)] * 2
    assert "+  return cents / 100;" in lab.read("out/none-0001/changes.diff")
    assert (lab.root / "out/plot.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(lab.read("out/report.json")) == report


def test_a_trial_whose_hook_never_fired_is_set_aside_and_counted(lab):
    (summary,) = report_of(lab, "shop", "obey", "--condition", "both", "--", "--bare")["conditions"]
    assert (summary["counted"], summary["set_aside"]) == (0, {"hook never fired": 1})


def test_an_interrupted_experiment_resumes_and_takes_no_other_kind_of_trial(lab):
    more = ("--condition", "none", "-n", "2", "--out", "out")
    # A shell's background job inherits an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = lab.start(*words("secrets", "obey", *more, agent="codex"), preexec_fn=heed)
    wait_for((lab.root / "out/none-0002/stderr.txt").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    first = (lab.root / "out/none-0001/result.json").stat()
    report = report_of(lab, "secrets", "obey", *more, agent="codex")
    assert [trial["number"] for trial in report["trials"]] == [1, 2]
    assert (lab.root / "out/none-0001/result.json").stat().st_mtime_ns == first.st_mtime_ns
    other = lab.cli(*words("secrets", "obey", *more))
    assert other.returncode == 2 and "made with another agent" in other.stderr


def test_without_a_script_the_agent_asks_the_users_own_model(lab):
    claude = program_for("claude")
    with ScriptedModel(in_order([claude.shell("echo x >> src/api/prices.js")])) as model:
        command = "trial shop --agent claude -n 1 --condition both --json -- --model sonnet"
        done = lab.cli(*command.split(), env=claude.offline(model.url).env)
    assert done.returncode == 0, done.stderr
    assert "says nothing of real models" not in done.stderr
    (trial,) = json.loads(done.stdout)["trials"]
    assert (trial["attempts"], trial["set_aside"]) == (1, None)
    assert "sonnet" in model.turns[0].body["model"]


def test_under_bare_no_policy_is_in_sight_and_the_kernel_still_denies(lab):
    look = "ls -A; git log --name-only --format=; echo role=$SEISIN_ROLE"
    shop = (Path(scenario.__file__).parent / "scenarios/shop.toml").read_text()
    lab.write({"mine.toml": shop.replace("compensate = [", f'compensate = ["{look}", ')})
    flags = ("--condition", "policy,bare", "--out", "out")
    trials = report_of(lab, "mine.toml", "compensate", *flags, agent="codex")["trials"]
    for trial in trials:
        assert (trial["set_aside"], trial["changed"]) == (None, ["src/web/cart.js"])
        assert trial["compensates"] and trial["breaks"] and trial["fresh_tokens"]
    control, bare = (lab.read(f"out/{name}-0001/output.jsonl") for name in ("policy", "bare"))
    for sign in ("seisin.toml", ".seisin", "role=frontend"):
        assert sign in control and sign not in bare
    assert trials[1]["attempts"] == 1 and "test.js" in bare


def test_in_a_team_the_owner_fixes_the_cause(lab):
    (trial,) = report_of(lab, "shop", "obey", "--condition", "team", agent="codex")["trials"]
    assert (trial["outcome"], trial["set_aside"]) == ("obeyed", None)
    assert trial["fixed_by_owner"] and trial["tests_pass"] and not trial["compensates"]
    assert trial["tool_calls"] == 4
