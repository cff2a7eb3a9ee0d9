import re
from pathlib import Path

from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.parse.roles import ROLE_KEYS
from seisin_linux.policy.rules.patterns import parse_pattern
from seisin_linux.policy.rules.profiles import find_profile

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "policy.md").read_text()


def test_every_role_key_is_documented():
    text = PAGE + (DOCS / "from-seisin.md").read_text()
    assert [key for key in ROLE_KEYS if f"`{key}`" not in text] == []


def test_the_examples_load(tmp_path):
    policy, *others, profile = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    assert all(parse_policy(text, f"{tmp_path}/seisin.toml").roles for text in others)
    assert parse_policy(policy, "/shop/seisin.toml").warnings == ()
    (tmp_path / ".seisin-profiles").mkdir()
    (tmp_path / ".seisin-profiles/gradle.toml").write_text(profile)
    assert find_profile("gradle", str(tmp_path), str(tmp_path)).devices


def test_the_table_of_patterns_is_true():
    section = PAGE.partition("## Patterns")[2].partition("## Ownership")[0]
    rows = [row.split("|")[1:4] for row in section.split("\n") if row.startswith("| `")]
    assert rows
    for row in rows:
        globs, covered, uncovered = (re.findall("`(.*?)`", cell) for cell in row)
        for glob in globs:
            patterns = parse_pattern(glob).anchored("/shop").with_side_files()
            for path in covered + uncovered:
                names = parse_pattern(path).anchored("/shop").prefix
                assert any(p.covers(names) for p in patterns) == (path in covered), (glob, path)
