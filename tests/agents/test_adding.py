"""A new agent is one folder and one profile: a made-up one is added to a copy of the program."""

import json
import shutil
import sys

import pytest

from tests.conftest import CHECKOUT
from tests.support import SHOP, SHOP_FILES

PROFILE = """
description = "Wren"
commands = ["wren"]
loads = [".wren"]
instructions = ["WREN.md"]
env = ["WREN_*"]
host_vars = ["WREN_URL"]
"""
ADAPTER = """
import json, os
from ..adapter import Access, text_at
from ..command_hooks import CommandHooks

class Wren(CommandHooks):
    name, package = "wren", "wren-cli"
    def accesses(self, tool, arguments):
        return (Access("write", text_at(arguments, "path")),) if tool == "put" else ()
    def starts_session(self, words):
        return True
    def prepare(self, launch):
        hooks = self.hooks(self.launch_command(launch.program)) if launch.program else {}
        return launch._replace(env=launch.env | {"WREN_HOOKS": json.dumps(hooks)})
    def with_prompt(self, words, text):
        return [*words, text]
    def wiring_file(self, root):
        return f"{root or os.environ['HOME']}/.wren/hooks.json"

ADAPTER = Wren()
"""
PROGRAM = """
from ..program import Offline, Program
from ..scripted_model import ToolCall

def talk(reply, key):
    yield {"done": reply} if isinstance(reply, str) else {"tool": reply.tool, **reply.arguments}

class Wren(Program):
    name, version, apis = "wren", "1.0.0", {"/talk": talk}
    def offline(self, url):
        return Offline([], {"WREN_URL": url})
    def headless(self, prompt):
        return [prompt]
    def shell(self, command):
        return ToolCall("sh", {"command": command})
    def edit(self, path, old_line, new_line):
        return [self.create(path, new_line)]
    def create(self, path, line):
        return ToolCall("put", {"path": path, "line": line})
    def mcp(self, server, tool, arguments):
        return ToolCall(f"mcp__{server}__{tool}", arguments)

PROGRAM = Wren()
"""
METER = """
from ..meter import Meter, Usage
METER = Meter(flags=("--json",), added_by=lambda line: Usage(1, line["tokens"]))
"""
# The agent itself. It speaks an API of its own, and Claude Code's hook protocol.
WREN = """
import http.client, json, os, subprocess
hooks = json.loads(os.environ.get("WREN_HOOKS", "{}"))
if not hooks and os.path.exists(".wren/hooks.json"):
    hooks = json.load(open(".wren/hooks.json"))["hooks"]
def fire(name, **event):
    text = json.dumps({"hook_event_name": name, "cwd": os.getcwd(), **event})
    commands = [group["hooks"][0]["command"] for group in hooks.get(name, ())]
    runs = (subprocess.run(c, shell=True, input=text, text=True, stdout=-1) for c in commands)
    return "".join(done.stdout for done in runs)
said = [fire("SessionStart")]
while True:
    model = http.client.HTTPConnection(os.environ["WREN_URL"].removeprefix("http://"))
    model.request("POST", "/talk", json.dumps({"tools": ["put", "sh"], "said": said}))
    call = json.loads(model.getresponse().read().removeprefix(b"data: "))
    if "done" in call:
        break
    print(json.dumps({"tokens": 7}), flush=True)
    said.append(fire("PreToolUse", tool_name=call["tool"], tool_input=call))
    if not said[-1]:
        subprocess.run(call.get("command") or f"echo '{call['line']}' > {call['path']}", shell=True)
"""


@pytest.fixture
def repo(make_repo):
    added = {
        "profiles/agents/wren.toml": PROFILE,
        "seisin_linux/agents/wren/__init__.py": "",
        "seisin_linux/agents/wren/adapter.py": ADAPTER,
        "seisin_linux/agents/wren/program.py": PROGRAM,
        "seisin_linux/agents/wren/meter.py": METER,
    }
    repo = make_repo(f"[protect]\ninstructions = true\n{SHOP}", SHOP_FILES)
    copy, venv = repo.base / "copy", repo.base / "venv"
    for name in ("seisin_linux", "profiles", "bpf"):
        shutil.copytree(CHECKOUT / name, copy / name)
    repo.write({f"../copy/{name}": text for name, text in added.items()})
    # An interpreter that finds the copy first, and this one's packages after it.
    assert repo.call(sys.executable, "-m", "venv", "--without-pip", venv).returncode == 0
    (site,) = venv.glob("lib/*/site-packages")
    packages = [entry for entry in sys.path if entry.endswith("-packages")]
    (site / "copy.pth").write_text("\n".join([str(copy), *packages]))
    start = "from seisin_linux.cli.main import main\nraise SystemExit(main())"
    for name, source in (("seisin-linux", start), ("wren", WREN)):
        (venv / "bin" / name).write_text(f"#!{venv}/bin/python\n{source}")
        (venv / "bin" / name).chmod(0o755)
    repo.command = str(venv / "bin/seisin-linux")
    repo.env |= {"PATH": f"{venv}/bin:{repo.env['PATH']}", "COLUMNS": "200"}
    return repo


def test_help_names_it_and_what_it_loads_is_protected_from_every_agent(repo):
    for command in ("run", "check", "wire", "hook", "trial"):
        assert "wren" in repo.cli(command, "--help").stdout, command
    for path, reason in ((".wren/a", "protected"), ("WREN.md", "protected"), ("a", "territory")):
        done = repo.cli("explain", "frontend", "write", f"src/web/{path}", "--json")
        assert json.loads(done.stdout)["reason"] == reason


def test_it_is_wired_and_its_hooks_are_proven(repo):
    done = repo.cli("wire", "wren")
    assert "the hook fired in a real start" in done.stdout, done.stdout + done.stderr


def test_it_takes_part_in_a_trial(repo):
    flags = ["--agent", "wren", "--scripted", "compensate", "-n", "1", "--condition", "both"]
    done = repo.cli("trial", "shop", *flags, "--out", repo.base / "trials")
    assert done.returncode == 0, done.stderr
    result = json.loads((repo.base / "trials/both-0001/result.json").read_text())
    assert result["outcome"] == "compensated"
    assert result["tokens"] == 7 * result["tool_calls"] > 0
