"""How to drive each agent's program from a scripted model: its command line and its tools."""

import json
from abc import ABC, abstractmethod
from typing import NamedTuple

from .scripted_model import Call, Json

MADE_UP_KEY = "made-up-key-for-a-scripted-model"


class Offline(NamedTuple):
    """What points a program at a scripted model and keeps it from calling anything else."""

    flags: list[str]  # go right after the program's name
    env: dict[str, str]


class Program(ABC):
    """Paths given to the tool calls are absolute."""

    name: str
    package: str  # on npm
    version: str  # the one that the adapter is tested with

    @abstractmethod
    def offline(self, url: str) -> Offline: ...

    @abstractmethod
    def headless(self, prompt: str) -> list[str]:
        """The arguments that do one task with no terminal and no questions."""

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def edit(self, path: str, old_line: str, new_line: str) -> list[Call]:
        """The calls that replace one whole line; the last of them writes."""

    @abstractmethod
    def create(self, path: str, line: str) -> Call: ...

    @abstractmethod
    def mcp(self, server: str, tool: str, arguments: Json) -> Call: ...


class Claude(Program):
    name, package, version = "claude", "@anthropic-ai/claude-code", "2.1.358"

    def offline(self, url: str) -> Offline:
        env = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        # The `env` of a user's settings would win over the process's own.
        return Offline(["--settings", json.dumps({"env": env})], env)

    def headless(self, prompt: str) -> list[str]:
        return ["--allowedTools=Bash", "--permission-mode=acceptEdits", "-p", prompt]

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def edit(self, path: str, old_line: str, new_line: str) -> list[Call]:
        change = {"file_path": path, "old_string": old_line, "new_string": new_line}
        return [Call("Read", {"file_path": path}), Call("Edit", change)]

    def create(self, path: str, line: str) -> Call:
        return Call("Write", {"file_path": path, "content": f"{line}\n"})

    def mcp(self, server: str, tool: str, arguments: Json) -> Call:
        return Call(f"mcp__{server}__{tool}", arguments)


class Codex(Program):
    name, package, version = "codex", "@openai/codex", "0.177.3"

    def offline(self, url: str) -> Offline:
        provider = f'name="scripted",base_url="{url}/v1",env_key="OPENAI_API_KEY"'
        settings = [
            'model="gpt-5.5"',  # later models call their tools from JavaScript
            'model_provider="scripted"',
            f'model_providers.scripted={{{provider},wire_api="responses"}}',
            "features.plugins=false",
            "analytics.enabled=false",
            "check_for_update_on_startup=false",
        ]
        flags = [word for setting in settings for word in ("-c", setting)]
        return Offline(flags, {"OPENAI_API_KEY": MADE_UP_KEY, "OPENAI_BASE_URL": f"{url}/v1"})

    def headless(self, prompt: str) -> list[str]:
        return ["exec", "--skip-git-repo-check", prompt]

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command, "yield_time_ms": 30000})

    def edit(self, path: str, old_line: str, new_line: str) -> list[Call]:
        return [_patch(f"*** Update File: {path}\n@@\n-{old_line}\n+{new_line}")]

    def create(self, path: str, line: str) -> Call:
        return _patch(f"*** Add File: {path}\n+{line}")

    def mcp(self, server: str, tool: str, arguments: Json) -> Call:
        return Call(tool, arguments, f"mcp__{server}")


def _patch(body: str) -> Call:
    return Call("apply_patch", f"*** Begin Patch\n{body}\n*** End Patch\n")


class Opencode(Program):
    name, package, version = "opencode", "opencode-ai", "1.19.5"

    def offline(self, url: str) -> Offline:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": MADE_UP_KEY},
            "models": {"model": {}},
        }
        model = "scripted/model"
        config = {"provider": {"scripted": provider}, "model": model, "small_model": model}
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENAI_BASE_URL": url,  # a run admits the host or port that this names
            "npm_config_registry": url,  # else it waits a minute for a package at its start
        }
        return Offline([], env)

    def headless(self, prompt: str) -> list[str]:
        return ["run", prompt]

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "Run a command"})

    def edit(self, path: str, old_line: str, new_line: str) -> list[Call]:
        return [Call("edit", {"filePath": path, "oldString": old_line, "newString": new_line})]

    def create(self, path: str, line: str) -> Call:
        return Call("write", {"filePath": path, "content": f"{line}\n"})

    def mcp(self, server: str, tool: str, arguments: Json) -> Call:
        return Call(f"{server}_{tool}", arguments)


PROGRAMS: dict[str, Program] = {p.name: p for p in (Claude(), Codex(), Opencode())}
