"""What agents send and save: their own forms of hook events, logins, accounts and settings."""

import json
from functools import partial

from seisin_linux.agents import renewal, settings
from seisin_linux.agents.adapter import adapter_for
from seisin_linux.agents.meter import meter_for
from seisin_linux.policy.rules.profiles import agent_profiles
from tools.fuzz import messages
from tools.fuzz.engine import Target, grouped
from tools.fuzz.files import refusing, saved
from tools.fuzz.messages import as_json, before, question

_TOKENS = {"type": "oauth", "access": "a", "refresh": "r", "expires": 1}
_LOGINS = {"shop": _TOKENS | {"server": "a.test"}, "other": {"type": "api", "key": "k"}}


def _login(folder):
    def feed(data):
        path = saved(folder / "auth.json", *as_json(_LOGINS))
        try:  # as the control socket calls it
            message = json.loads(data)
            is_saved = isinstance(message, dict) and renewal.save(message, path)
        except (ValueError, RecursionError):
            is_saved = False
        after = json.loads((folder / "auth.json").read_bytes())
        after["shop"] |= _TOKENS if is_saved else {}
        assert after == _LOGINS
        return None if is_saved else "not saved"

    return feed


def _accounts(_):
    meters = list(map(meter_for, agent_profiles()))

    def feed(data):
        usages = [meter.read(data.split(b"\n")) for meter in meters]
        assert all(type(count) is int for usage in usages for count in usage if count is not None)
        return None if any(map(any, usages)) else "nothing counted"

    return feed


def _settings(folder):
    adapters = list(map(adapter_for, ("claude", "copilot", "gemini", "qwen")))

    def parse(data):
        path = saved(folder / "settings.json", data)
        renewal.expires(path)
        text = json.dumps(settings.read(path))
        for adapter in adapters:
            wired = adapter.wired(text, path)
            assert adapter.wired(wired, path) == wired
            adapter.unwired(wired, path)

    return refusing(parse)


def _gemini(tool, **given):
    return before(tool, **given) | {"hook_event_name": "BeforeTool"}


def _pi(tool, **given):
    return {"pi": "tool_call", "cwd": "src", "tool": tool, "input": given}


_HOOKS = Target(
    partial(messages.hooks, agents=(b"claude", b"copilot", b"gemini", b"pi", b"qwen", b"any")),
    as_json(
        before("Edit", path="api/prices.js"),
        before("Edit") | {"tool_input": messages.PATCH},
        before("mail-server-send"),
        before("write_file", file_path="api/a") | {"agent_id": "1", "agent_type": "backend"},
        {"agentName": "backend", "cwd": "."},
        _gemini("replace", file_path="web/link/a"),
        _gemini("invoke_agent", agent_name="backend"),
        _gemini("send") | {"mcp_context": {"server_name": "mail"}},
        _pi("write", path="@api/a"),
        _pi("read", path="../.secrets/other"),
        _pi("mcp__mail__send", server="mail"),
        {"pi": "session_start"},
    ),
    [
        *messages.HOOKS.words,
        *b"AfterTool AfterAgent BeforeAgent PostToolUseFailure tool_result read_file".split(),
    ],
)
_WAITS = messages.CONTROL._replace(
    seeds=[
        *as_json(
            question("await_handoff", id="h-1", seconds="1.5s"),
            question("handoff", path="src/api/a", reason="Round it."),
            question("explain", action="read", target="../.env", cwd="src"),
        ),
        messages.framed(b"login", *as_json({"provider": "shop", "entry": _TOKENS})),
    ]
)
_USED = {"input_tokens": 5, "output_tokens": 2, "totalTokens": 7, "cacheRead": 1}
_STEP = {"input": 5, "output": 2, "reasoning": 0, "cache": {"read": 1}}

AGENTS = grouped(
    {
        "hooks": _HOOKS,
        "control": _WAITS,
        "login": Target(
            _login,
            as_json({"provider": "shop", "entry": _TOKENS | {"access": "b", "server": "b.test"}}),
            b"other oauth NaN".split(),
        ),
        "accounts": Target(
            _accounts,
            as_json(
                {"type": "result", "usage": _USED, "stats": {"total_tokens": 7, "cached": 1}},
                {"type": "assistant", "message": {"content": [{"type": "tool_use"}]}},
                {"type": "turn_end", "message": {"usage": _USED}},
                {"type": "turn.completed", "usage": _USED},
                {"type": "step_finish", "part": {"tokens": _STEP}},
            ),
            b"item.completed tool_use tool.execution_start".split(),
        ),
        "settings": Target(
            _settings,
            [
                b'// why\n{"hooks": {"Stop": [{"hooks": [{"command": "x"},]}]}, /* a */ "b": 1.5}',
                *as_json({"hooks": {"BeforeTool": [{"matcher": "*", "hooks": []}]}}, _LOGINS),
            ],
            b"hooks version seisin-linux // /* */".split(),
        ),
    }
)
