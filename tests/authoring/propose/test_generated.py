import pytest

from tests.authoring.propose.support import Proposed, empty, git

CODE = empty("web/a.js api/a.js")


@pytest.mark.parametrize(
    ("rule", "generated", "other"),
    [
        ("dist", "dist/a web/dist/b/c", "web/distance"),
        ("/out/", "out/a", "web/out/a"),
        ("*.tsbuildinfo", "web/a.tsbuildinfo", "web/a.ts"),
        ("*.py[co]", "a.pyc api/a.pyo", "a.pyi"),
        ("*/lib/*", "web/lib/a/b", "web/x/lib/a"),
        ("next-env.d.ts", "web/next-env.d.ts", "web/env.d.ts"),
        ("*.egg-info", "api/a.egg-info/PKG-INFO", "api/a.egg"),
    ],
)
def test_what_git_ignores_is_generated(tmp_path, rule, generated, other):
    found = Proposed(tmp_path, CODE | {".gitignore": f"# out\r\n{rule} \r\n"}, tracked=True)
    assert all(map(found.is_generated, generated.split())) and not found.is_generated(other)


def test_an_inner_ignore_file_holds_for_its_folder(tmp_path):
    found = Proposed(tmp_path, CODE | {"web/.gitignore": "gen/"}, tracked=True)
    assert found.is_generated("web/x/gen/a") and not found.is_generated("api/gen/a")


def test_a_rule_that_most_packages_repeat_is_written_once(tmp_path):
    files = {f"libs/{name}/.gitignore": "/out" for name in "abc"}
    found = Proposed(tmp_path, files, tracked=True)
    assert [item.text for item in found.proposal.generated] == ["libs/*/out/**"]


@pytest.mark.parametrize(
    "rule",
    [
        ".env",
        ".env.*",
        "*.env",
        "*.pem",
        "secrets/",
        "credentials.json",
        "*.local",
        "config.yml",
        ".npmrc",
        ".idea",
        ".*",
        "*",
    ],
)
def test_secrets_and_personal_settings_are_not(tmp_path, rule):
    assert Proposed(tmp_path, CODE | {".gitignore": rule}).proposal.generated == ()


def test_a_folder_that_ignores_all_in_it_is_judged_by_its_name(tmp_path):
    files = {f"{name}/.gitignore": "*\n!.gitignore" for name in ("logs", "secrets")}
    found = Proposed(tmp_path, CODE | files, tracked=True)
    assert found.is_generated("logs/a") and not found.is_generated("secrets/a")


def test_another_checkout_that_git_ignores_is_not_generated(tmp_path):
    git(tmp_path, "init", "-q", "upstream")
    found = Proposed(tmp_path, CODE | {".gitignore": "/upstream\n.worktrees/"}, tracked=True)
    assert found.proposal.generated == ()


def test_a_broad_rule_that_covers_a_secret_is_left_out(tmp_path):
    files = CODE | {".gitignore": "*.json\n*.log", "api/token.json": ""}
    found = Proposed(tmp_path, files, tracked=True)
    assert [item.text for item in found.proposal.generated] == ["**/*.log"]


def test_a_folder_of_sources_with_a_generated_name_keeps_its_owner(tmp_path):
    files = empty("web/package.json api/src/build/plan.js") | {
        ".gitignore": "build\n!api/src/build"
    }
    found = Proposed(tmp_path, CODE | files, tracked=True)
    assert found.owners("api/src/build/new.js") == "api" and found.is_generated("web/build/a")


def test_files_that_a_later_rule_takes_back_keep_their_owner(tmp_path):
    found = Proposed(tmp_path, CODE | {".gitignore": "*.js\n!api/*.js\n!web/a.js"}, tracked=True)
    assert found.owners("api/new.js") == "api"


def test_of_a_template_only_the_rules_in_use_are_taken(tmp_path):
    rules = [f".tool{n}/" for n in range(60)]
    files = {
        ".gitignore": "\n".join([*rules, "web/made/", "dist/"]),
        ".tool1/a": "",
        "package.json": '{"scripts": {"build": "tool2"}}',
    }
    found = Proposed(tmp_path, CODE | files, tracked=True)
    taken = [item.text for item in found.proposal.generated if item.why == ".gitignore"]
    assert taken == ["**/.tool1/**", "**/.tool2/**", "web/made/**", "**/dist/**"]
    assert found.is_generated("web/node_modules/a")
