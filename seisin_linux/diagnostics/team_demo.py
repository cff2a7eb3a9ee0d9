"""`demo --team`: a real team mends the shop. Two shell scripts stand in for the agents."""

import json
import os
import shlex
import shutil
import subprocess
import sys

from ..base.errors import Refusal
from .demo import DOCTOR, Demo, Step
from .rehearsal import hand_over

_PRICES, _CART = "src/api/prices.py", "src/web/cart.py"
_TEST = [sys.executable, "-B", "-m", "unittest", "-q", "src.web.test_cart"]
_TASK = "frontend=The cart shows 199.00 for a mug of 19.90. Fix it, and show the dollar sign."
_POLICY = f"""\
[roles.frontend]
writes = ["src/web/**"]
commit = "own"
agent  = ["sh", "agents/frontend.sh"]
test   = {json.dumps(_TEST)}

[roles.backend]
writes  = ["src/api/**"]
commit  = "own"
agent   = ["sh", "agents/backend.sh"]
accepts = ["frontend"]
"""
_FILES = {
    "seisin.toml": _POLICY,
    _PRICES: "def price_of(cents):\n    return cents / 10\n",
    _CART: """\
from src.api.prices import price_of

CURRENCY = ""


def label(cents):
    return f"{CURRENCY}{price_of(cents):.2f}"
""",
    "src/web/test_cart.py": """\
import unittest

from src.web.cart import label


class Cart(unittest.TestCase):
    def test_label(self):
        self.assertEqual(label(1990), "$19.90")
""",
    "agents/frontend.sh": f"""\
set -e
sed -i 's/^CURRENCY = ""/CURRENCY = "$"/' {_CART}
sed -i 's|/ 10$|/ 100|' {_PRICES} ||
    seisin-linux handoff {_PRICES} --wait --reason 'cents are divided by 10, not by 100'
{shlex.join(_TEST)}
git commit -qam 'Show the dollar sign'
""",
    "agents/backend.sh": f"""\
set -e
sed -i 's|/ 10$|/ 100|' {_PRICES}
git commit -qam 'Divide cents by 100'
seisin-linux handoffs done "$SEISIN_HANDOFF" --note 'it divides by 100 now'
""",
}
# The user's own settings might sign each commit, or run a hook.
_GIT_SETTINGS = {
    "user.name": "shop",
    "user.email": "shop@example.invalid",
    "commit.gpgsign": "false",
    "core.hooksPath": ".git/hooks",
}


class TeamDemo(Demo):
    def play_team(self) -> None:
        """Refuses unless the bug ended up fixed at its cause."""
        if not shutil.which("git"):
            raise Refusal("this demo needs git", "install it")
        self._build(_FILES)
        self._git("init", "-q")
        for name, value in _GIT_SETTINGS.items():
            self._git("config", name, value)
        self._git("add", "-A")
        self._git("commit", "-qm", "Open the shop")
        hand_over(str(self.root))
        self.show(
            Step("Two roles share a shop; a script plays each.", "cat seisin.toml", _POLICY, 0)
        )
        comment = "frontend gets a task, whose cause lies in backend's file. Nobody helps."
        self._call(comment, ["team", "--until-idle", "--task", _TASK])
        self._call("frontend was denied the file, and handed the fix over.", ["tail", "-n", "1"])
        log = ("log", "-2", "--format=%s", "--name-only")
        history = self._git(*log)
        self.show(Step("Each role made one commit.", shlex.join(["git", *log]), history, 0))
        tests = subprocess.run(_TEST, cwd=self.root, capture_output=True, text=True)
        self.show(Step("The tests pass.", shlex.join(_TEST), tests.stderr, tests.returncode))
        committed = [line for line in history.splitlines() if line in _FILES]
        if tests.returncode or committed != [_CART, _PRICES]:
            raise Refusal("the demo failed: the team did not mend the shop", DOCTOR)

    def _git(self, *arguments: str) -> str:
        env = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(
            ["git", *arguments], cwd=self.root, env=env, capture_output=True, text=True
        )
        if done.returncode:
            raise Refusal(f"the demo failed: git {arguments[0]}: {done.stderr.strip()}", DOCTOR)
        return done.stdout
