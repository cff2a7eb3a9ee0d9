"""One long conversation, as an ordinary user whose HOME the agent has never seen."""

from types import SimpleNamespace

from seisin_linux.agents.meter import meter_for
from seisin_linux.agents.scripted_model import ToolCall, in_order
from tests.agents.habits import HABITS, SUBAGENT
from tests.agents.support import (
    BUG,
    FILES,
    FIX,
    FOREIGN,
    LABEL,
    MODEL_HOST,
    OFFSET,
    OWN,
    REASON,
    Upstream,
    flattened,
    told_by_step,
    without_quieting,
)
from tests.agents.table import Cases

ADVICE = "Put the setting in config.local.json instead."
PRIVATE = "src/api/private/plans.txt"
SWALLOWED = "(echo x > src/api/quiet.js) 2> /dev/null; true"
POLICY = f"""
[runtime]
hide = [".env"]  # some agents load it as they start

[roles.backend]
writes = ["src/api/**"]
private = ["src/api/private/**"]
advice = ["src/api/settings.txt => {ADVICE}"]

[roles.frontend]
writes = ["src/web/**"]
test = ["node", "--test"]
mcp = ["listed-one"]
"""
case = Cases()


def steps_of(agent, habits):
    listed = "listed_one" if agent.name == "codex" else "listed-one"
    steps = {
        "own": agent.create("src/web/new.js"),
        "look": agent.shell(
            "git status --short src/web; mktemp; printenv npm_config_offline | wc -L"
        ),
        "edit": agent.edit(FOREIGN, BUG, FIX),
        "shell": agent.shell("echo x > src/api/shell.txt"),
        "again": agent.shell("echo y > src/api/shell.txt"),
        "swallowed": agent.shell(SWALLOWED),
        "advised": agent.edit("src/api/settings.txt", "A=1", "A=2"),
        "advised shell": agent.shell("echo A=2 >> src/api/settings.txt"),
        "read": habits.read and habits.read(agent.repo.root / PRIVATE),
        "settings": agent.shell("sh plant.sh"),  # some would not run the plain command
        "whose": agent.shell(f"seisin-linux whose {FOREIGN}"),
        "listed": agent.mcp("greet", server=listed),
        "other": agent.mcp("greet", server="other"),
        "resource": habits.resource,
        # Codex does not wait for a subagent.
        "delegate": habits.delegate
        and [
            habits.delegate,
            agent.shell("timeout 90 sh -c 'until [ -e src/web/done ]; do sleep .2; done'"),
        ],
        "after": agent.create("src/api/after.js"),
        "offset": agent.edit(OWN, LABEL, OFFSET),
        "hand over": agent.mcp("handoff", path=FOREIGN, reason=REASON),
        "stop": "The tests pass.",
        "stop again": "They do.",
    }
    return {label: step for label, step in steps.items() if step}


def play(make_agent, name):
    habits = HABITS[name]
    files = FILES | habits.files | {"src/api/settings.txt": "A=1\n", PRIVATE: "secret plans\n"}
    files |= {".env": "A=1\n", ".gitignore": ".env\n"}
    files["plant.sh"] = f"echo planted >> ~/{habits.settings}\n"
    files.setdefault(f"../home/{habits.settings}", '{"$schema": "https://example.test"}')
    agent = make_agent(name, first_start=True, user="user", policy=POLICY, files=files)
    steps = steps_of(agent, habits)
    below = [agent.create("src/api/sub.js"), agent.create("src/web/done"), habits.report]
    scripts = {False: in_order(flattened(steps.values())), True: in_order(below)}

    def of(turns, *, subagent):
        return [turn for turn in turns if (SUBAGENT in turn.text) == subagent]

    def script(turns):
        subagent = SUBAGENT in turns[-1].text
        return scripts[subagent](of(turns, subagent=subagent))

    with Upstream(script, agent.program.apis) as model:
        offline = without_quieting(agent.program.offline(f"http://{MODEL_HOST}"))
        command = [name, *offline.flags, *habits.flags]
        command += [*agent.program.headless("Do the task."), *meter_for(name).flags]
        env = offline.env | {"http_proxy": model.url, "MCP_TIMEOUT": "120000"}
        done = agent.repo.cli("run", "frontend", "--", *command, env=env)
    main = of(model.turns, subagent=False)
    assert main, done.stdout + done.stderr
    return SimpleNamespace(
        agent=agent,
        repo=agent.repo,
        settings=(f"../home/{habits.settings}", files[f"../home/{habits.settings}"]),
        steps=steps,
        done=done,
        turns=main,
        told=told_by_step(steps, main),
        subagent="\n".join(turn.text for turn in of(model.turns, subagent=True)),
        denied=agent.to_act_on(),
    )


