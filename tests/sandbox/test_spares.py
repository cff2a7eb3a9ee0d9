"""A program runs from a folder that was made after launch beside a hidden path."""

import pytest

POLICY = """\
[runtime]
generated = ["**/dist/**"]

[roles.dev]
writes = ["*/**"]

[roles.audit]
private = ["audit", "later/notes"]
"""
BUILD = "mkdir {0} && cp /bin/echo {0}/ && {0}/echo ran"


@pytest.fixture
def repo(make_repo, who):
    return make_repo(POLICY, {"audit/notes": "private"}, user=who)


def test_what_is_built_again_and_again_runs(repo):
    done = repo.sh(
        "dev", f"umask 027; for n in 1 2 3; do rm -rf dist; {BUILD.format('dist')}; done"
    )
    assert done.stdout == "ran\n" * 3, done.stderr
    assert (repo.root / "dist").stat().st_mode & 0o7777 == 0o750
    assert repo.events() == []
    assert not list(repo.root.glob(".seisin/spares*"))


def test_a_folder_that_leads_to_a_hidden_path_gets_no_rule(repo):
    wait = "until test -e later/notes/a; do sleep 0.05; done"
    run = repo.start(
        "run", "dev", "--", "sh", "-c", f"mkdir later; echo; {wait}; later/notes/a ran"
    )
    run.stdout.readline()
    repo.call(
        "sh",
        "-c",
        "mkdir later/notes && cp /bin/echo later/notes/b && mv later/notes/b later/notes/a",
    )
    assert run.communicate()[0] == "" and run.returncode
