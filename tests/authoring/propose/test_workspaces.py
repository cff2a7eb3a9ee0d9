import pytest

from seisin_linux.authoring.overview import find_overlaps
from seisin_linux.authoring.propose import RoleSource
from seisin_linux.base.errors import Refusal
from tests.authoring.propose.support import Proposed, empty, git

NODE = {f"libs/{name}/package.json": '{"scripts": {"test": "node --test"}}' for name in "abc"}
POM = '<?xml version="1.0"?>\n<project xmlns="urn:pom"><modules>{}</modules></project>'

# The files, the lock file, the profiles, and the command that tests the member `a`.
WORKSPACES = {
    "pnpm": (
        NODE
        | empty("package.json")
        | {"pnpm-workspace.yaml": "packages:\n  - 'libs/*' # all\n  - '!**/c'\n"},
        "pnpm-lock.yaml",
        "node",
        "pnpm --dir ./libs/a test",
    ),
    "npm": (
        NODE | {"package.json": '{"workspaces": ["./libs/{a,b}/"]}'},
        "package-lock.json",
        "node",
        "npm --prefix ./libs/a test",
    ),
    "yarn": (
        NODE | {"package.json": '{"workspaces": {"packages": ["libs/[ab]"]}}', "yarn.lock": ""},
        "yarn.lock",
        "node",
        "yarn --cwd ./libs/a test",
    ),
    "bun": (
        NODE
        | {"package.json": '{"workspaces": ["libs/**", "!libs/c"], "packageManager": "bun@1"}'},
        "bun.lock",
        "bun node",
        "bun run --cwd ./libs/a test",
    ),
    "uv": (
        empty("libs/a/pyproject.toml libs/a/tests/test_a.py libs/b/pyproject.toml")
        | empty("libs/c/pyproject.toml")
        | {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/c"]'},
        "uv.lock",
        "python",
        "uv run --directory ./libs/a pytest",
    ),
    "cargo": (
        empty("libs/a/Cargo.toml libs/b/Cargo.toml libs/c/Cargo.toml")
        | {"Cargo.toml": '[workspace]\nmembers = [".", "libs/*"]\nexclude = ["libs/c"]'},
        "Cargo.lock",
        "rust",
        "cargo test --manifest-path ./libs/a/Cargo.toml",
    ),
    "go": (
        empty("libs/a/go.mod libs/b/go.mod libs/c/go.mod")
        | {"go.work": 'go 1.19\nuse ./libs/a\nuse (\n\t"./libs/b"\n\t// ./libs/c\n\t../x\n)\n'},
        "go.work.sum",
        "go",
        "go test ./libs/a/...",
    ),
    "maven": (
        empty("libs/c/pom.xml")
        | {f"libs/{name}/pom.xml": "<project/>" for name in "abc"}
        | {"pom.xml": POM.format("<module>libs/a</module><module> libs/b/pom.xml </module>")},
        None,
        "maven",
        "mvn --projects libs/a --also-make test",
    ),
    "gradle": (
        empty("gradlew libs/a/build.gradle.kts libs/b/build.gradle libs/c/build.gradle")
        | {
            "settings.gradle.kts": 'include(\n  ":libs:a",\n  "other",\n)\n// include("libs:c")\n'
            'project(":other").projectDir = file("libs/b")\n'
        },
        None,
        "gradle",
        "./gradlew --project-dir ./libs/a test",
    ),
}


@pytest.mark.parametrize("tool", WORKSPACES)
def test_each_member_is_a_role_that_can_install_and_test(tmp_path, tool):
    files, lock, profiles, test = WORKSPACES[tool]
    found = Proposed(tmp_path, files, tracked=True)
    members = [name for name, role in found.roles.items() if "member" in role.comment]
    assert members == ["a", "b"] and found.proposal.source == "the workspace manifests"
    assert [found.owners(path) for path in ("libs/a/new", "libs/b/new", "new")] == [
        *"ab",
        "toplevel",
    ]
    assert (" ".join(found.roles["a"].profiles), " ".join(found.roles["a"].test)) == (
        profiles,
        test,
    )
    assert lock is None or {"a", "b", "toplevel"} <= set(found.owners(lock).split())
    assert find_overlaps(found.rules).found == []
    assert found.proposal.coverage.owned == len(files)


def test_a_member_inside_a_member_is_a_role_of_its_own(tmp_path):
    files = {
        "pom.xml": POM.format("<module>libs</module>"),
        "libs/pom.xml": POM.format("<module>a</module>"),
        "libs/a/pom.xml": "<project/>",
    }
    found = Proposed(tmp_path, files)
    assert [found.owners(path) for path in files] == ["toplevel", "libs", "a"]
    assert " ".join(found.roles["a"].test) == "mvn --projects libs/a --also-make test"


def test_a_path_dependency_of_a_cargo_workspace_is_a_member(tmp_path):
    manifest = '[workspace]\n[dependencies]\nmacros = { path = "./macros" }\nother = "1"'
    found = Proposed(tmp_path, empty("src/lib.rs macros/Cargo.toml") | {"Cargo.toml": manifest})
    assert found.owners("src/lib.rs") == "toplevel"
    assert found.writes["macros"] == ["macros/**", "Cargo.lock"]


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        ("package.json", '{"workspaces": ["a"]}', 1 << 20),
        ("pnpm-workspace.yaml", "packages: [a]", 128 << 10),
    ],
)
def test_a_manifest_past_its_limit_is_named_and_passed_over(tmp_path, name, text, limit):
    assert "a" in Proposed(tmp_path, empty("a/package.json") | {name: text.ljust(limit)}).roles
    found = Proposed(tmp_path, {name: text.ljust(limit + 1)})
    assert "a" not in found.roles and "larger than the limit" in found.proposal.notes[0]


