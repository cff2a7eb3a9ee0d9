"""Real agents, confined and headless, in what the table of test_table.py does not cover."""

import json

import pytest

from seisin_linux.agents.program import program_for
from tests.agents.support import FOREIGN, FOREIGN_LINE, OWN, OWN_LINE
from tests.support import SHOP

HOOKS_OFF = {"claude": ["--safe-mode"], "codex": ["--disable", "hooks"], "opencode": ["--pure"]}


@pytest.mark.parametrize("name", HOOKS_OFF)
def test_with_hooks_off_the_kernel_still_denies_and_the_run_says_so(make_agent, name):
    agent = make_agent(name, user="user")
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
    assert "Were its hooks switched off?" in session.errors


def test_another_version_whose_hooks_never_fire_is_named(shop):
    manifest = json.dumps({"name": "@google/gemini-cli", "version": "0.1.0"})
    shop.write({"../old/package.json": manifest, "../old/bin/gemini": "#!/bin/sh\n"})
    (shop.base / "old/bin/gemini").chmod(0o755)
    errors = shop.cli("run", "frontend", "--", shop.base / "old/bin/gemini").stderr

    assert "our hook never fired in gemini" in errors
    assert f"version 0.1.0 does not run them; {program_for('gemini').version} does" in errors


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_an_agent_works_in_the_strictest_run(make_agent, name, programs):
    roles = SHOP.replace("\n\n", f'\nreads = ["{programs.parent.parent}"]\n\n')
    agent = make_agent(name, policy=f'[runtime]\nisolate = "home"\nread = "territory"\n{roles}')
    steps = {"own": agent.create("src/web/new.js"), "foreign": agent.shell("touch src/api/new.js")}
    session = agent.session(steps)

    assert agent.repo.read("src/web/new.js") == "new\n"
    assert "src/api/new.js: it belongs to backend" in session.told["foreign"]


@pytest.mark.parametrize("name", ["codex", "opencode"])  # by flags, and by variables
def test_an_agent_that_a_script_starts_is_prepared_too(make_agent, name):
    agent = make_agent(name)
    steps = {"own": agent.create("src/web/new.js"), "foreign": agent.create("src/api/new.js")}
    wrap = ["sh", "-c", f'{name} "$@"', "sh"]
    session = agent.session(steps, run=["--agent", name], wrap=wrap)

    assert agent.repo.read("src/web/new.js") == "new\n"
    assert "it belongs to backend" in session.told["foreign"]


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
