"""Lasting hooks: merged with nothing lost, and proven with the real programs."""

import codecs
import json

import pytest

from seisin_linux.agents.adapter import adapter_for
from seisin_linux.agents.codex.adapter import trust_hash

SETTINGS = ".claude/settings.json"
OWN = {
    "model": "opus é",
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "a"}]}]},
}


@pytest.fixture
def bare_shop(shop):
    """No agent is on its PATH, so nothing is started."""
    shop.env["PATH"] = str(shop.bin)
    return shop


@pytest.mark.parametrize(("mark", "end"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")])
def test_wiring_twice_and_removing_gives_the_same_bytes_back(bare_shop, mark, end):
    text = json.dumps(OWN, indent=4, ensure_ascii=False) + "\n"
    original = mark + text.replace("\n", end).encode()
    bare_shop.write({"dotfiles/settings.json": original, ".claude/": ""})
    file = bare_shop.root / SETTINGS
    file.symlink_to("../dotfiles/settings.json")
    file.chmod(0o600)

    assert "not proven" in bare_shop.cli("wire", "claude").stdout
    wired = file.read_bytes()
    groups = json.loads(wired)["hooks"]["PreToolUse"]
    assert (len(groups), groups[0]) == (2, OWN["hooks"]["PreToolUse"][0])
    assert "already wired" in bare_shop.cli("wire", "claude").stdout
    assert file.read_bytes() == wired
    assert bare_shop.cli("wire", "claude", "--check").returncode == 1

    assert bare_shop.cli("wire", "--remove").returncode == 0
    assert file.read_bytes() == original
    assert file.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{\n"a": 1,,\n}', "settings.json:2: not valid JSON"),
        ('{"//": "one", "//": "two"}', "`//` stands twice"),
        ('{"a": 1e400}', "too large"),
        ("[]", "not a JSON object"),
        ('{"hooks": {"Stop": 1}}', "`Stop` is not a list"),
        ('{"a":' * 100 + "1" + "}" * 100, "nested deeper"),
        ("[" * 100_000, "nested deeper"),
    ],
    ids=["syntax", "twice", "infinite", "array", "shape", "deep", "very deep"],
)
def test_settings_that_cannot_be_merged_are_left_alone(bare_shop, text, error):
    bare_shop.write({SETTINGS: text})
    done = bare_shop.cli("wire", "claude")
    assert (done.returncode, bare_shop.read(SETTINGS)) == (2, text)
    assert error in done.stderr


def test_a_wired_hook_is_silent_on_a_machine_without_us(shop):
    command = adapter_for("claude").lasting_command
    done = shop.call("/bin/sh", "-c", command, env={"PATH": ""}, input="{}")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def trust_in_codex(repo):
    """Record what Codex records when its user trusts the folder and our hooks."""
    file = repo.root / ".codex/hooks.json"
    lines = [f'[projects."{repo.root}"]', 'trust_level = "trusted"']
    for event, (group,) in json.loads(file.read_text())["hooks"].items():
        label = "".join(f"_{c.lower()}" if c.isupper() else c for c in event)[1:]
        lines += [f'[hooks.state."{file}:{label}:0:0"]']
        lines += [f'trusted_hash = "{trust_hash(label, group["hooks"][0])}"']
    repo.write({"../home/.codex/config.toml": "\n".join(lines)})


def test_wire_proves_that_the_hook_fires(make_agent, name):
    agent = make_agent(name, user="user")
    repo = agent.repo
    assert "not wired" in repo.cli("wire", name, "--check").stdout

    done = repo.cli("wire", name)
    if name == "codex":
        assert done.returncode == 1
        assert "did not fire" in done.stdout
        assert "/hooks" in done.stdout
        trust_in_codex(repo)
        done = repo.cli("wire", name, "--check")
    assert (done.returncode, "the hook fired" in done.stdout) == (0, True), done.stdout
    assert not (repo.root / ".seisin").exists()

    session = agent.session({"foreign": agent.create("src/api/new.js")})
    assert session.opening.count("the role frontend") == 1
    assert [event["target"] for event in agent.to_act_on()] == ["src/api/new.js"]

    repo.cli("wire", name, "--remove")
    assert repo.git("status", "--porcelain") == ""


def test_the_check_finds_a_hook_that_is_written_but_switched_off(make_agent):
    repo = make_agent("claude").repo
    repo.write({".claude/settings.local.json": '{"disableAllHooks": true}'})
    done = repo.cli("wire", "claude", "--user", "--json")

    (outcome,) = json.loads(done.stdout)
    assert (done.returncode, outcome["wired"], outcome["fires"]) == (1, True, False)
    assert outcome["file"] == str(repo.home / SETTINGS)
    assert "did not fire" in outcome["problem"]
