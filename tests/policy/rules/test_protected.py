import re

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.policy.rules.profiles import agent_profiles, find_profile
from seisin_linux.policy.rules.protected_links import MAX_FOLDERS, links_in
from tests.conftest import CHECKOUT

EVERYTHING = '[protect]\ninstructions = true\nautomation = true\n[roles.a]\nwrites = ["**"]\n'


def rules(root, text=EVERYTHING, **options):
    return rules_for(parse_policy(text, f"{root}/seisin.toml"), "a", **options)


def test_the_docs_list_exactly_the_names_that_are_protected(tmp_path):
    rows = re.findall(r"^\| any folder.*?\|(.*)", (CHECKOUT / "docs/policy.md").read_text(), re.M)
    listed = {name for row in rows for name in re.findall("`(.*?)`", row)}
    assert listed == set(rules(tmp_path).protected_names.names)


def test_each_agent_says_what_it_loads():
    assert [n for n, p in agent_profiles().items() if not (p.loads and p.instructions)] == []


def test_the_answer_for_one_name_is_not_remembered_for_its_neighbours(tmp_path):
    judge = rules(tmp_path).judge
    for folder, name in (("a", ".envrc"), ("a/.github", "hooks")):
        answers = [judge("write", f"{tmp_path}/{folder}/{n}").allowed for n in ("x", name, "y")]
        assert answers == [True, False, True]


def test_an_agent_keeps_its_state_where_home_lies_in_the_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", f"{tmp_path}/home")
    judge = rules(tmp_path, agent="claude").judge
    assert judge("write", f"{tmp_path}/home/.claude/projects/a").allowed
    assert not judge("write", f"{tmp_path}/home/.claude/settings.json").allowed


def test_a_users_profile_adds_names_and_package_folders(tmp_path):
    (tmp_path / ".seisin-profiles").mkdir()
    (tmp_path / ".seisin-profiles/p.toml").write_text('loads = [".tool"]\npackages = ["deps"]\n')
    judge = rules(tmp_path, f'{EVERYTHING}profiles = ["p"]\n').judge
    assert not judge("write", f"{tmp_path}/a/.tool/x").allowed
    assert judge("write", f"{tmp_path}/deps/a/.tool/x").allowed


@pytest.mark.parametrize(
    "line", ['loads = "*.x"', 'loads = "../x"', 'packages = "a/b"', 'hidden = "~/*/a"']
)
def test_a_name_that_could_never_match_is_refused(tmp_path, line):
    (tmp_path / ".seisin-profiles").mkdir()
    (tmp_path / ".seisin-profiles/p.toml").write_text(f"\n{line}\n")
    with pytest.raises(Refusal) as caught:
        find_profile("p", str(tmp_path), str(tmp_path))
    assert caught.value.line == 2


def test_a_handoff_exempt_that_names_no_folder_still_loads():
    policy = parse_policy("[roles.a]\nhandoff_exempt = true\n", "/shop/seisin.toml")
    assert policy.roles["a"].handoff_exempt == ()
    assert [line for text, line in policy.warnings if "exempts nothing" in text] == [2]


def test_the_search_for_links_ends_at_its_limit(tmp_path):
    for number in range(MAX_FOLDERS - 1):
        (tmp_path / str(number)).mkdir()
    assert list(links_in([str(tmp_path)], "/repo", (), ())) == []
    (tmp_path / "more").mkdir()
    with pytest.raises(Refusal, match="10,000 folders"):
        list(links_in([str(tmp_path)], "/repo", (), ()))
