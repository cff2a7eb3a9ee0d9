"""`run --read-only`. Each act is also tried without the flag."""

import pytest

POLICY = """\
[runtime]
generated = ["build/**"]

[roles.dev]
writes = ["src/**", "../beside/**"]
private = ["notes"]
commit = {commit}
"""
FILES = {"src/a": "a\n", "notes/plan": "mine\n", "../beside/b": "b\n", "build/": ""}
READS = ["cat src/a", "cat notes/plan", "git log", "git status", "touch $TMPDIR/x"]
WRITES = ["touch src/new", "touch notes/new", "mkdir -p build/new", "git branch mine"]


def outcomes(repo, acts, *flags):
    script = "; ".join(f"({act}) > /dev/null && echo yes || echo no" for act in acts)
    done = repo.sh("dev", script, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    ("commit", "flags"),
    [("true", ()), ('"own"', ()), ('"own"', ("--worktree",)), ("true", ("--only", "../beside/**"))],
)
def test_it_reads_what_the_role_reads_and_writes_only_scratch(make_repo, who, commit, flags):
    repo = make_repo(POLICY.format(commit=commit), FILES, user=who)
    repo.commit_all()
    writes = [*WRITES, f"touch {repo.base}/beside/new"]
    assert outcomes(repo, READS + writes, "--read-only", *flags) == ["yes"] * 5 + ["no"] * 5
    assert outcomes(repo, writes, *(() if "--only" in flags else flags)) == ["yes"] * 5


def test_it_says_so(make_repo):
    said = make_repo(POLICY.format(commit="false"), FILES).sh("dev", "touch src/b", "--read-only")
    assert "dev may write nothing" in said.stderr and "--read-only took it" in said.stderr


def test_it_is_refused_together_with_observe(make_repo):
    repo = make_repo(POLICY.format(commit="false"), FILES)
    done = repo.sh("dev", "touch src/new", "--read-only", "--observe")
    assert done.returncode == 2 and not (repo.root / "src/new").exists()
