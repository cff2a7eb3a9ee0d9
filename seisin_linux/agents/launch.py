"""Adding our hooks and MCP server to an agent's command, for one launch.

The agent's adapter changes its flags and variables; no settings file of the user's is touched. If
the command is a script that starts the agent later, a stand-in on PATH does the same at that time.
So does an adapter that `prepares_inside`.
"""

import os
import shlex
import sys
from contextlib import suppress

from ..base.errors import Refusal
from ..base.installation import python_command
from ..base.text import printable
from ..policy.rules.profiles import agent_profiles, commands_on_path
from . import settings
from .adapter import Launch, adapter_for, text_at, write_private

HOOKS_VARIABLE = "SEISIN_LAUNCH_HOOKS"  # 0: the launch brings no hooks; wired ones still fire
_SESSION_MARK = "agent-session"
_RUNNERS = ("env", "nice", "nohup", "timeout", "node", "npx", "bunx", "pnpx")


def prepare(
    agent: str, argv: list[str], env: dict[str, str], folder: str
) -> tuple[list[str], dict[str, str]]:
    """The command and environment to start. `folder` is the run's, which the agent only reads."""
    adapter = adapter_for(agent)
    program = "" if os.environ.get(HOOKS_VARIABLE) == "0" else f"{folder}/bin/seisin-linux"
    at = _words_begin(agent, argv)
    if at is not None and not adapter.starts_session(argv[at:]):
        return argv, env
    write_private(folder, _SESSION_MARK, agent if at is None else argv[at - 1])
    if at is None:
        _write_stand_in(agent, folder, program)
        return argv, env
    if adapter.prepares_inside:
        return [*_relaunching(agent, folder, program, argv[:at]), *argv[at:]], env
    launch = adapter.prepare(Launch(argv[at:], env, folder, program or None))
    return [*argv[:at], *launch.words], launch.env


def with_prompt(agent: str, argv: list[str], text: str) -> list[str]:
    at = _words_begin(agent, argv)
    if at is None:
        return argv  # a wrapper: the handoff reaches its agent with the context at the start
    return [*argv[:at], *adapter_for(agent).with_prompt(argv[at:], text)]


def started_session(folder: str) -> bool:
    """Did the launch start a session, so that a hook should have fired?"""
    return os.path.exists(f"{folder}/{_SESSION_MARK}")


def installed_version(agent: str, folder: str) -> str | None:
    """That of the program that the launch started, if npm installed it."""
    import shutil

    with open(f"{folder}/{_SESSION_MARK}", errors="surrogateescape") as mark:
        path = os.path.realpath(shutil.which(mark.read()) or "/")
    while (path := os.path.dirname(path)) != "/":
        with suppress(Refusal):
            manifest = settings.read(f"{path}/package.json")
            if manifest.get("name") == adapter_for(agent).package:
                return text_at(manifest, "version") or None
    return None


def _words_begin(agent: str, argv: list[str]) -> int | None:
    """Where the agent's own arguments begin, also after a runner such as `npx`."""
    names, package = agent_profiles()[agent].commands, adapter_for(agent).package
    if os.path.basename(argv[0]) in names:
        return 1
    for at, word in enumerate(argv if os.path.basename(argv[0]) in _RUNNERS else ()):
        if os.path.basename(word) in names or word == package or word.startswith(f"{package}@"):
            return at + 1
    return None


def _write_stand_in(agent: str, folder: str, program: str) -> None:
    """A wrapper script will call the agent by name, and find this first on its PATH."""
    for name in {agent, *commands_on_path(agent)}:
        call = shlex.join(_relaunching(agent, folder, program, [name]))
        os.chmod(write_private(f"{folder}/bin", name, f'#!/bin/sh\nexec {call} "$@"\n'), 0o700)


def _relaunching(agent: str, folder: str, program: str, start: list[str]) -> list[str]:
    """A command that takes the agent's own arguments. `start` is the words before those."""
    python = python_command(f"from {__name__} import relaunch; relaunch()")
    return [*python, agent, f"{folder}/bin", program, shlex.join(start)]


def relaunch() -> None:
    """Inside the run: become the real agent, prepared."""
    import shutil
    import signal
    import tempfile

    agent, own_bin, program, start, *words = sys.argv[1:]
    name, *before = shlex.split(start)
    real = shutil.which(name, path=":".join(p for p in os.get_exec_path() if p != own_bin))
    if real is None:
        print(f"seisin: {name}: command not found", file=sys.stderr)
        sys.exit(127)
    adapter = adapter_for(agent)
    launch = Launch(words, dict(os.environ), tempfile.mkdtemp(), program or None)
    try:
        launch = adapter.prepare(launch) if adapter.starts_session(words) else launch
    except Refusal as refusal:
        print(f"seisin: {refusal}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"seisin: cannot prepare {agent}: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execve(real, [real, *before, *launch.words], launch.env)
