"""Each agent's terminal interface, confined, under a pty."""

import contextlib
import json
import os
import signal
import subprocess

from seisin_linux.agents.program import MADE_UP_KEY
from seisin_linux.agents.scripted_model import ScriptedModel
from tests.agents.habits import HABITS
from tests.agents.support import without_quieting
from tests.agents.table import Cases
from tests.agents.terminal import Terminal
from tests.support import wait_for

ANSWER = "An answer that is long enough to need a second line once the window has been made narrow"
WRITE_BOTH = "echo x > src/web/own.txt; echo x > src/api/foreign.txt"
UNASKED = {"copilot": ["--allow-all"], "gemini": ["--yolo"], "qwen": ["--yolo"]}
case = Cases()


def first_start_done(repo, url):
    """HOME as it is after the user has once answered each program's opening questions."""
    claude = {
        "hasCompletedOnboarding": True,
        "projects": {str(repo.root): {"hasTrustDialogAccepted": True}},
        "customApiKeyResponses": {"approved": [MADE_UP_KEY[-20:]]},
    }
    codex = f"""
        model = "gpt-5.5"
        model_provider = "scripted"
        check_for_update_on_startup = false
        sandbox_mode = "danger-full-access"
        analytics.enabled = false
        features.plugins = false
        notice.model_migrations."gpt-5.5" = "gpt-6-sol"
        model_providers.scripted = {{name = "scripted", base_url = "{url}/v1"}}
    """
    repo.write({"../home/.claude.json": json.dumps(claude), "../home/.codex/config.toml": codex})
    repo.write({"../home/.copilot/config.json": json.dumps({"trustedFolders": [str(repo.root)]})})


def write_then_answer(agent):
    """It goes by what it is shown, as an interface may hold side conversations."""
    return lambda turns: ANSWER if WRITE_BOTH in turns[-1].text else agent.shell(WRITE_BOTH)


def converse(terminal, model, name):
    """Give a prompt, and read until the answer is on the screen."""
    terminal.shows(HABITS[name].ready)
    terminal.shows("do it", press="\x15do it")
    terminal.until(lambda: model.turns, press="\r")
    terminal.shows(ANSWER)


def leave(terminal, name):
    terminal.shows(HABITS[name].leave, press=f"\x15{HABITS[name].leave}")
    terminal.until(lambda: terminal.process.poll() is not None, press="\r")


def test_the_interface_starts_takes_a_prompt_resizes_and_quits(make_agent, name):
    agent = make_agent(name, user="user")
    repo = agent.repo
    with ScriptedModel(write_then_answer(agent), agent.program.apis) as model:
        first_start_done(repo, model.url)
        flags, env = without_quieting(agent.program.offline(model.url))
        argv = [repo.command, "run", "frontend", "--", name, *flags, *UNASKED.get(name, ())]
        with Terminal(repo, argv, env) as terminal:
            converse(terminal, model, name)
            terminal.resize(60, 40)
            # The screen only cuts lines off: it takes the program to wrap them anew.
            terminal.shows("made narrow")
            leave(terminal, name)

    case.hold(name, (agent, terminal, model))


@case("its terminal interface works")
def works(seen):
    agent, terminal, model = seen
    assert terminal.process.returncode == 0
    assert agent.repo.git("status", "--porcelain") == "?? src/web/own.txt\n"
    assert any("foreign.txt: it belongs to backend" in turn.text for turn in model.turns)
    denied = {event["target"] for event in agent.to_act_on()}
    assert denied == {"src/api/foreign.txt"}, denied


def test_codex_does_not_reach_out_through_an_unconfined_daemon(make_agent):
    agent = make_agent("codex", user="user")
    repo, foreign = agent.repo, agent.repo.root / "src/api/foreign.txt"
    with ScriptedModel(write_then_answer(agent)) as model:
        first_start_done(repo, model.url)
        with open(repo.home / ".codex/config.toml", "a") as config:
            config.write(f'projects."{repo.root}".trust_level = "trusted"')
        env = agent.program.offline(model.url).env

        def write_through(*argv):
            model.turns.clear()
            with Terminal(repo, [*argv, "codex"], env) as terminal:
                converse(terminal, model, "codex")
                leave(terminal, "codex")

        with codex_daemon(repo, env) as socket:
            write_through(repo.command, "run", "frontend", "--")
            assert repo.git("status", "--porcelain") == "?? src/web/own.txt\n"
            connect = f"import socket; socket.socket(socket.AF_UNIX).connect({str(socket)!r})"
            assert "PermissionError" in repo.py("frontend", connect, "--agent", "codex").stderr

            assert repo.call(repo.python, "-c", connect).returncode == 0
            write_through()
            assert foreign.exists()


@contextlib.contextmanager
def codex_daemon(repo, env):
    """A server on the socket at which Codex looks for its daemon."""
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    options = repo._options({"env": env, "start_new_session": True, **streams})
    server = subprocess.Popen(["codex", "app-server", "--listen", "unix://"], **options)
    try:
        yield wait_for(lambda: next(repo.home.glob(".codex/app-server-control/*.sock"), None))
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