def test_examples_are_one_role_and_a_project_beside_the_workspace_is_another(tmp_path):
    files = empty("web/package.json examples/x/package.json examples/y/package.json")
    files |= empty("api/pyproject.toml api/uv.lock")
    found = Proposed(tmp_path, files | {"package.json": '{"workspaces": ["web", "examples/*"]}'})
    assert list(found.roles) == ["api", "examples", "web", "toplevel"]
    assert found.roles["web"].profiles == ("node",) and "python" in found.roles["api"].profiles
    assert found.owners("api/uv.lock") == "api"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", '{\n"workspaces": [,]}'),
        ("pnpm-workspace.yaml", "packages:\n- a: b: c"),
        ("Cargo.toml", "[workspace]\nmembers = oops"),
        ("pom.xml", "<project>\n</modules>"),
    ],
)
def test_a_broken_manifest_is_named_with_its_line(tmp_path, name, text):
    assert f"{name}:2 was passed over" in Proposed(tmp_path, {name: text}).proposal.notes[0]
    with pytest.raises(Refusal, match=f"{name}:2"):
        Proposed(tmp_path, {}, RoleSource.WORKSPACES)


@pytest.mark.parametrize("text", ["[]", "null", '{"workspaces": [3, {}, "..", "/"]}', "[" * 99_999])
def test_a_manifest_of_another_shape_declares_nothing(tmp_path, text):
    assert list(Proposed(tmp_path, {"package.json": text}).roles) == ["dev"]


def test_hooks_browsers_and_signing_bring_their_profiles(tmp_path):
    files = {"package.json": '{"devDependencies": {"playwright": "1"}}'}
    Proposed(tmp_path, files | empty(".pre-commit-config.yaml"), tracked=True)
    git(tmp_path, "config", "commit.gpgsign", "yes")
    git(tmp_path, "config", "gpg.format", "ssh")
    found = Proposed(tmp_path, {})
    assert found.roles["dev"].profiles == ("browser", "node", "pre-commit", "ssh-signing")


def test_each_line_has_a_comment_and_the_day_s_settings_are_on(tmp_path):
    found = Proposed(tmp_path, WORKSPACES["pnpm"][0] | {".gitignore": "dist"}, tracked=True)
    settings = [line for line in found.text.split("\n") if line and line[0] not in "[]#"]
    assert [line for line in settings if "  # " not in line] == []
    assert found.policy.isolate == "credentials" and found.policy.protect_automation
    assert all(role.commit == "own" and role.local_binding for role in found.policy.roles.values())
