"""Command lines, patches and events, without starting an agent."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.agents import patches
from seisin_linux.agents.adapter import Launch, adapter_for
from seisin_linux.agents.launch import prepare, started_session, with_prompt
from seisin_linux.base.errors import Refusal
from seisin_linux.policy.rules.profiles import agent_profiles


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("claude", "claude -- TEXT"),
        ("claude -p --model opus", "claude -p --model opus -- TEXT"),
        ("claude -p mine --model opus", "claude -p mine+TEXT --model opus"),
        ("claude -p --allowedTools Bash Edit", "claude -p --allowedTools Bash Edit -- TEXT"),
        ("codex exec -m gpt", "codex exec -m gpt -- TEXT"),
        ("codex -c a=b exec --json mine", "codex -c a=b exec --json mine+TEXT"),
        ("codex resume ID", "codex resume ID -- TEXT"),
        ("opencode", "opencode --prompt TEXT"),
        ("opencode --prompt=mine", "opencode --prompt mine+TEXT"),
        ("opencode run mine", "opencode run mine -- TEXT"),
        ("opencode2 --prompt=mine src", "opencode2 src --prompt mine+TEXT"),
        ("opencode2 --standalone run mine", "opencode2 --standalone run mine -- TEXT"),
        ("copilot", "copilot --interactive=TEXT"),
        ("copilot --model m -p mine", "copilot --prompt=mine+TEXT --model m"),
        ("gemini -m pro", "gemini --prompt-interactive=TEXT -m pro"),
        ("gemini --yolo mine", "gemini --yolo mine+TEXT"),
        ("qwen -p mine", "qwen --prompt=mine+TEXT"),
        ("pi", "pi -- TEXT"),
        ("pi -p @notes.md mine", "pi -p @notes.md mine+TEXT"),
    ],
)
def test_a_prompt_is_added_to_the_users_own(line, expected):
    argv = with_prompt(line.split()[0], line.split(), "TEXT")
    assert " ".join(argv).replace("\n\n", "+") == expected


CHORES = ["claude --version", "codex login", "opencode models", "codex -h", "copilot login"]
CHORES += ["gemini mcp list", "qwen -v", "pi install a", "opencode2 auth list"]


@pytest.mark.parametrize("line", CHORES)
def test_a_chore_is_left_as_it_is(line, tmp_path):
    assert prepare(line.split()[0], line.split(), {}, str(tmp_path)) == (line.split(), {})
    assert not started_session(str(tmp_path))


def test_flags_go_after_the_package_that_npx_starts(tmp_path):
    argv, _ = prepare("codex", ["npx", "-y", "@openai/codex@latest", "exec"], {}, str(tmp_path))
    assert argv[:4] == ["npx", "-y", "@openai/codex@latest", "-c"]
    assert argv[-4:] == ["--no-daemon", "--sandbox", "danger-full-access", "exec"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("codex --remote=unix://", "outside the run"),
        ("codex -s read-only", "read-only sandbox"),
        ("codex -c hooks.Stop=[", "cannot read"),
        ("codex -c hooks=1", "-c hooks"),
        ("opencode attach URL", "outside the run"),
        ("opencode run --attach URL", "outside the run"),
        ("opencode2 run --server=URL", "outside the run"),
        ("pi --agent-dir a", "cannot follow"),
        ("copilot --connect", "outside the run"),
        ("gemini --sandbox", "own sandbox"),
        ("qwen --worktree=a", "which is protected"),
        ("claude --settings {", "not valid JSON"),
        ("claude --settings missing.json", "cannot read it"),
        ('claude --settings {"hooks":[]}', "`hooks` is not an object"),
    ],
)
def test_a_launch_that_cannot_work_is_refused(line, cause, tmp_path):
    agent, *words = line.split()
    with pytest.raises(Refusal, match=cause):
        adapter_for(agent).prepare(Launch(words, {}, str(tmp_path), "seisin-linux"))


def test_a_flag_after_the_double_dash_is_the_prompt(tmp_path):
    argv, _ = prepare("codex", ["codex", "exec", "--", "--remote"], {}, str(tmp_path))
    assert argv[-3:] == ["exec", "--", "--remote"]


def test_an_odd_folder_name_survives_codexs_toml(tmp_path):
    folder = tmp_path / 'a "b" \\ é 😀'
    folder.mkdir()
    argv, _ = prepare("codex", ["codex"], {}, str(folder))
    server = tomllib.loads(next(word for word in argv if word.startswith("mcp_servers")))
    assert server["mcp_servers"]["seisin"]["command"] == f"{folder}/bin/seisin-linux"


def test_opencode_keeps_the_users_configuration(tmp_path):
    own = '{"plugin": ["mine",], /* a note */ "url": "http://a/,]" // and one more\n}'
    _, env = prepare("opencode", ["opencode"], {"OPENCODE_CONFIG_CONTENT": own}, str(tmp_path))
    config = json.loads(env["OPENCODE_CONFIG_CONTENT"])
    assert config["plugin"] == ["mine", f"file://{tmp_path}/opencode-plugin.js"]
    assert config["url"] == "http://a/,]"


def test_each_file_of_a_patch_is_found_and_its_content_is_not():
    patch = """*** Begin Patch\r
