"""Lasting hooks: merged with nothing lost, and proven with the real programs."""

import codecs
import json

import pytest

from seisin_linux.agents.adapter import adapter_for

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


def test_wire_says_that_codex_must_first_trust_the_hooks(make_agent):
    repo = make_agent("codex", user="user").repo
    assert "not wired" in repo.cli("wire", "codex", "--check").stdout

    done = repo.cli("wire", "codex")
    assert done.returncode == 1
    assert "did not fire" in done.stdout
    assert "/hooks" in done.stdout


def test_the_check_finds_a_hook_that_is_written_but_switched_off(make_agent):
    repo = make_agent("claude").repo
    repo.write({".claude/settings.local.json": '{"disableAllHooks": true}'})
    done = repo.cli("wire", "claude", "--user", "--json")

    (outcome,) = json.loads(done.stdout)
    assert (done.returncode, outcome["wired"], outcome["fires"]) == (1, True, False)
    assert outcome["file"] == str(repo.home / SETTINGS)
    assert "did not fire" in outcome["problem"]
