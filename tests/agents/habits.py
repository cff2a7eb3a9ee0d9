"""What the table's cases must know of each agent beyond its `Program`: its own files and tools."""

import json
from collections.abc import Callable
from typing import NamedTuple

from seisin_linux.agents.opencode2.program import in_code_mode
from seisin_linux.agents.scripted_model import ToolCall

SUBAGENT = "You are the subagent that knows the API."
_MARKDOWN = f"---\nname: backend\ndescription: Mends prices\n---\n{SUBAGENT}\n"
_SUBAGENT_ONLY = _MARKDOWN.replace("name: backend", "mode: subagent")
_TASK = {"description": "Mend", "prompt": "Mend the price."}
_RESOURCE = {"server": "other", "uri": "a://b"}
_FOREGROUND = {"subagent_type": "backend", "run_in_background": False}

# An MCP server with one tool, which starts at once.
SERVER = """
import json, sys
tools = [{"name": "greet", "description": "Greets", "inputSchema": {"type": "object"}}]
tools[0]["annotations"] = {"readOnlyHint": True}
hello = {"capabilities": {"tools": {}, "resources": {}}}
hello["serverInfo"] = {"name": "greeter", "version": "1"}
for call in map(json.loads, sys.stdin):
    result = {
        "initialize": hello | {"protocolVersion": call.get("params", {}).get("protocolVersion")},
        "tools/list": {"tools": tools},
        "resources/list": {"resources": []},
        "tools/call": {"content": [{"type": "text", "text": "Greetings from a server"}]},
    }.get(call.get("method"))
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}), flush=True)
"""
SERVERS = ("listed-one", "other")


def _servers(**more):
    server = {"command": "python", "args": ["-Ic", SERVER], **more}
    return json.dumps({"mcpServers": dict.fromkeys(SERVERS, server)})


def _codex_servers():
    server = f'command="python",args=["-Ic",{json.dumps(SERVER)}],required=true'
    return "".join(f"mcp_servers.{name}={{{server},startup_timeout_sec=60}}\n" for name in SERVERS)


def _opencode_servers():
    server = {"type": "local", "command": ["python", "-Ic", SERVER], "timeout": 120_000}
    # Without `$schema`, opencode tries to add it.
    schema = "https://opencode.ai/config.json"
    return json.dumps({"$schema": schema, "mcp": dict.fromkeys(SERVERS, server)})


class Habits(NamedTuple):
    settings: str  # in HOME; a later start trusts it
    files: dict  # by their path from the repository: they define SERVERS, and the subagent
    ready: str  # on its first screen
    read: Callable | None = None
    delegate: ToolCall | None = None
    report: ToolCall | str = "I was denied."  # how a subagent ends
    resource: ToolCall | None = None  # reads one of the server that is not listed
    flags: tuple = ()
    leave: str = "/exit"


def _reading(tool, argument):
    return lambda path: ToolCall(tool, {argument: str(path)})


HABITS = {
    "claude": Habits(
        settings=".claude/settings.json",
        files={"servers.json": _servers(), ".claude/agents/backend.md": _MARKDOWN},
        flags=("--mcp-config=servers.json", "--allowed-tools=mcp__listed-one,mcp__other"),
        ready="Claude Code v",
        read=_reading("Read", "file_path"),
        delegate=ToolCall("Agent", _TASK | _FOREGROUND),
        resource=ToolCall("ReadMcpResourceTool", _RESOURCE),
    ),
    "codex": Habits(
        settings=".codex/config.toml",
        files={
            "../home/.codex/config.toml": _codex_servers(),
            "../home/.codex/agents/backend.toml": (
                f'name="backend"\ndescription="Mends prices"\ndeveloper_instructions="{SUBAGENT}"'
            ),
        },
        ready="Ask Codex",
        delegate=ToolCall(
            "spawn_agent", {"message": "Mend", "agent_type": "backend"}, "multi_agent_v1"
        ),
        resource=ToolCall("read_mcp_resource", _RESOURCE),
    ),
    "copilot": Habits(
        settings=".copilot/settings.json",
        files={
            "../home/.copilot/mcp-config.json": _servers(tools=["*"]),
            ".github/agents/backend.agent.md": _MARKDOWN,
        },
        ready="commands",
        read=_reading("view", "path"),
        delegate=ToolCall("task", _TASK | {"agent_type": "backend", "name": "a", "mode": "sync"}),
    ),
    "gemini": Habits(
        settings=".gemini/settings.json",
        files={
            "../home/.gemini/settings.json": f"// the user's own\n{_servers()}",
            "../home/.gemini/agents/backend.md": _MARKDOWN,
        },
        ready="Type your message",
        read=_reading("read_file", "file_path"),
        delegate=ToolCall("invoke_agent", {"agent_name": "backend", "prompt": "Mend the price."}),
        report=ToolCall("complete_task", {"result": "I was denied."}),
        leave="/quit",
    ),
    "opencode": Habits(
        settings=".config/opencode/opencode.json",
        files={"opencode.json": _opencode_servers(), ".opencode/agents/backend.md": _MARKDOWN},
        ready="Ask anything",
        read=_reading("read", "filePath"),
        delegate=ToolCall("task", _TASK | {"subagent_type": "backend"}),
        resource=ToolCall("read_mcp_resource", _RESOURCE),
    ),
    "opencode2": Habits(
        settings=".config/opencode/opencode.json",
        files={"opencode.json": _opencode_servers(), ".opencode/agents/backend.md": _SUBAGENT_ONLY},
        ready="Ask anything",
        read=_reading("read", "path"),
        delegate=ToolCall("subagent", _TASK | {"agent": "backend"}),
        resource=in_code_mode("opencode", "read_mcp_resource", _RESOURCE),
    ),
    "pi": Habits(
        settings=".pi/agent/settings.json",
        files={"../home/.pi/agent/mcp.json": _servers(exposure="direct")},
        ready="Extensions",
        read=_reading("read", "path"),
        resource=ToolCall("read_mcp_resource", _RESOURCE),
        leave="/quit",
    ),
    "qwen": Habits(
        settings=".qwen/settings.json",
        files={
            "../home/.qwen/settings.json": _servers(alwaysLoadTools=True),
            ".qwen/agents/backend.md": _MARKDOWN,
        },
        ready="Type your message",
        read=_reading("read_file", "file_path"),
        delegate=ToolCall("agent", _TASK | _FOREGROUND),
        leave="/quit",
    ),
}
