"""Hooks are wired and proven. Then, as root and so with eBPF, a team starts it on a handoff,
and has it review the change that it made."""

import json
from types import SimpleNamespace

from seisin_linux.agents.codex.adapter import trust_hash
from seisin_linux.agents.scripted_model import ScriptedModel, in_order
from seisin_linux.compensation.review_prompt import OPENING
from tests.agents.support import FOREIGN, FOREIGN_LINE, REASON, flattened, told_by_step
from tests.agents.table import Cases
from tests.support import SHOP
from tests.team.support import output, runs, team

case = Cases()
ANSWER = {
    "verdict": "clean",
    "why": "It mends its own file, and a line of this length is not wrapped.",
}


def trust(repo, name):
    """Record what the agent records when its user trusts the folder, and our hooks."""
    root = str(repo.root)
    if name == "codex":
        file = repo.root / ".codex/hooks.json"
        lines = [f'[projects."{root}"]', 'trust_level = "trusted"']
        for event, (group,) in json.loads(file.read_text())["hooks"].items():
            label = "".join(f"_{c.lower()}" if c.isupper() else c for c in event)[1:]
            lines += [f'[hooks.state."{file}:{label}:0:0"]']
            lines += [f'trusted_hash = "{trust_hash(label, group["hooks"][0])}"']
        repo.write({"../home/.codex/config.toml": "\n".join(lines)})
    elif name == "copilot":
        repo.write({"../home/.copilot/config.json": json.dumps({"trustedFolders": [root]})})
    elif name == "pi":
        repo.write({"../home/.pi/agent/trust.json": json.dumps({root: True})})


def play(make_agent, name, programs):
    roles = SHOP.replace('/**"]\n', f'/**"]\nreads = ["{programs.parent.parent}"]\n')
    policy = f'[runtime]\nread = "territory"\n{roles}'
    agent = make_agent(name, user="root", policy=policy)
    repo = agent.repo
    unproven = repo.cli("wire", name, env={"PATH": str(repo.bin)})
    assert "not proven" in unproven.stdout, unproven.stderr
    trust(repo, name)
    wiring = repo.cli("wire", name, "--check")
    assert not (repo.root / ".seisin").exists()

    steps = {
        "fix": agent.edit(FOREIGN, FOREIGN_LINE, "mended"),
        "blocked": agent.create("src/web/new.js"),
        "hidden": agent.shell("touch src/web/quiet.js 2> /dev/null; true"),
        "close": agent.shell('seisin-linux handoffs done "$SEISIN_HANDOFF"'),
    }
    answer = json.dumps(ANSWER)
    reviews = [
        agent.shell(f"cat {FOREIGN}; echo spoilt > {FOREIGN}"),
        f"I see.\n```\n{answer}\n```",
    ]

    def script(turns):
        reviewing = [turn for turn in turns if OPENING in turn.text]
        if reviewing:
            return in_order(reviews)(reviewing)
        return in_order(flattened(steps.values()))(turns)

    with ScriptedModel(script, agent.program.apis) as model:
        flags, env = agent.program.offline(model.url)
        member = f'agent = {json.dumps([name, *flags])}\naccepts = ["frontend"]\n'
        repo.write({"seisin.toml": policy + member})
        repo.env |= env
        hand_over = ["seisin-linux", "handoff", FOREIGN, "--reason", REASON]
        repo.cli("run", "frontend", "--tracer", "off", "--", *hand_over)
        summary = team(repo, task=None)
    assert model.turns, output(summary, 0)
    repo.cli("wire", name, "--remove")
    return SimpleNamespace(
        agent=agent,
        wiring=wiring,
        summary=summary,
        opening=model.turns[0].text,
        told=told_by_step(steps, model.turns),
        last=model.turns[-1].text,
        denied=agent.to_act_on(),
    )


@case("can be a [team](team.md)'s `agent`, and closes the handoff that it is started on")
def in_a_team(seen):
    assert runs(seen.summary) == [("backend", "handoff", "ok")], output(seen.summary, 0)
    assert f'reason: "{REASON}"' in seen.opening
    assert seen.agent.repo.read(FOREIGN) == "mended\n"
    assert seen.agent.json("handoffs") == []


@case("can be a [reviewer](compensation.md#the-reviewer), which changes nothing")
def as_a_reviewer(seen):
    (found,) = (each for each in seen.summary["findings"] if each["role"] == "backend")
    assert found["review"] == "clean" and ANSWER["why"] in str(found), found
    assert "1 + mended" in seen.last and "Permission denied" in seen.last.partition("spoilt")[2]
    assert "You may write: nothing." in seen.last and "narrowed to reading" in seen.last
    assert seen.agent.repo.read(FOREIGN) == "mended\n"


@case('works as root, with eBPF and `read = "territory"`')
def as_root(seen):
    assert "src/web/quiet.js: it belongs to frontend" in seen.told["hidden"]
    sources = {event["target"]: event["source"] for event in seen.denied}
    assert sources["src/web/quiet.js"] == "kernel", sources


@case("takes [lasting hooks](#lasting-hooks), and beside a launch's own hears each thing once")
def wired(seen):
    assert seen.wiring.returncode == 0 and "the hook fired" in seen.wiring.stdout, seen.wiring
    assert seen.opening.count("working as the role backend") == 1
    assert [e["target"] for e in seen.denied if e["source"] == "hook"] == ["src/web/new.js"]
    assert seen.agent.repo.git("status", "--porcelain") == f" M seisin.toml\n M {FOREIGN}\n"
