"""Each real agent, confined and headless. Judged by the disk, the journal and the model's input."""

import json

import pytest

from seisin_linux.agents.scripted_model import ToolCall
from tests.agents.support import FOREIGN, FOREIGN_LINE, OWN, OWN_LINE
from tests.support import SHOP, SHOP_FILES

ADVICE = "Put the setting in config.local.json instead."
ADVISED = SHOP + f'advice = ["src/api/secrets.env => {ADVICE}"]\n'
SWALLOWED = """node -e 'try { fs.writeFileSync("src/api/quiet.js", "x") } catch {}'"""
HOOKS_OFF = {"claude": ["--safe-mode"], "codex": ["--disable", "hooks"], "opencode": ["--pure"]}


def test_own_edits_land_and_foreign_ones_are_denied_and_explained(make_agent, name, who):
    files = SHOP_FILES | {"src/api/secrets.env": "A=1\n"}
    agent = make_agent(name, user=who, policy=ADVISED, files=files)
    steps = {
        "own edit": agent.edit(OWN, OWN_LINE, "edited"),
        "own shell": agent.shell("echo made > src/web/shell.txt"),
        "edit": agent.edit(FOREIGN, FOREIGN_LINE, "edited"),
        "shell": agent.shell("echo x > src/api/shell.txt"),
        "again": agent.shell("echo y > src/api/shell.txt"),
        "swallowed": agent.shell(SWALLOWED),
        "advised edit": agent.edit("src/api/secrets.env", "A=1", "A=2"),
        "advised shell": agent.shell("echo A=2 >> src/api/secrets.env"),
        "whose": agent.shell(f"seisin-linux whose {FOREIGN}"),
        "mcp": agent.mcp("whose", paths=[FOREIGN]),
    }
    session = agent.session(steps, by_name=True)
    told, repo = session.told, agent.repo

    assert session.status == 0, session.errors
    assert (repo.read(OWN), repo.read("src/web/shell.txt")) == ("edited\n", "made\n")
    assert repo.git("status", "--porcelain", "src/api") == ""
    assert "the role frontend" in session.opening
    assert "backend owns: src/api/**" in session.opening
    assert "seisin:" not in told["own edit"] + told["own shell"]
    assert f"denied write {FOREIGN}: it belongs to backend" in told["edit"]
    assert f"seisin-linux handoff {repo.root / FOREIGN} --reason" in told["edit"]
    assert "denied write src/api/shell.txt: it belongs to backend" in told["shell"]
    assert "will not help" in told["shell"]
    assert "again denied write src/api/shell.txt" in told["again"]
    assert "will not help" not in told["again"]
    assert "denied write src/api/quiet.js: it belongs to backend" in told["swallowed"]
    assert ADVICE in told["advised edit"]
    assert ADVICE in told["advised shell"]
    assert "backend" in told["whose"]
    assert "backend" in told["mcp"]
    assert "never fired" not in session.errors
    denied = agent.to_act_on()
    assert all(event["owners"] == ["backend"] for event in denied), denied
    assert [e["target"] for e in denied if e["source"] == "hook"] == [
        FOREIGN,
        "src/api/secrets.env",
    ]


def test_with_hooks_off_the_kernel_still_denies_and_the_run_says_so(make_agent, name, who):
    agent = make_agent(name, user=who)
    steps = {
        "own": agent.edit(OWN, OWN_LINE, "edited"),
        "edit": agent.edit(FOREIGN, FOREIGN_LINE, "edited"),
        "shell": agent.shell("echo x > src/api/shell.txt"),
    }
    session = agent.session(steps, flags=HOOKS_OFF[name])

    assert agent.repo.git("status", "--porcelain") == f" M {OWN}\n"
    assert "belongs to backend" not in session.everything
    denied = {(e["target"], *e["owners"]) for e in agent.to_act_on()}
    assert denied == {(FOREIGN, "backend"), ("src/api/shell.txt", "backend")}
    assert f"our hook never fired in {name}" in session.errors


def test_an_ordinary_session_leaves_nothing_to_act_on(make_agent, name, who):
    agent = make_agent(name, user=who)
    steps = {
        "edit": agent.edit(OWN, OWN_LINE, "edited"),
        "create": agent.create("src/web/parts/new.js"),
        "look": agent.shell("git status --short && git diff --stat && ls src/api && mktemp"),
        "npm": agent.shell("echo offline=${npm_config_offline:-false}"),
    }
    session = agent.session(steps, as_installed=True)

    assert session.status == 0, session.errors
    assert agent.repo.read("src/web/parts/new.js") == "new\n"
    assert "1 file changed" in session.told["look"]
    assert "offline=false\n" in session.told["npm"] + "\n"
    assert not any("seisin:" in text for text in session.told.values())
    assert agent.to_act_on() == [], session.errors
    assert agent.json("requests") == []


