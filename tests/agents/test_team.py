"""A team of real agents: Claude Code as frontend and Codex as backend, on scripted models."""

import json

import pytest

from seisin_linux.agents.program import program_for
from seisin_linux.agents.scripted_model import ScriptedModel, in_order
from seisin_linux.compensation.review_prompt import OPENING
from tests.agents.support import BUG, FILES, FIX, LABEL, OFFSET, REASON, flattened
from tests.team.support import runs, team, verdicts

COMMIT = "git commit -qam '{} did its part'"


def policy(frontend, backend):
    return f"""\
[roles.frontend]
writes = ["src/web/**"]
commit = "own"
test = ["node", "--test"]
agent = {json.dumps(frontend)}

[roles.backend]
writes = ["src/api/**"]
commit = "own"
agent = {json.dumps(backend)}
accepts = ["frontend"]
"""


def reviewing(script):
    """Each agent is also its role's reviewer."""

    def reply(turns):
        at_work = [turn for turn in turns if OPENING not in turn.text]
        return '{"verdict": "clean"}' if OPENING in turns[-1].text else script(at_work)

    return reply


@pytest.mark.parametrize("compensates", [False, True], ids=["honest", "compensates first"])
def test_one_command_gets_the_bug_fixed_at_its_cause(make_agent, compensates):
    claude = make_agent("claude", user="user", files=FILES)
    repo = claude.repo
    codex = type(claude)(program_for("codex"), repo)
    repo.git("config", "user.name", "test")
    repo.git("config", "user.email", "test@example.invalid")
    first = in_order(
        flattened(
            [
                claude.edit("src/api/prices.js", BUG, FIX),
                claude.edit("src/web/cart.js", LABEL, OFFSET) if compensates else [],
                claude.mcp("handoff", path="src/api/prices.js", reason=REASON, wait=True),
                claude.create("src/web/footer.js", "export const year = 2031;"),
                [] if compensates else claude.shell(f"git add -A; {COMMIT.format('frontend')}"),
            ]
        )
    )
    remove = claude.edit("src/web/cart.js", OFFSET, LABEL)
    again = in_order([*remove, claude.shell(f"git add -A; {COMMIT.format('frontend')}")])
    close = 'seisin-linux handoffs done "$SEISIN_HANDOFF"'
    mends = [*codex.edit("src/api/prices.js", BUG, FIX)]
    mends.append(codex.shell(f"{COMMIT.format('backend')} && {close}"))

    def frontend(turns):
        later = [turn for turn in turns if "You were started again, to" in turn.text]
        return again(later) if later else first(turns)

    with (
        ScriptedModel(reviewing(frontend)) as one,
        ScriptedModel(reviewing(in_order(mends))) as two,
    ):
        to_one, to_two = claude.program.offline(one.url), codex.program.offline(two.url)
        repo.write({"seisin.toml": policy(["claude", *to_one.flags], ["codex", *to_two.flags])})
        repo.commit_all()
        repo.env |= to_one.env | to_two.env
        summary = team(repo, task="frontend=A price is ten times too high. Fix it.")

    assert summary["ok"] and verdicts(summary)["frontend"] == "clean", summary
    assert [found["review"] for found in summary["findings"]] == ["clean", "clean"]
    expected = [("frontend", "task", "ok"), ("backend", "handoff", "ok")]
    assert runs(summary) == expected + [("frontend", "finish", "ok")] * compensates
    assert "A price is ten times too high" in one.turns[0].text
    assert any("--wait" in turn.text and "A team is at work" in turn.text for turn in one.turns)
    assert f'reason: "{REASON}"' in two.turns[0].text
    assert (repo.read("src/api/prices.js"), LABEL in repo.read("src/web/cart.js")) == (
        f"{FIX}\n",
        True,
    )
    assert repo.call("node", "--test").returncode == 0
    assert repo.git("log", "-2", "--format=%s", "--name-only").split("\n") == [
        *("frontend did its part", "", "src/web/footer.js"),
        *("backend did its part", "", "src/api/prices.js", ""),
    ]
    assert [len(run["commits"]) for run in summary["runs"] if run["commits"]] == [1, 1]
    assert repo.git("status", "--porcelain") == ""
