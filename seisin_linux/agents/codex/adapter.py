"""How Codex is given our hooks, and how its events and our answers are spelt."""

import hashlib
import json
import os
import re
import tomllib

from ...base.errors import Refusal
from ...base.files import read_text
from ...base.text import printable
from ...policy.rules.paths import within
from .. import arguments, patches, settings
from ..adapter import MAX_WAIT, MCP_SERVER, TIMEOUT, Access, Json, Launch, home_folder, text_at
from ..command_hooks import CommandHooks

_NO_SANDBOX = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
_SWITCHES = f"""{" ".join(_NO_SANDBOX)} --dangerously-bypass-hook-trust --oss --search --json --last
    --all --no-alt-screen --no-daemon --skip-git-repo-check --ephemeral --ignore-user-config
    --ignore-rules --strict-config --trust --worktree"""
_CHORES = """archive completion debug delete doctor features help login logout mcp migrate-nfs-db
    migrate-rollouts plugin unarchive update"""
_REFUSED = {
    "--remote": "runs its tools outside the run",
    "--approve-for-me": "needs its own sandbox, which cannot start inside a run",
}
_DEFAULTS = (
    "allow_login_shell=false",  # /etc/profile would drop the run's PATH
    "features.shell_snapshot=false",  # unconfined sessions run what lies in that folder
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
)
_FLAG_LAYER = "/<session-flags>/config.toml"  # Codex's name for all that `-c` sets


class Codex(CommandHooks):
    name = "codex"
    package = "@openai/codex"
    trust_step = (
        "Codex skips hooks that you have not trusted, and does not say so. Start `codex` here "
        "outside a run, trust the folder, then type /hooks and trust those that call seisin-linux."
    )

    def accesses(self, tool: str, arguments: object) -> tuple[Access, ...]:
        command = text_at(arguments, "command")
        if tool == "apply_patch":
            return patches.in_patch(command)
        return patches.in_heredoc(command) if tool == "Bash" else ()

    def starts_session(self, words: list[str]) -> bool:
        first = [words[at] for at in _positionals(words)[:1]]
        chore = bool(first) and first[0] in _CHORES.split()
        return not chore and arguments.ASKS_ABOUT_ITSELF.isdisjoint(arguments.flags_of(words))

    def prepare(self, launch: Launch) -> Launch:
        # A `-c` after a subcommand makes Codex forget those before it, so all go to the front.
        given, words = arguments.take(launch.words, "--config", "-c")
        words = _inside_run(words)
        home = home_folder(launch.env, "CODEX_HOME", ".codex")
        overrides = [*_DEFAULTS, *_folder_trust(words, home), *given]
        overrides.append(f"sqlite_home={_toml(f'{home}/confined')}")
        if launch.program:
            server = {
                "command": launch.program,
                "args": ["mcp"],
                "default_tools_approval_mode": "approve",
                "required": True,  # else the first turns go without its tools
                "startup_timeout_sec": 5 * TIMEOUT,  # past it, Codex would not start at all
                "tool_timeout_sec": MAX_WAIT + TIMEOUT,
            }
            hooks = self._trusted_hooks(_hooks_in(given), self.launch_command(launch.program))
            overrides += [f"mcp_servers.{MCP_SERVER}={_toml(server)}", f"hooks={_toml(hooks)}"]
        flags = [word for override in overrides for word in ("-c", override)]
        return launch._replace(words=[*flags, *words])

    def _trusted_hooks(self, own: Json, command: str) -> Json:
        """Codex also takes trust from `-c`, hook by hook: ours are trusted, and no other."""
        ours = self.hooks(command)
        hooks = settings.merged(own, ours, "-c hooks")
        state = {}
        for event, (group,) in ours.items():
            label = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
            key = f"{_FLAG_LAYER}:{label}:{hooks[event].index(group)}:0"
            state[key] = {"enabled": True, "trusted_hash": trust_hash(label, group["hooks"][0])}
        return settings.merged(hooks, {"state": state}, "-c hooks")

    def with_prompt(self, words: list[str], text: str) -> list[str]:
        places = _positionals(words)
        if places and words[places[0]] in ("exec", "e"):
            del places[0]
        if places and words[places[0]] in ("resume", "fork"):
            del places[: 1 if "--last" in words else 2]
        return arguments.add_prompt(words, next(iter(places), None), text)

    def wiring_file(self, root: str | None) -> str:
        folder = f"{root}/.codex" if root else home_folder(os.environ, "CODEX_HOME", ".codex")
        return f"{folder}/hooks.json"


def trust_hash(event_label: str, handler: Json) -> str:
    """The hash by which Codex knows a hook: of its definition with the defaults filled in."""
    identity = {"event_name": event_label, "hooks": [{"async": False, **handler}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(os.fsencode(text)).hexdigest()}"


def _positionals(words: list[str]) -> list[int]:
    return arguments.positionals(words, _SWITCHES.split())


def _inside_run(words: list[str]) -> list[str]:
    """Switch off the daemon, which lives outside the run, and Codex's own sandbox."""
    flags = {word.partition("=")[0] for word in arguments.flags_of(words)}
    for flag in flags & _REFUSED.keys():
        raise Refusal(f"with {flag}, Codex {_REFUSED[flag]}", f"leave out {flag}")
    modes, words = arguments.take(words, "--sandbox", "-s")
    if "read-only" in modes:
        cause = "Codex's read-only sandbox cannot start inside a run"
        raise Refusal(cause, "leave it out, and give `run` the flag --deny '**'")
    if flags.isdisjoint(_NO_SANDBOX):
        words = ["--sandbox", "danger-full-access", *words]
    return words if "--no-daemon" in flags else ["--no-daemon", *words]


def _folder_trust(words: list[str], home: str) -> list[str]:
    """The terminal interface will not start until it has saved an answer, which a run cannot.

    So the folder is trusted for this launch, unless the user said otherwise. What its settings
    start is confined, and its hooks still need a trust of their own.
    """
    if any(words[at] in ("exec", "e", "review") for at in _positionals(words)[:1]):
        return []
    folder = os.path.realpath([".", *arguments.take(words, "--cd", "-C")[0]][-1])
    config = f"{home}/config.toml"
    try:
        text = read_text(config, settings.MAX_BYTES) if os.path.exists(config) else ""
        projects = tomllib.loads(text).get("projects", {}).items()
    except (Refusal, ValueError, RecursionError, AttributeError):
        return []  # Codex names the fault
    if any(within(folder, p) and text_at(v, "trust_level") == "untrusted" for p, v in projects):
        return []
    return [f"projects={_toml({folder: {'trust_level': 'trusted'}})}"]


def _hooks_in(overrides: list[str]) -> Json:
    """The table `hooks` as the user's `-c` flags leave it: each replaces what it names."""
    top: Json = {}
    for override in overrides:
        key, _, value = override.partition("=")
        *parents, last = key.strip().split(".")
        if [*parents, last][0] != "hooks":
            continue
        try:
            table = top
            for name in parents:
                table = table.setdefault(name, {})
            table[last] = tomllib.loads(f"value = {value}")["value"]
            top["hooks"] = settings.parse(json.dumps(top["hooks"]), "-c hooks")
        except (ValueError, TypeError, AttributeError, RecursionError):
            cause = f"cannot read the value of `-c {printable(key[:80])}`"
            raise Refusal(cause, "write it as an inline TOML table or array") from None
    return dict(top.get("hooks", {}))


def _toml(value: object) -> str:
    """An inline value. tomlkit would do it, at 40 ms for each launch."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(k)}={_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


ADAPTER = Codex()
