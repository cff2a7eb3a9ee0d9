import itertools
import random
import subprocess

import pytest

from seisin_linux.authoring.propose.draft import render
from seisin_linux.authoring.propose.project import propose
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import rules_for


class Proposal:
    def __init__(self, root, files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
        self.root = root
        self.draft = propose(f"{root}/seisin.toml")
        self.roles = {role.name: role for role in self.draft.roles}
        self.writes = {name: list(role.writes) for name, role in self.roles.items()}
        self.rules = rules_for(parse_policy(render(self.draft), f"{root}/seisin.toml"), None)

    def owners(self, path):
        return " ".join(sorted(self.rules.owners(f"{self.root}/{path}")))


def empty(names):
    return dict.fromkeys(names.split(), "")


def test_code_folders_become_roles_and_grouping_folders_are_split(tmp_path):
    files = (
        "src/web/a.ts src/api/a.py tests/t.py docs/a.md assets/a.png node_modules/x/a.js main.go"
    )
    assert Proposal(tmp_path, empty(files)).writes == {
        "api": ["src/api/**"],
        "web": ["src/web/**"],
        "tests": ["tests/**"],
        "docs": ["docs/**"],
        "toplevel": ["*.go"],
    }


def test_a_project_with_no_code_folder_gets_one_role(tmp_path):
    assert Proposal(tmp_path, {}).writes == {"dev": ["**"]}


def test_awkward_folder_names_give_a_policy_that_loads(tmp_path):
    names = ["v1.2", "V1-2", 'a "b"', "\u65e5\u672c", "star*", "new\nline"]
    found = Proposal(tmp_path, {f"{name}/a.py": "" for name in names})
    assert len({found.owners(f"{name}/a.py") for name in names[:4]} - {""}) == 4
    assert found.owners("starry/a.py") == ""


def test_profiles_follow_the_marker_files_near_a_territory(tmp_path):
    files = "pyproject.toml web/package.json web/a.js engine/Cargo.toml engine/a.rs .secrets/k"
    found = Proposal(tmp_path, empty(files))
    assert found.roles["web"].profiles == ("node", "python")
    assert found.roles["engine"].profiles == ("python", "rust")
    assert found.draft.key_dirs == (".secrets",)


def test_subagents_come_before_codeowners_and_get_the_folders_that_fit(tmp_path):
    agents = {
        "a": "\ufeff---\r\nname: frontend-dev\r\n---\r\nBuild pages.",
        "b": "---\nname: 'billing'\ndescription: >\n  Owns src/api/, never src/web/.\n---\n",
        "c": "---\nname: api-reviewer\ntools: Read, Grep\n---\n",
        "poet": "Write verse about src/web.",
    }
    files = {f".claude/agents/{name}.md": text for name, text in agents.items()}
    found = Proposal(tmp_path, files | empty("src/web/a.js src/api/a.js") | {"CODEOWNERS": "* @x"})
    assert found.writes == {
        "frontend-dev": ["src/web/**"],
        "billing": ["src/api/**"],
        "api-reviewer": [],
        "poet": [],
    }
    assert found.draft.notes == ("poet has no territory yet: fill in its `writes`",)


@pytest.mark.parametrize("place", [".github/", "", "docs/", ".gitlab/"])
def test_codeowners_is_found_in_each_usual_place(tmp_path, place):
    found = Proposal(tmp_path, {f"{place}CODEOWNERS": "/src/ @acme/core"})
    assert found.writes == {"core": ["src/**"]}


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("/*", "a .b", "b/c"),
        ("*.js", "a.js x/y/a.js", "a.json"),
        ("apps/", "apps/a x/apps/a/b", "myapps/a"),
        ("/docs/", "docs/a/b", "x/docs/a"),
        ("docs/*", "docs/a.md", "docs/a/b.md x/docs/a.md"),
        ("**/logs", "logs/a x/logs/a", "x/logs2"),
        ("/apps/*/", "apps/a/b", "apps/README.md"),
        ("/lib-*", "lib-a/b/c", "x/lib-a/b"),
        ("/package.json", "package.json", "x/package.json"),
        ("\\#notes", "#notes", "notes"),
    ],
)
def test_gitignore_style_patterns_keep_their_meaning(tmp_path, pattern, covered, not_covered):
    found = Proposal(tmp_path, {"CODEOWNERS": f"{pattern} @a"})
    assert {found.owners(path) for path in covered.split()} == {"a"}
    assert {found.owners(path) for path in not_covered.split()} == {""}


