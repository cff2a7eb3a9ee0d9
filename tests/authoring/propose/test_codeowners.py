import itertools
import random

import pytest

from seisin_linux.authoring.propose.ownership import Ownership
from seisin_linux.authoring.propose.repository.survey import Survey
from seisin_linux.authoring.propose.sources.last_match import from_codeowners
from tests.authoring.propose.support import Proposed, empty, git, write


@pytest.mark.parametrize("place", [".github/", "", "docs/", ".gitlab/"])
def test_codeowners_is_found_in_each_usual_place(tmp_path, place):
    found = Proposed(tmp_path, {f"{place}CODEOWNERS": "/src/ @acme/core"})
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
    found = Proposed(tmp_path, {"CODEOWNERS": f"{pattern} @a"})
    assert {found.owners(path) for path in covered.split()} == {"a"}
    assert {found.owners(path) for path in not_covered.split()} == {""}


def test_the_last_match_wins_through_exceptions(tmp_path):
    text = "* @all\n/src/ @a @b # both\n/src/gen/\n/my\\ docs/ pat@example.com\n"
    found = Proposed(tmp_path, {"CODEOWNERS": text})
    assert found.writes["all"] == ["**"]
    assert found.roles["all"].exceptions == ("src/**", "src/gen/**", "my docs/**")
    paths = ("x", "src/x", "src/gen/x", "my docs/x")
    assert [found.owners(path) for path in paths] == ["all", "a b", "", "pat"]


@pytest.mark.parametrize("loose", [0, 600, 6000])
def test_an_owner_regains_part_of_what_it_gave_up_at_any_size(tmp_path, loose):
    files = {f"{n}.c": "" for n in range(loose)} | empty("scripts/a.sh scripts/bench/a.sh")
    text = "* @core\n/scripts/ @guild\n/scripts/bench @core"
    found = Proposed(tmp_path, files | {"CODEOWNERS": text})
    paths = ("new.c", "new/a", "scripts/new", "scripts/bench/a.sh", "scripts/bench/new")
    assert [found.owners(path) for path in paths] == ["core", "core", "guild", "core", "core"]
    assert found.proposal.coverage.owned == len(files) + 1 and found.proposal.notes == ()


def test_thousands_of_rules_drop_no_owner(tmp_path):
    rules = (f"/p{n}/ @team{n % 50}\n/p{n}/core/ @core\n" for n in range(2000))
    found = Proposed(tmp_path, {"CODEOWNERS": "* @core\n" + "".join(rules)})
    for n in range(0, 2000, 37):
        assert [found.owners(f"p{n}/{x}") for x in ("a", "core/a")] == [f"team{n % 50}", "core"]


@pytest.mark.parametrize(
    ("files", "deep"),
    [
        (".gitlab/CODEOWNERS", "docs"),
        ("CODEOWNERS .gitlab-ci.yml", "docs"),
        (".github/CODEOWNERS .gitlab-ci.yml", ""),
        ("CODEOWNERS", ""),
    ],
)
def test_a_path_with_no_leading_slash_is_at_any_depth_only_on_gitlab(tmp_path, files, deep):
    found = Proposed(tmp_path, empty(files) | {files.split()[0]: "internal/README.md @docs"})
    assert found.owners("internal/README.md") == "docs"
    assert found.owners("a/b/internal/README.md") == deep


def test_a_gitlab_exclusion_lasts_for_its_section(tmp_path):
    text = "!lib/gen.rb\n/lib/*.rb @ruby\n[Build]\n/lib/gen.* @build\n"
    found = Proposed(tmp_path, {"CODEOWNERS": text})
    assert [found.owners(f"lib/{name}.rb") for name in ("a", "gen")] == ["ruby", "build"]


def test_a_lock_file_keeps_the_owner_that_codeowners_gives_it(tmp_path):
    files = empty("package.json package-lock.json a.js web/a.js")
    found = Proposed(tmp_path, files | {"CODEOWNERS": "* @core\n/web/ @web"})
    assert found.owners("package-lock.json") == "core"
    assert '  # "package-lock.json",' in found.text


def test_manifests_that_codeowners_leaves_out_get_an_owner(tmp_path):
    files = empty("package.json package-lock.json README.md web/a.js")
    found = Proposed(tmp_path, files | {"CODEOWNERS": "/web/ @web"})
    paths = ("package.json", "package-lock.json", "README.md")
    assert [found.owners(path) for path in paths] == ["toplevel", "toplevel web", ""]


def test_rules_that_could_only_meet_in_theory_stay_whole(tmp_path):
    files = empty("docs/a src/a tests/a") | {"CODEOWNERS": "docs/ @a\nsrc/ @b\ntests/ @a"}
    found = Proposed(tmp_path, files)
    assert [found.owners(f"{name}/new") for name in ("docs", "src", "tests")] == ["a", "b", "a"]
    assert found.proposal.notes == ()


def test_gitlab_sections_add_up_and_have_default_owners(tmp_path):
    text = "[Code] @dev\n/src/\n!/src/vendor/\n^[Docs][2] @writer\n*.md\n"
    found = Proposed(tmp_path, {"CODEOWNERS": text})
    paths = ("src/a.c", "src/a.md", "src/vendor/a.c")
    assert [found.owners(path) for path in paths] == ["dev", "dev writer", ""]


def test_owners_are_one_role_whatever_their_case_and_never_share_a_name(tmp_path):
    text = "/a/ @Acme/Web\n/b/ @acme/web\n/c/ @other/web\n/d/ @j.doe"
    found = Proposed(tmp_path, {"CODEOWNERS": text})
    assert found.writes == {"web": ["a/**", "b/**"], "other-web": ["c/**"], "j-doe": ["d/**"]}


def test_a_line_that_forges_skip_is_skipped_aloud(tmp_path):
    found = Proposed(tmp_path, {"CODEOWNERS": "/a/ @a\n/my docs/ @b\n"})
    assert list(found.writes) == ["a"]
    assert "line 2 was skipped: `docs/`" in found.proposal.notes[0]


@pytest.mark.parametrize("sections", [1, 3])
def test_drawn_codeowners_agree_with_git_also_on_files_made_later(tmp_path, sections):
    """Git decides what each pattern matches, and each section's last match names an owner."""
    folders = [p for n in range(3) for p in itertools.product(["src", "lib"], repeat=n)]
    files = ["/".join((*folder, name)) for folder in folders for name in ("a.js", "b.md")]
    patterns = "* *.js a.js src/ /src/ lib /src/lib/ /src/*.md **/lib/a.js /lib/** /*/src/ /b.md"
    write(tmp_path, dict.fromkeys(files, ""))
    git(tmp_path, "init", "-q")
    matches = {p: git(tmp_path, "ls-files", "-oi", "-x", p).split() for p in patterns.split()}
    for path in random.Random(1).sample(files, 5):
        (tmp_path / path).unlink()
    survey, draw = Survey(str(tmp_path)), random.Random(7)
    for _ in range(150):
        text, expected = "", {path: set() for path in files}
        for section in range(sections):
            lines = [(draw.choice(patterns.split()), draw.choice("abc")) for _ in range(5)]
            text += f"[S{section}]\n" * bool(section) + "".join(f"{p} @{o}\n" for p, o in lines)
            for path, owner in {path: o for p, o in lines for path in matches[p]}.items():
                expected[path].add(owner)
        (tmp_path / "CODEOWNERS").write_text(text)
        ownership = Ownership(from_codeowners(survey), str(tmp_path))
        assert {path: set(ownership.of(path.split("/"))) for path in files} == expected, text
