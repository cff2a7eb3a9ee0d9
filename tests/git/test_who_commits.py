"""Who may commit is as docs/from-seisin.md says."""

import pytest

from tests.conftest import CHECKOUT

COMMIT = "echo >> src/web/cart.js; git -c user.name=a -c user.email=a@example.test commit -am x"


@pytest.mark.parametrize(
    ("keys", "commits"),
    [
        (['writes = ["**"]'], True),
        (['writes = ["**"]', 'never_writes = [".git"]'], False),
    ],
)
def test_a_territory_that_covers_gits_folder_commits_without_the_key(make_repo, keys, commits):
    repo = make_repo("\n".join(["[roles.a]", *keys]))
    repo.commit_all()
    repo.sh("a", COMMIT)
    assert (repo.git("log", "-1", "--format=%s") == "x\n") == commits
    page = (CHECKOUT / "docs/from-seisin.md").read_text()
    assert all(f"`{key}`" in page for key in keys)
