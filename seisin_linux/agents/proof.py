"""Proof that wired hooks fire: the real agent, in a real run, with a scripted model."""

import os
import subprocess
import sys
import tempfile

from ..base.text import printable
from ..policy.rules.model import Policy
from ..policy.rules.profiles import commands_on_path
from . import wording
from .launch import HOOKS_VARIABLE
from .program import program_for
from .scripted_model import ScriptedModel, in_order

TIME_LIMIT = 120  # seconds

# Enough to find the agent and its settings, and nothing that would reach a real model.
_KEPT = ("PATH", "HOME", "LANG", "XDG_", "SEISIN_RUNTIME_DIR")


def why_not_firing(agent: str, policy: Policy) -> str | None:
    """None if the model was told its role, and why its write to a protected file was blocked."""
    program = program_for(agent)
    role = min(policy.roles.values(), key=lambda role: len(role.keys))  # keys may ask for a login
    script = in_order([program.create(f"{policy.root}/.seisin/wire-check", "check")])
    with ScriptedModel(script, program.apis) as model, tempfile.TemporaryDirectory() as state:
        flags, env = program.offline(model.url)
        run = ["run", role.name, "--quiet", "--policy", policy.path, "--state-dir", state]
        name = commands_on_path(agent)[0]
        command = [name, *flags, *program.headless("A check by seisin-linux wire.")]
        wanted = (*_KEPT, *program.home_variables)
        kept = {name: value for name, value in os.environ.items() if name.startswith(wanted)}
        try:
            errors = subprocess.run(
                [sys.executable, "-Pm", "seisin_linux", *run, "--", *command],
                cwd=policy.root,
                env=kept | env | {HOOKS_VARIABLE: "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIME_LIMIT,
            ).stderr.decode(errors="replace")
        except subprocess.TimeoutExpired:
            return f"{agent} did not finish in {TIME_LIMIT} seconds"
    if len(model.turns) < 2:
        last = " ".join(errors.split())[-400:]
        return f"{agent} stopped before it used a tool: {printable(last)}"
    if wording.BLOCKED not in model.turns[1].text:
        return "the hook did not fire before a tool"
    if wording.OPENING not in model.turns[0].text:
        return "the hook did not fire at the start"
    return None