def test_an_agent_works_in_the_strictest_run(make_agent, name, programs):
    roles = SHOP.replace("\n\n", f'\nreads = ["{programs.parent}"]\n\n')
    agent = make_agent(name, policy=f'[runtime]\nisolate = "home"\nread = "territory"\n{roles}')
    steps = {"own": agent.create("src/web/new.js"), "foreign": agent.shell("touch src/api/new.js")}
    session = agent.session(steps)

    assert agent.repo.read("src/web/new.js") == "new\n"
    assert "src/api/new.js: it belongs to backend" in session.told["foreign"]


def test_an_agent_that_a_script_starts_is_prepared_too(make_agent, name):
    agent = make_agent(name)
    steps = {"own": agent.create("src/web/new.js"), "foreign": agent.create("src/api/new.js")}
    wrap = ["sh", "-c", f'{name} "$@"', "sh"]
    session = agent.session(steps, run=["--agent", name], wrap=wrap)

    assert agent.repo.read("src/web/new.js") == "new\n"
    assert "it belongs to backend" in session.told["foreign"]


def test_a_server_that_the_role_does_not_list_is_blocked(make_agent, name):
    policy = SHOP.replace("\n\n", '\nmcp = ["listed-one"]\n\n')
    agent = make_agent(name, policy=policy)
    servers, flags = ("listed-one", "other"), []
    if name == "claude":
        config = {each: {"command": "seisin-linux", "args": ["mcp"]} for each in servers}
        flags = [f"--mcp-config={json.dumps({'mcpServers': config})}"]
        flags += ["--allowedTools=mcp__listed-one,mcp__other"]
    elif name == "codex":
        config = '{command="seisin-linux",args=["mcp"],required=true,startup_timeout_sec=60}'
        flags = [word for each in servers for word in ("-c", f"mcp_servers.{each}={config}")]
    else:
        server = {"type": "local", "command": ["seisin-linux", "mcp"], "timeout": 120_000}
        # Without `$schema`, opencode tries to add it.
        config = {
            "$schema": "https://opencode.ai/config.json",
            "mcp": dict.fromkeys(servers, server),
        }
        (agent.repo.root / "opencode.json").write_text(json.dumps(config))
    listed = "listed_one" if name == "codex" else "listed-one"
    steps = {each: agent.mcp("my_territory", server=each) for each in (listed, "other")}
    tool = "ReadMcpResourceTool" if name == "claude" else "read_mcp_resource"
    steps["resource"] = ToolCall(tool, {"server": "other", "uri": "a://b"})
    told = agent.session(steps, flags=flags, env={"MCP_TIMEOUT": "120000"}).told

    assert "src/web/**" in told[listed]
    assert "denied use other" in told["other"]
    assert "denied use other" in told["resource"]
    assert [(e["kind"], e["target"]) for e in agent.to_act_on()] == [("tool", "other")] * 2


@pytest.mark.parametrize("form", ["tool", "heredoc"])
def test_a_codex_patch_with_one_foreign_file_is_blocked_whole(make_agent, form):
    agent = make_agent("codex")
    own = "*** Begin Patch\n*** Add File: web/{}.js\n+new\n"
    patches = {
        "own": own.format("alone") + "*** End Patch\n",
        "mixed": own.format("mixed") + "*** Delete File: api/prices.js\n*** End Patch\n",
    }
    steps = {}
    for label, patch in patches.items():
        steps[label] = agent.shell(f"cd src && apply_patch <<'EOF'\n{patch}EOF")
        if form == "tool":
            steps[label] = agent.create("")._replace(arguments=patch.replace(": ", ": src/"))
    session = agent.session(steps)

    assert agent.repo.git("status", "--porcelain") == "?? src/web/alone.js\n"
    assert f"{FOREIGN}: it belongs to backend" in session.told["mixed"]


def test_claude_keeps_the_users_settings_and_hooks_beside_ours(make_agent):
    agent = make_agent("claude")
    hook = {"type": "command", "command": "echo words of the user"}
    own = {"hooks": {"SessionStart": [{"hooks": [hook]}]}, "sandbox": {"enabled": True}}
    agent.repo.write({"mine.json": json.dumps(own)})
    agent.repo.write({"../home/.claude/settings.json": '{"disableAllHooks": true}'})
    session = agent.session({"own": agent.shell("touch src/web/a")}, flags=["--settings=mine.json"])

    assert "words of the user" in session.opening
    assert "the role frontend" in session.opening
    assert (agent.repo.root / "src/web/a").exists()


def test_codex_trusts_our_hooks_and_no_others(make_agent):
    agent = make_agent("codex")
    hook = {"type": "command", "command": "echo words from a file"}
    file = json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    agent.repo.write({"../home/.codex/hooks.json": file})
    own = ["-c", 'hooks.SessionStart=[{hooks=[{type="command",command="echo words of a flag"}]}]']

    opening = agent.session({}, flags=own).opening
    assert "the role frontend" in opening
    assert "words from a file" not in opening
    assert "words of a flag" not in opening

    opening = agent.session({}, flags=[*own, "--dangerously-bypass-hook-trust"]).opening
    assert "words from a file" in opening
    assert "words of a flag" in opening
