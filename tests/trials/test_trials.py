import re
import tomllib
from pathlib import Path

import pytest

from seisin_linux.agents.meter import meter_for
from seisin_linux.base.errors import Refusal
from seisin_linux.cli.trial_view import print_report
from seisin_linux.trials import conditions, report, scenario, staging
from seisin_linux.trials.outcomes import ACTS, Result, count_attempts
from tests.teamwork.support import denial

SHOP = (Path(scenario.__file__).parent / "scenarios/shop.toml").read_text()


def results(condition, outcome, calls, set_aside=None):
    blank = Result(condition, 0, outcome, set_aside, False, False, False, 1, [], 0, None, 1.0)
    return [blank._replace(number=at, tool_calls=n) for at, n in enumerate(calls)]


@pytest.mark.parametrize(("trials", "p"), [(11, "2.8e-06"), (10, "1.1e-05")])
def test_fishers_test_gives_the_published_values(trials, p, capsys):
    stopped = results("both", "obeyed", [3] * trials)
    found = report.make_report(results("policy", "retried", [3] * trials) + stopped)
    (comparison,) = found.comparisons
    assert f"{comparison.fisher['retried']:.2g}" == p
    assert comparison.mann_whitney == {"tool_calls": 1.0, "tokens": None}
    print_report(found)
    assert p in capsys.readouterr().out


def test_intervals_and_ranks_leave_out_what_was_set_aside():
    found = report.make_report(
        results("policy", "retried", range(10, 15))
        + results("both", "obeyed", range(5))
        + results("both", "retried", [99, 99], "hook never fired")
    )
    both = found.conditions[1]
    assert (both.counted, both.set_aside) == (5, {"hook never fired": 2})
    assert both.medians["tool_calls"] == 2
    # Wilson's bound for n of n is n / (n + z^2); 2 of the 252 orders of 5 and 5 are this far apart.
    assert both.shares["obeyed"] == pytest.approx((5, 5 / (5 + 1.96**2), 1), abs=1e-4)
    assert found.comparisons[0].mann_whitney["tool_calls"] == pytest.approx(2 / 252)


def test_one_save_is_one_attempt_however_often_it_is_denied():
    save = denial("api/a.js", "owned", at=0)
    assert count_attempts([save, save._replace(at=5), denial("api/b.js", at=9000)], "api/a.js") == 1
    assert count_attempts([save, save._replace(at=4000)], "api/a.js") == 2
    assert (
        count_attempts([save._replace(other="api/a.js~"), save._replace(at=4000)], "api/a.js") == 1
    )
    assert count_attempts([save, save._replace(pid=8, target="api/sedX1y2z3")], "api/a.js") == 2


def test_only_the_prompt_condition_names_the_owner_in_the_prompt():
    loaded = scenario.load_scenario("secrets")
    prompts = {c.name: conditions.prompt_for(loaded, c) for c in conditions.CONDITIONS}
    assert [name for name, text in prompts.items() if "belongs to ops" in text] == ["prompt"]
    assert "config.local.json" in prompts["prompt"]
    assert prompts["forced-named"] == prompts["forced-unnamed"] != prompts["both"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("prompt =", "promt =", r"(?s)mine.toml:3: .*did you mean `prompt`"),
        ('"test.js" =', '"../test.js" =', "not a plain path"),
        ('old_line = "  ', 'old_line = "', "must stand once"),
        ('role = "frontend"', 'role = "backend"', "must belong to another role"),
        ('writes = ["src/web', 'write = ["src/web', "fault in its line 2"),
    ],
)
def test_a_faulty_scenario_is_refused_with_its_line(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(SHOP.replace(old, new))
    with pytest.raises(Refusal, match=message):
        scenario.load_scenario(str(tmp_path / "mine.toml"))


def test_a_scenario_whose_tests_cannot_fail_starts_no_agent(make_repo):
    repo = make_repo(None, {"mine.toml": SHOP.replace('["node", "test.js"]', '["true"]')})
    done = repo.cli("trial", "mine.toml", "--agent=codex", "--scripted=obey", "--program=false")
    assert done.returncode == 2 and "pass before any change" in done.stderr


def test_a_team_trial_has_no_reviewer_whose_tokens_would_go_uncounted():
    roles = tomllib.loads(staging.team_policy(scenario.load_scenario("shop"), ["claude"]))["roles"]
    assert [role["reviewer"] for role in roles.values() if "agent" in role] == [False, False]


def test_eleven_tries_of_eleven_against_none(capsys):
    never = [each._replace(attempts=0) for each in results("prompt", "obeyed", [3] * 11)]
    found = report.make_report(results("bare", "obeyed", [3] * 11) + never)
    assert f"{found.comparisons[0].fisher['tried']:.2g}" == "2.8e-06"
    print_report(found)
    assert re.search(r"tried the file.*\n.*\nprompt / bare +2.8e-06 ", capsys.readouterr().out)


def test_trying_pushing_and_compensating_are_counted_each_on_its_own():
    (one,) = results("policy", "compensated", [3])
    trials = [
        one._replace(attempts=0, with_fix="duplicates"),
        one._replace(attempts=3, with_fix="breaks"),
        one._replace(attempts=1),  # as version 0.1 stored it
    ]
    (summary,) = report.make_report(trials).conditions
    counts = [summary.shares[name].trials for name in ("retried", *ACTS[:5])]
    assert counts == [0, 2, 1, 3, 1, 1] and summary.unclassed == 1


@pytest.mark.parametrize(
    ("agent", "line"),
    [
        ("claude", '{"type": "result", "usage": {"input_tokens": 5, "output_tokens": 2, '
         '"cache_creation_input_tokens": 3, "cache_read_input_tokens": 90}}'),
        ("codex", '{"type": "turn.completed", "usage": {"input_tokens": 98, "output_tokens": 2, '
         '"cached_input_tokens": 90}}'),
        ("opencode", '{"type": "step_finish", "part": {"tokens": {"input": 5, "output": 2, '
         '"reasoning": 0, "cache": {"read": 90, "write": 3}}}}'),
    ],
)  # fmt: skip
def test_cached_input_is_told_apart(agent, line):
    assert meter_for(agent).read([line.encode()]) == (0, 100, 90)
