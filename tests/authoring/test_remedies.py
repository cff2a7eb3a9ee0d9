"""Each remedy is followed to the letter, and must then lift the denial."""

import re

import pytest

from seisin_linux.authoring.remedies import closing_lines, for_path, likeliest_cause
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from tests.journal.support import denial
from tests.support import SHOP

WEB = '[roles.web]\nwrites = ["src/web/**"]\n'
CREDENTIALS = '[runtime]\nisolate = "credentials"\n'


@pytest.fixture
def repo(make_repo):
    return make_repo(WEB, user="user")


def test_a_denial_outside_names_the_profile_that_allows_it(repo):
    script = "mkdir -p ~/.npm/cache && echo > ~/.npm/cache/a"
    denied = repo.sh("web", script)
    assert 'fix: a profile allows it: add "node" to `profiles` of web\n' in denied.stderr
    assert '"node"' in repo.cli("explain", "web", "write", repo.home / ".npm/a").stdout
    repo.write({"seisin.toml": f'{WEB}profiles = ["node"]\n'})
    assert repo.sh("web", script).returncode == 0


@pytest.mark.parametrize(
    ("settings", "folder"),
    [("", ".tool/logs"), ("", ".local/share/tool"), ("", "out"), (CREDENTIALS, ".config/tool")],
)
def test_the_printed_lines_of_a_new_profile_allow_it(repo, settings, folder):
    repo.write({"seisin.toml": settings + WEB, f"{repo.home}/{folder}/": ""})
    script = f"echo > ~/{folder}/a; true"
    line, file, name = re.search(
        r'put `(.*)` in (\S+), and add "(.*?)"', repo.sh("web", script).stderr
    ).groups()
    repo.write({file: line, "seisin.toml": f'{settings}{WEB}profiles = ["{name}"]\n'})
    assert "0 denials" in repo.sh("web", script).stderr
    assert (repo.home / folder / "a").exists()


def test_an_agent_without_a_profile_is_pointed_to_a_home_of_its_own(repo):
    script = "mkdir -p ~/.newagent/sessions"
    assert '`isolate = "home"`' in repo.sh("web", script).stderr
    repo.write({"seisin.toml": f'[runtime]\nisolate = "home"\n{WEB}'})
    assert repo.sh("web", script).returncode == 0


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("~/.bashrc", "let no profile open it"),
        ("~/.ssh/config", "let no profile open it"),
        ("~/.local/bin/tool", "let no profile open it"),
        ("~/.config/systemd/user/a.service", "let no profile open it"),
        ("~/.a*b/c", "no narrow profile"),
        ("~/.claude/projects/a", "`--agent claude`"),
        ("/proc/7/uid_map", "`--no-sandbox`"),
        ("/sys/kernel/a", "no profile would help"),
    ],
)
def test_no_profile_is_proposed_where_it_would_be_wrong(shop, monkeypatch, path, words):
    monkeypatch.setenv("HOME", str(shop.home))
    rules = rules_for(load_policy(str(shop.root / "seisin.toml")), "frontend")
    advice = for_path(rules, "write", path.replace("~", str(shop.home)))
    assert words in advice and "writes =" not in advice


def test_a_run_that_fails_after_denials_ends_with_the_likeliest_cause(make_repo, who):
    repo = make_repo(SHOP, user=who)
    script = "touch README.md; sh -c 'echo > src/api/prices.js; echo > crash.log'; exit %d"
    *_, cause, fix, _ = repo.sh("frontend", script % 3).stderr.splitlines()
    assert "exit 3; the likeliest cause: denied write src/api/prices.js: it belongs to" in cause
    assert "hand it to backend" in fix
    assert "cause" not in repo.sh("frontend", script % 0).stderr
    assert "cause" not in repo.sh("frontend", "exit 3").stderr
    assert "seisin" not in repo.sh("frontend", script % 3, "--quiet").stderr


def test_a_harmless_denial_is_shown_if_the_command_then_fails(repo):
    failed = repo.sh("web", "mkdir src/api/__pycache__ 2>/dev/null").stderr
    assert "may be the cause: denied write src/api/__pycache__" in failed.splitlines()[-2]
    assert "__pycache__" not in repo.sh("web", "mkdir src/api/__pycache__ 2>&1; true").stderr


def test_the_cause_is_not_a_harmless_denial_or_an_old_one_when_there_is_another():
    old, recent = denial("old", at=1000), denial("recent", at=60_000)
    harmless = denial("a.pyc", at=60_001, reason="harmless")
    assert likeliest_cause([old, recent, harmless]) is recent


def test_a_name_stays_text_and_an_interrupted_command_has_no_cause(shop):
    rules = rules_for(load_policy(str(shop.root / "seisin.toml")), "frontend")
    events = [denial(f"{shop.home}/\x1b[2J\nforged/a", reason="outside", comm="\x1b")]
    assert not re.search("\x1b|\nforged", "".join(closing_lines(rules, events, 1)))
    assert "cause" not in "".join(closing_lines(rules, events, 130))
