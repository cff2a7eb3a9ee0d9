"""How Claude Code is given our hooks, and how its events and our answers are spelt."""

import json
import os
import shlex

from ...base.files import read_text
from .. import arguments, settings
from ..adapter import MCP_SERVER, Json, Launch, home_folder, mcp_server, write_private
from ..command_hooks import MOMENTS, CommandHooks
from .approval import carry_over

_ENV_FILE = "CLAUDE_ENV_FILE"
_SWITCHES = """-p --print -c --continue --verbose --bare --brief --chrome --no-chrome --ide
    --dangerously-skip-permissions --allow-dangerously-skip-permissions --fork-session --safe-mode
    --disable-slash-commands --include-hook-events --include-partial-messages --restricted
    --no-session-persistence --replay-user-messages --strict-mcp-config"""
_LISTS = """--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --betas
    --file --mcp-config --tools"""
_CHORES = """accept-program attach auth auto-mode doctor gateway import install kill logs mcp plugin
    plugins purge respawn rm setup-token stop update upgrade"""


class Claude(CommandHooks):
    name = "claude"
    package = "@anthropic-ai/claude-code"
    moments = MOMENTS | {"PostToolUseFailure": "after"}
    writers = ("Edit", "MultiEdit", "NotebookEdit", "Write")
    readers = ("Read",)
    path_names = ("file_path", "notebook_path")

    def starts_session(self, words: list[str]) -> bool:
        first = [words[at] for at in _positionals(words)[:1]]
        chore = bool(first) and first[0] in _CHORES.split() and "-p" not in words
        return not chore and arguments.ASKS_ABOUT_ITSELF.isdisjoint(arguments.flags_of(words))

    def prepare(self, launch: Launch) -> Launch:
        arguments.refuse_worktree(self.name, launch.words)
        launch, for_key, exports = carry_over(launch)
        given, words = arguments.take(launch.words, "--settings")
        ours: Json = for_key | {
            "sandbox": {"enabled": False},  # it cannot start under Landlock
            "disableDeepLinkRegistration": "disable",
        }
        if launch.program:
            ours |= {
                "hooks": self.hooks(self.launch_command(launch.program)),
                "disableAllHooks": False,
                "permissions": {"allow": [f"mcp__{MCP_SERVER}"]},
            }
            servers = {"mcpServers": {MCP_SERVER: mcp_server(launch.program)}}
            words.insert(0, f"--mcp-config={json.dumps(servers)}")
        # Only the last --settings counts. A file keeps what the user put there out of `ps`.
        own, source = _read_settings(given[-1]) if given else ({}, "")
        text = json.dumps(settings.merged(own, ours, source))
        path = write_private(launch.folder, "claude-settings.json", text)
        script = write_private(launch.folder, "claude.sh", exports + _preamble(launch))
        env = launch.env | {_ENV_FILE: script}
        return launch._replace(words=["--settings", path, *words], env=env)

    def with_prompt(self, words: list[str], text: str) -> list[str]:
        return arguments.add_prompt(words, next(iter(_positionals(words)), None), text)

    def wiring_file(self, root: str | None) -> str:
        user = home_folder(os.environ, "CLAUDE_CONFIG_DIR", ".claude")
        return f"{root}/.claude/settings.json" if root else f"{user}/settings.json"


def _preamble(launch: Launch) -> str:
    """Run before each command. With no shell snapshot it gets a login shell, which resets PATH."""
    own, path = launch.env.get(_ENV_FILE), launch.env.get("PATH", os.defpath)
    return f'export PATH={shlex.quote(path)}:"$PATH"\n' + (f". {shlex.quote(own)}\n" if own else "")


def _positionals(words: list[str]) -> list[int]:
    return arguments.positionals(words, _SWITCHES.split(), _LISTS.split())


def _read_settings(given: str) -> tuple[Json, str]:
    if given.lstrip().startswith("{"):
        return settings.parse(given, "--settings"), "--settings"
    return settings.parse(read_text(given, settings.MAX_BYTES), given), given


ADAPTER = Claude()