*** Update File: a b\r
*** Move to: c
@@
 *** Add File: context
+*** Delete File: added
*** Delete File: d
  *** Add File: e
*** End Patch"""
    assert [access.path for access in patches.in_patch(patch)] == ["a b", "c", "d", "e"]


@pytest.mark.parametrize(
    ("opening", "paths"),
    [
        ("apply_patch <<'END'", ["a"]),
        ("cd 'x y' && apply_patch <<END", ["x y/a"]),
        ("cat > notes.txt <<'END'", []),
        ("cd $DIR && apply_patch <<'END'", []),
    ],
)
def test_only_a_command_that_is_a_patch_is_read_as_one(opening, paths):
    command = f"{opening}\n*** Begin Patch\n*** Delete File: a\n*** End Patch\nEND\n"
    assert [access.path for access in patches.in_heredoc(command)] == paths


@pytest.mark.parametrize(
    ("tool", "given", "paths", "servers"),
    [
        ("Edit", "*** Begin Patch\n*** Delete File: a\n*** End Patch", ["a"], [None]),
        ("docs-find-page", {}, [], ["docs-find", "docs"]),
        ("github-mcp-server-get_me", {}, [], ["github-mcp-server"]),
    ],
)
def test_copilots_patches_and_servers_are_found(tool, given, paths, servers):
    payload = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": given}
    event = adapter_for("copilot").parse(payload)
    assert [access.path for access in event.accesses] == paths
    assert [event.server, *event.or_servers] == servers


@pytest.mark.parametrize(("trust", "expected"), [("TRUST_FOLDER", "true"), ("DO_NOT_TRUST", None)])
def test_gemini_trusts_the_folder_unless_the_user_does_not(trust, expected, tmp_path, monkeypatch):
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/trustedFolders.json").write_text(json.dumps({str(tmp_path): trust}))
    monkeypatch.chdir(tmp_path)
    launch = Launch([], {"HOME": str(tmp_path)}, str(tmp_path / "launch"), None)
    assert adapter_for("gemini").prepare(launch).env.get("GEMINI_CLI_TRUST_WORKSPACE") == expected


WORDS = st.sampled_from(
    [
        "PreToolUse",
        "Stop",
        "tool.execute.before",
        "execute.before",
        "Write",
        "Bash",
        "apply_patch",
        "edit",
        "mcp__",
        "mcp__a__b",
    ]
) | st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["file_path", "filePath", "command", "patchText"]), inner)
    ),
    max_leaves=4,
)
FIELDS = ["hook_event_name", "tool_name", "tool_input", "cwd", "hook", "tool", "args", "servers"]
FIELDS += ["opencode2", "pi", "input", "agent_id", "agent_type", "agentName", "mcp_context"]


@given(st.fixed_dictionaries(dict.fromkeys(FIELDS, VALUES)))
def test_any_json_parses_to_texts_or_to_nothing(payload):
    for adapter in map(adapter_for, agent_profiles()):
        if event := adapter.parse(payload):
            texts = [event.cwd, event.server or "", *(access.path for access in event.accesses)]
            assert all(isinstance(text, str) for text in texts)
