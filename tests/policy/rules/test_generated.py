"""`runtime.generated`: every role writes it, nobody owns it, and tracked files keep their owner."""

import json
import os

import pytest

from seisin_linux.policy.rules.git.git_index import tracked_paths

POLICY = """\
[runtime]
generated = ["**/dist/**", "**/.yarn/cache/**", "*.log"]

[roles.web]
writes = ["packages/web/**"]
never_writes = ["packages/old/**"]

[roles.api]
writes = ["packages/api/**"]
private = ["packages/api/notes"]
"""
FILES = {
    "packages/web/index.js": "",
    "packages/api/index.js": "",
    "packages/api/dist/by-hand.js": "source",
    "packages/api/notes/dist/": "",
    "packages/old/dist/": "",
    "packages/lib/index.js": "",
}


@pytest.fixture
def repo(make_repo):
    repo = make_repo(POLICY, FILES, user="user")
    repo.commit_all()
    return repo


def test_a_role_builds_and_runs_a_sibling(repo):
    build = """
        mkdir -p packages/lib/dist/bin packages/api/.yarn/cache && echo > build.log
        echo 'echo it ran' > packages/api/dist/tool && chmod +x packages/api/dist/tool
        packages/api/dist/tool && rm -r packages/lib/dist"""
    done = repo.sh("web", f"set -e; {build}")
    assert (done.returncode, done.stdout) == (0, "it ran\n"), done.stderr
    assert repo.events() == []
    assert repo.cli("requests", "--json").stdout.strip() == "[]"


@pytest.mark.parametrize(
    "act",
    [
        "echo > packages/api/dist/by-hand.js",
        "rm packages/api/dist/by-hand.js",
        "mv packages/api/dist packages/web/dist",
        "echo > packages/api/dist/new && mv packages/api/dist/new packages/api/dist/by-hand.js",
    ],
)
def test_a_tracked_file_keeps_its_owner(repo, act):
    assert repo.sh("web", act).returncode
    assert repo.read("packages/api/dist/by-hand.js") == "source"
    denied = {(event["target"], *event["owners"]) for event in repo.events()}
    assert denied == {("packages/api/dist/by-hand.js", "api")}
    repo.git("rm", "-q", "--cached", "packages/api/dist/by-hand.js")
    assert repo.sh("web", act).returncode == 0


def test_no_link_takes_the_place_of_a_folder_with_a_tracked_file(repo):
    repo.call("rm", "-r", "packages/api/dist")
    assert repo.sh("web", "ln -s ../web packages/api/dist").returncode
    assert repo.sh("web", "ln -s ../web packages/lib/dist").returncode == 0


def test_what_wins_over_generated(repo):
    repo.write({".claude/dist/": "", ".git/refs/heads/dist/": ""})
    reasons = {
        "packages/api/notes/dist/a": "private",
        "packages/old/dist/a": "never_writes",
        ".claude/dist/a": "protected",
        ".git/refs/heads/dist/a": "git",
    }
    repo.sh("web", "; ".join(f"touch {path}" for path in (*reasons, "packages/api/dist/a")))
    assert {event["target"]: event["reason"] for event in repo.events()} == reasons
    assert (repo.root / "packages/api/dist/a").exists()


def test_nobody_owns_it_and_check_says_what_that_means(repo):
    repo.write({"seisin.toml": POLICY + '[roles.ci]\nwrites = ["**/dist/**"]\n'})
    assert "What one role generates, another may run" in repo.cli("check").stdout
    checked = json.loads(repo.cli("check", "--json").stdout)
    assert "**/dist/**" in checked["generated"]
    assert [each["example"] for each in checked["overlaps"]] == ["packages/api/notes/dist"]


def test_a_policy_left_in_a_generated_folder_is_not_used(repo):
    repo.write({"packages/lib/dist/seisin.toml": '[roles.web]\nwrites = ["../**"]\n'})
    done = repo.sh("web", "true", cwd=repo.root / "packages/lib/dist")
    assert done.returncode and "can write this policy" in done.stderr


@pytest.mark.parametrize("pattern", ["**", ".", "**/*", "../dist"])
def test_a_pattern_that_is_no_build_output_is_refused(make_repo, pattern):
    done = make_repo(POLICY.replace("*.log", pattern), {}).cli("check")
    assert done.returncode == 2 and "seisin.toml:2" in done.stderr


def test_a_damaged_index_is_refused(repo):
    index = repo.root / ".git/index"
    index.write_bytes(index.read_bytes()[:100])
    done = repo.sh("web", "true")
    assert done.returncode and "git's index cannot be read" in done.stderr


def test_files_that_a_submodule_tracks_keep_their_owner(repo):
    inner = repo.root / "packages/api/vendor"
    repo.write({"packages/api/vendor/dist/kept": ""})
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "state"]):
        repo.git(*arguments, cwd=inner)
    repo.git("submodule", "add", "./packages/api/vendor", "packages/api/vendor")
    repo.sh("web", "touch packages/api/vendor/dist/new packages/api/vendor/dist/kept")
    assert {event["target"] for event in repo.events()} == {"packages/api/vendor/dist/kept"}


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
@pytest.mark.parametrize(
    "change",
    [
        "true",
        "touch planned && git add -N planned",
        "git update-index --index-version 4",
        "git update-index --split-index && touch later && git add later",
        "git worktree add -q ../other && cd ../other && touch more && git add more",
    ],
)
def test_the_index_is_read_as_git_reads_it(make_repo, hashes, change):
    names = ["a", "a b/ü", "deep/" * 40 + "x", "deep/y", *("n" * size for size in range(2, 10))]
    repo = make_repo(None, dict.fromkeys(names, ""))
    repo.git("init", "-q", f"--object-format={hashes}")
    repo.commit_all()
    done = repo.call("sh", "-ec", f"{change} && pwd && git ls-files -z")
    top, _, listed = done.stdout.partition("\n")
    assert set(map(os.fsdecode, tracked_paths(top))) == set(listed.split("\0")[:-1]) >= set(names)
