import pytest

from seisin_linux.authoring.propose import RoleSource
from tests.authoring.propose.support import Proposed, empty


def test_subagents_come_before_codeowners_and_get_the_folders_that_fit(tmp_path):
    agents = {
        "a": "\ufeff---\r\nname: frontend-dev\r\n---\r\nBuild pages.",
        "b": "---\nname: 'billing'\ndescription: >\n  Owns src/api/, never src/web/.\n---\n",
        "c": "---\nname: api-reviewer\ntools: Read, Grep\n---\n",
        "poet": "Write verse about src/web.",
    }
    files = {f".claude/agents/{name}.md": text for name, text in agents.items()}
    found = Proposed(tmp_path, files | empty("src/web/a.js src/api/a.js") | {"CODEOWNERS": "* @x"})
    assert found.writes == {
        "frontend-dev": ["src/web/**"],
        "billing": ["src/api/**"],
        "api-reviewer": [],
        "poet": [],
    }
    assert found.proposal.notes == ("poet has no territory yet: fill in its `writes`",)


def subagent(tmp_path, name, description, tools="", body=""):
    text = f"---\nname: {name}\ndescription: {description}\ntools: {tools}\n---\n{body}"
    files = empty("app/a.js api/a.js frontend/a.js prototype/a.html")
    return Proposed(tmp_path, files | {".claude/agents/a.md": text}, RoleSource.AGENTS)


@pytest.mark.parametrize(
    ("description", "body"),
    [
        ("Checks the code in api/ and never edits.", ""),
        ("Checks api/.", "You do not modify any files, and report what you find."),
        ("A read-only checker of api/", ""),
    ],
)
def test_one_that_never_edits_gets_no_territory_though_it_has_bash(tmp_path, description, body):
    found = subagent(tmp_path, "api", description, "Read, Bash", body)
    assert found.writes["api"] == [] and "never edits" in found.roles["api"].comment
    assert not found.policy.roles["api"].commit


def test_one_that_never_edits_some_files_keeps_its_own(tmp_path):
    found = subagent(tmp_path, "api", "Builds endpoints.", body="Never edit generated files.")
    assert found.writes["api"] == ["api/**"]


@pytest.mark.parametrize(
    ("name", "description", "tools", "writes", "guess"),
    [
        ("designer", "Rebuilds the mock-ups in prototype/", "", [], "prototype/**"),
        ("frontend", "Rebuilds the mock-ups in prototype/", "", ["frontend/**"], "prototype/**"),
        ("api-reviewer", "Finds bugs.", "", [], "api/**"),
        ("api", "Runs things.", "Read, Bash", [], "api/**"),
    ],
)
def test_a_doubtful_guess_is_a_comment(tmp_path, name, description, tools, writes, guess):
    found = subagent(tmp_path, name, description, tools)
    assert [pattern.text for pattern in found.policy.roles[name].writes] == writes
    assert f'  # "{guess}",' in found.text
