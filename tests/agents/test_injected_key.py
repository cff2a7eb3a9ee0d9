"""Real agents finish a task while they hold only a stand-in for the model's key."""

import json
import ssl

import pytest

from seisin_linux.agents.adapter import Launch
from seisin_linux.agents.claude.approval import carry_over
from seisin_linux.agents.program import MADE_UP_KEY
from seisin_linux.agents.scripted_model import ScriptedModel, in_order
from tests.agents.support import MODEL_HOST, OWN, OWN_LINE
from tests.agents.terminal import Terminal
from tests.agents.test_interactive import ANSWER, converse, leave
from tests.sandbox.inject.support import KEY, Issuer

URL = f"https://{MODEL_HOST}"
# The environment of the shell, and of each process above it up to the first of the machine.
LOOK = (
    "pid=$$; while [ $pid -gt 1 ]; do tr '\\0' '\\n' < /proc/$pid/environ | grep _API_KEY=; "
    "pid=$(sed -n 's/^PPid:\\s*//p' /proc/$pid/status); done 2>&1 | sort -u"
)


class BehindTls(ScriptedModel):
    """It poses as the user's own proxy, and serves HTTPS in each tunnel to whoever has the key."""

    def __init__(self, script, apis, context: ssl.SSLContext):
        super().__init__(script, apis)

        class Guarded(self.RequestHandlerClass):
            def do_CONNECT(self):
                self.send_response(200)
                self.end_headers()
                self.request = context.wrap_socket(self.request, server_side=True)
                self.setup()
                self.close_connection = False

            def do_POST(self):
                names = ("x-api-key", "x-goog-api-key", "Authorization")
                login = next(filter(None, map(self.headers.get, names)))
                if login.removeprefix("Bearer ") == KEY:
                    super().do_POST()
                else:
                    self._send(400, "application/json", "{}")

        self.RequestHandlerClass = Guarded


def serve_model(agent, script):
    """The model, and the environment of a user whose policy `init` wrote."""
    repo = agent.repo
    assert repo.cli("init", "--force").returncode == 0
    issuer = Issuer(repo.base)
    # pi's keys go only to the makers' hosts.
    host = "api.openai.com" if agent.name == "pi" else MODEL_HOST
    model = BehindTls(script, agent.program.apis, issuer.serving(f"DNS:{host}"))
    outside = {"https_proxy": model.url, "SSL_CERT_FILE": str(issuer.file)}
    env = agent.program.offline(f"https://{host}").env
    if "OPENCODE_CONFIG_CONTENT" in env:
        env["OPENAI_API_KEY"] = MADE_UP_KEY
    return model, {name: text.replace(MADE_UP_KEY, KEY) for name, text in env.items()} | outside


def test_an_agent_finishes_its_task_with_a_stand_in(make_agent, name):
    agent = make_agent(name, user="user")
    steps = [agent.shell(LOOK), *agent.edit(OWN, OWN_LINE, "export const label = 'new';")]
    model, env = serve_model(agent, in_order(steps))
    # Claude Code's flags would put another key in its place.
    flags = agent.program.offline(URL).flags if name != "claude" else []
    with model:
        command = [name, *flags, *agent.program.headless("Do the task.")]
        done = agent.repo.cli("run", "web", "--", *command, env=env)
    assert done.returncode == 0 and "'new'" in agent.repo.read(OWN), done.stdout + done.stderr
    told = model.turns[-1].text
    assert "_API_KEY=" in told and KEY not in told
    assert agent.repo.call("grep", "-rqF", KEY, agent.repo.root, agent.repo.home).returncode == 1
    assert [event for event in agent.to_act_on() if event["source"] == "proxy"] == []


def test_claude_codes_interface_does_not_ask_again_about_an_approved_key(make_agent):
    agent = make_agent("claude", user="user")
    model, env = serve_model(agent, lambda turns: ANSWER)
    state = {
        "hasCompletedOnboarding": True,
        "projects": {str(agent.repo.root): {"hasTrustDialogAccepted": True}},
        "customApiKeyResponses": {"approved": [KEY[-20:]]},
    }
    agent.repo.write({"../home/.claude.json": json.dumps(state)})
    argv = [agent.repo.command, "run", "web", "--", "claude"]
    with model, Terminal(agent.repo, argv, env) as terminal:
        converse(terminal, model, "claude")
        leave(terminal, "claude")
    assert terminal.process.returncode == 0


@pytest.mark.parametrize(
    ("answers", "words", "keeps_variable"),
    [
        ({"rejected": [KEY[-20:]]}, [], False),
        ({"rejected": [KEY[-20:]]}, ["-p", "task"], True),
        ({"approved": ["another key"]}, [], True),
        (None, [], True),
    ],
)
def test_a_key_that_was_not_approved_is_not_made_claude_codes_login(
    tmp_path, monkeypatch, answers, words, keeps_variable
):
    (tmp_path / ".claude.json").write_text(json.dumps({"customApiKeyResponses": answers}))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    env = {"HOME": str(tmp_path), "ANTHROPIC_API_KEY": "stand-in"}
    launch, settings, _ = carry_over(Launch(words, env, str(tmp_path), None))
    assert ("ANTHROPIC_API_KEY" in launch.env, settings) == (keeps_variable, {})