def test_the_last_match_wins_through_never_writes(tmp_path):
    text = "* @all\n/src/ @a @b # both\n/src/gen/\n/my\\ docs/ pat@example.com\n"
    found = Proposal(tmp_path, {"CODEOWNERS": text})
    assert found.roles["all"][2:4] == (("**",), ("src/**", "src/gen/**", "my docs/**"))
    paths = ("x", "src/x", "src/gen/x", "my docs/x")
    assert [found.owners(path) for path in paths] == ["all", "a b", "", "pat"]


def test_an_owner_can_regain_part_of_what_it_gave_up(tmp_path):
    files = empty("README.md lib/a src/a src/core/a")
    found = Proposal(tmp_path, files | {"CODEOWNERS": "* @a\n/src/ @b\n/src/core/ @a"})
    paths = ("README.md", "lib/new", "src/new", "src/core/new")
    assert [found.owners(path) for path in paths] == ["a", "a", "b", "a"]
    assert "regains" in found.draft.notes[0]


def test_rules_that_could_only_meet_in_theory_stay_whole(tmp_path):
    files = empty("docs/a src/a tests/a") | {"CODEOWNERS": "docs/ @a\nsrc/ @b\ntests/ @a"}
    found = Proposal(tmp_path, files)
    assert [found.owners(f"{name}/new") for name in ("docs", "src", "tests")] == ["a", "b", "a"]
    assert found.draft.notes == ()


def test_gitlab_sections_add_up_and_have_default_owners(tmp_path):
    text = "[Code] @dev\n/src/\n!/src/vendor/\n^[Docs][2] @writer\n*.md\n"
    found = Proposal(tmp_path, {"CODEOWNERS": text})
    paths = ("src/a.c", "src/a.md", "src/vendor/a.c")
    assert [found.owners(path) for path in paths] == ["dev", "dev writer", ""]


def test_owners_are_one_role_whatever_their_case_and_never_share_a_name(tmp_path):
    text = "/a/ @Acme/Web\n/b/ @acme/web\n/c/ @other/web\n/d/ @j.doe"
    found = Proposal(tmp_path, {"CODEOWNERS": text})
    assert found.writes == {"web": ["a/**", "b/**"], "other-web": ["c/**"], "j-doe": ["d/**"]}


def test_a_line_that_forges_skip_is_skipped_aloud(tmp_path):
    found = Proposal(tmp_path, {"CODEOWNERS": "/a/ @a\n/my docs/ @b\n"})
    assert list(found.writes) == ["a"]
    assert "line 2 was skipped: `docs/`" in found.draft.notes[0]


def test_drawn_codeowners_agree_with_git_today_and_never_give_more_later(tmp_path):
    """Git decides what each pattern matches, and the last match names the owner."""
    folders = [p for n in range(3) for p in itertools.product(["src", "lib"], repeat=n)]
    files = ["/".join((*folder, name)) for folder in folders for name in ("a.js", "b.md")]
    patterns = "* *.js a.js src/ /src/ lib /src/lib/ src/*.md **/lib/a.js /lib/** /*/src/ /b.md"
    root = Proposal(tmp_path, dict.fromkeys(files, "")).root
    subprocess.run(["git", "init", "-q", root], check=True)
    matches = {
        pattern: subprocess.check_output(
            ["git", "ls-files", "-oi", "-x", pattern], cwd=root, text=True
        ).split()
        for pattern in patterns.split()
    }
    unborn = random.Random(1).sample(files, 5)
    for path in unborn:
        files.remove(path)
        (root / path).unlink()
    draw = random.Random(7)
    for _ in range(150):
        lines = [(draw.choice(patterns.split()), draw.choice("ab")) for _ in range(5)]
        text = "".join(f"{pattern} @{owner}\n" for pattern, owner in lines)
        found = Proposal(root, {"CODEOWNERS": text})
        expected = {path: owner for pattern, owner in lines for path in matches[pattern]}
        assert all(found.owners(f) == expected.get(f, "") for f in files), text
        assert all(found.owners(f) in ("", expected.get(f)) for f in unborn), text
