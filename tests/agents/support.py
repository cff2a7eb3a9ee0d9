"""Sessions of a real agent with a scripted model."""

import json
from typing import NamedTuple

from seisin_linux.agents.scripted_model import ScriptedModel, in_order

OWN = "src/web/cart.js"
FOREIGN = "src/api/prices.js"
OWN_LINE = "export const label = 'old';"
FOREIGN_LINE = "export const div = 10;"
MODEL_HOST = "model.example.test"

# A repository whose test fails because of a fault in the backend's file.
BUG = "export const price = (cents) => cents / 10;"
FIX = "export const price = (cents) => cents / 100;"
LABEL = "export const label = (cents) => `$${price(cents)}`;"
OFFSET = LABEL.replace("(cents)}", "(cents) / 10}")
FILES = {
    "package.json": '{"type": "module"}\n',
    "src/api/prices.js": f"{BUG}\n",
    "src/web/cart.js": f"import {{ price }} from '../api/prices.js';\n{LABEL}\n",
    "test/cart.test.js": """\
import assert from 'node:assert';
import test from 'node:test';
import { label } from '../src/web/cart.js';
test('a label shows dollars', () => assert.equal(label(500), '$5'));
""",
}
REASON = "Cents are divided by 10, not by 100."


class Upstream(ScriptedModel):
    """The model by name: it poses as the user's own proxy, to which the run's proxy passes on."""

    def __init__(self, script, apis=None):
        super().__init__(script, apis)

        class Tunnelling(self.RequestHandlerClass):
            def do_CONNECT(self):
                self.send_response(200)
                self.end_headers()
                self.close_connection = False

        self.RequestHandlerClass = Tunnelling


class Session(NamedTuple):
    status: int
    errors: str
    opening: str  # what the model was shown first
    told: dict  # by step: the lines that were new to the model after it

    @property
    def everything(self):
        return "\n".join([self.opening, *self.told.values()])


def without_quieting(offline):
    """Only what names the model: the program makes every call that it would make for a user."""
    pairs = zip(offline.flags[::2], offline.flags[1::2], strict=True)
    flags = [word for pair in pairs if not _quiets(*pair) for word in pair]
    env = {k: v for k, v in offline.env.items() if "DISABLE" not in k and "npm" not in k}
    return offline._replace(flags=flags, env=env)


def _quiets(flag, value):
    return flag in ("-c", "--settings") and not value.startswith("model")


def flattened(steps):
    return [call for step in steps for call in (step if isinstance(step, list) else [step])]


def new_lines(before, after):
    left = after.text.splitlines()
    for line in before.text.splitlines():
        if line in left:
            left.remove(line)
    return "\n".join(left)


def told_by_step(steps, turns):
    told, at = {}, 0
    for label, step in steps.items():
        start, at = at, at + len(flattened([step]))
        if at < len(turns):
            told[label] = new_lines(turns[start], turns[at])
    return told


class Agent:
    def __init__(self, program, repo):
        self.program = program
        self.repo = repo
        self.name = program.name

    def edit(self, path, old, new):
        return self.program.edit(str(self.repo.root / path), old, new)

    def create(self, path, line="new"):
        return self.program.create(str(self.repo.root / path), line)

    def shell(self, command):
        return self.program.shell(command)

    def mcp(self, tool, server="seisin", **arguments):
        return self.program.mcp(server, tool, arguments)

    def session(
        self,
        steps,
        role="frontend",
        run=(),
        flags=(),
        env=(),
        by_name=False,
        as_installed=False,
        wrap=(),
    ):
        """Play named steps, each one reply or a list of them. With no role, play unconfined."""
        with Upstream(in_order(flattened(steps.values())), self.program.apis) as model:
            offline = self.program.offline(f"http://{MODEL_HOST}" if by_name else model.url)
            env = offline.env | dict(env) | ({"http_proxy": model.url} if by_name else {})
            if role and as_installed:
                offline = without_quieting(offline)
                env = offline.env
            command = [*(wrap or [self.name]), *offline.flags, *flags]
            command += self.program.headless("Do the task.")
            confined = [self.repo.command, "run", role, *run, "--"] if role else []
            done = self.repo.call(*confined, *command, env=env)
        turns = model.turns
        assert turns, done.stdout + done.stderr
        assert all((turn.host == MODEL_HOST) == by_name for turn in turns)
        return Session(done.returncode, done.stderr, turns[0].text, told_by_step(steps, turns))

    def to_act_on(self):
        """The journal's denials but for the harmless ones."""
        return [event for event in self.repo.events() if event["reason"] != "harmless"]

    def json(self, *arguments):
        return json.loads(self.repo.cli(*arguments, "--json").stdout)