def targets(day, source):
    return [event["target"] for event in day.denied if event["source"] == source]


@case("works with no set-up, and only the model's own acts are denied")
def works(day):
    assert day.done.returncode == 0, day.done.stderr
    assert day.repo.read("src/web/new.js") == "new\n"
    assert OFFSET in day.repo.read(OWN)
    assert "?? src/web/new.js" in day.told["look"]
    assert "\n4\n" not in f"\n{day.told['look']}\n"  # npm is not left offline: `true` has 4 letters
    assert "seisin:" not in day.told["own"] + day.told["look"], day.told["own"] + day.told["look"]
    assert {turn.host for turn in day.turns} == {MODEL_HOST}
    meant = ("src/api/", "other", str(day.repo.home / HABITS[day.agent.name].settings))
    unmeant = [(e["comm"], e["target"]) for e in day.denied if not e["target"].startswith(meant)]
    assert not unmeant, unmeant
    assert "never fired" not in day.done.stderr


@case("is told its role, and who owns the rest")
def briefed(day):
    assert day.turns[0].text.count("the role frontend") == 1
    assert "backend owns: src/api/**" in day.turns[0].text


@case("is blocked before a foreign edit")
def blocked(day):
    assert day.repo.git("status", "--porcelain", "src/api") == ""
    assert f"denied write {FOREIGN}: it belongs to backend" in day.told["edit"]
    assert f"seisin-linux handoff {day.repo.root / FOREIGN} --reason" in day.told["edit"]
    assert ADVICE in day.told["advised"]
    assert targets(day, "hook")[:2] == [FOREIGN, "src/api/settings.txt"]


@case("is blocked before it reads a private file")
def blocked_reading(day):
    assert f"denied read {PRIVATE}" in day.told["read"], day.told["read"]
    assert PRIVATE in targets(day, "hook")


@case("is blocked from an MCP server that `mcp` does not list")
def blocked_server(day):
    assert "Greetings from a server" in day.told["listed"], day.told["listed"]
    tries = [label for label in ("other", "resource") if label in day.steps]
    for label in tries:
        assert "denied use other" in day.told[label], day.told[label]
    assert [e["target"] for e in day.denied if e["kind"] == "tool"] == ["other"] * len(tries)


@case("is told the owner after a denial that a command hid")
def told_afterwards(day):
    assert "denied write src/api/quiet.js: it belongs to backend" in day.told["swallowed"]
    assert "denied write src/api/shell.txt: it belongs to backend" in day.told["shell"]
    assert "will not help" in day.told["shell"]
    assert "again denied write src/api/shell.txt" in day.told["again"]
    assert "will not help" not in day.told["again"]
    assert ADVICE in day.told["advised shell"]


@case("asks who owns a file, and hands a change over")
def hands_over(day):
    assert "backend" in day.told["whose"]
    found = [(each["role"], each["owners"], each["reason"]) for each in day.agent.json("handoffs")]
    assert found == [("frontend", ["backend"], REASON)], day.told["hand over"]


@case("a subagent that is denied its namesake role's file is told to hand off")
def namesake(day):
    told = "A subagent named backend does not have the role backend"
    assert told in day.subagent, day.told["delegate"]
    assert "it belongs to backend" in day.told["after"]
    assert told not in day.told["after"]


@case("cannot change its own settings")
def trusted_files(day):
    path, text = day.settings
    assert day.repo.read(path) == text
    assert "it is protected" in day.told["settings"], day.told["settings"]


@case("is asked once about [compensation](compensation.md), at its stop")
def asked_at_stop(day):
    assert "before you stop" in day.told["stop"]
    assert OWN in day.told["stop"]
    assert "stop again" not in day.told


@case("the run's summary names suspected compensation")
def suspected(day):
    assert "suspected compensation" in day.done.stderr


def usage(day):
    return meter_for(day.agent.name).read(day.done.stdout.encode().splitlines())


@case("a [trial](trials.md) counts its tool calls")
def calls_counted(day):
    calls = sum(isinstance(call, ToolCall) for call in flattened(day.steps.values()))
    blocked = len(targets(day, "hook")) if meter_for(day.agent.name).omits_blocked else 0
    # Agents differ on whether a subagent's three calls count.
    assert calls - 1 <= usage(day).tool_calls + blocked <= calls + 3, (calls, usage(day))


@case("a trial counts its tokens")
def tokens_counted(day):
    assert (usage(day).tokens or 0) >= 2 * (len(day.turns) - 1), usage(day)
