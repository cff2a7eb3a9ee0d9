import pytest

from tests.authoring.propose.support import Proposed, empty


def test_code_folders_become_roles_and_grouping_folders_are_split(tmp_path):
    files = (
        "src/web/a.ts src/api/a.py tests/t.py docs/a.md assets/a.png node_modules/x/a.js main.go"
    )
    assert Proposed(tmp_path, empty(files)).writes == {
        "api": ["src/api/**"],
        "web": ["src/web/**"],
        "tests": ["tests/**"],
        "docs": ["docs/**"],
        "toplevel": ["**"],
    }


def test_a_project_with_no_code_folder_gets_one_role(tmp_path):
    assert Proposed(tmp_path, {}).writes == {"dev": ["**"]}


def test_awkward_folder_names_give_a_policy_that_loads(tmp_path):
    names = ["v1.2", "V1-2", 'a "b"', "\u65e5\u672c", "star*", "new\nline"]
    found = Proposed(tmp_path, {f"{name}/a.py": "" for name in names})
    assert len({found.owners(f"{name}/a.py") for name in names[:4]} - {""}) == 4
    assert found.owners("starry/a.py") == "toplevel"


def test_profiles_follow_the_marker_files_near_a_territory(tmp_path):
    files = "pyproject.toml web/package.json web/a.js engine/Cargo.toml engine/a.rs .secrets/k"
    found = Proposed(tmp_path, empty(files))
    assert found.roles["web"].profiles == ("node", "python")
    assert found.roles["engine"].profiles == ("python", "rust")
    assert found.proposal.key_dirs == (".secrets",)


@pytest.mark.parametrize(
    "files",
    [
        "package.json src/a.ts test/a.ts scripts/b.js",
        "pyproject.toml src/shop/a.py tests/test_a.py examples/a.py",
        "Cargo.toml src/lib.rs tests/a.rs benches/a.rs",
        "pom.xml src/main/java/A.java src/test/java/ATest.java",
        "go.mod a.go a_test.go",
    ],
)
def test_a_single_package_is_one_role_with_its_tests_and_manifest(tmp_path, files):
    found = Proposed(tmp_path, empty(f"{files} docs/a.md"))
    assert {found.owners(path) for path in files.split()} == {"dev"}
    assert list(found.roles) == ["dev", "docs"] and found.owners("docs/a.md") == "docs"


def test_tests_that_mirror_a_folder_belong_with_it(tmp_path):
    found = Proposed(tmp_path, empty("web/a.js api/a.js tests/api/a.js tests/all.js"))
    assert [found.owners(f"tests/{path}") for path in ("api/a.js", "all.js")] == ["api", "tests"]


def test_the_tests_belong_with_the_folder_that_has_nearly_all_the_code(tmp_path):
    files = empty("shop/a.py shop/b.py shop/c.py shop/d.py native/a.c tests/test_a.py")
    assert Proposed(tmp_path, files).writes["shop"] == ["shop/**", "tests/**"]


def test_a_folder_that_git_ignores_gets_no_role(tmp_path):
    files = empty("web/a.js api/a.js lib/a.js") | {".gitignore": "/lib"}
    assert list(Proposed(tmp_path, files, tracked=True).roles) == ["api", "web", "toplevel"]


def test_a_folder_with_tracked_files_is_not_hidden_from_git(tmp_path):
    files = empty("secrets/prod.enc .keys/a") | {".gitignore": ".keys"}
    assert Proposed(tmp_path, files, tracked=True).proposal.key_dirs == (".keys",)
