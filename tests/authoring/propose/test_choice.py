import pytest

from seisin_linux.authoring.propose import RoleSource
from seisin_linux.base.errors import Refusal
from tests.authoring.propose.support import Proposed, empty

MONOREPO = {
    "package.json": '{"workspaces": ["packages/*"]}',
    **empty("packages/a/package.json packages/a/a.js packages/b/package.json packages/b/b.js"),
}


@pytest.mark.parametrize(
    ("owners", "why"),
    [
        ("/.github/ @ann @bo @cy", "gives only 0% of the code an owner"),
        ("/packages/a/ @ann", "gives only 50% of the code an owner"),
        ("* @ann", "gives all the code to the same owners"),
        ("* @ann @bo @cy @di", "gives all the code to the same owners"),
    ],
)
def test_a_source_that_fits_badly_is_passed_over_unless_it_is_chosen(tmp_path, owners, why):
    files = MONOREPO | {".github/CODEOWNERS": owners}
    found = Proposed(tmp_path, files)
    assert list(found.roles) == ["a", "b", "toplevel"]
    assert f"{why}; `--from codeowners` uses it" in found.proposal.notes[0]
    assert "ann" in Proposed(tmp_path, files, RoleSource.CODEOWNERS).roles


def test_what_a_team_declared_wins_where_it_covers_the_code(tmp_path):
    files = MONOREPO | {"CODEOWNERS": "* @core\n/packages/b/ @web"}
    assert list(Proposed(tmp_path, files).roles) == ["core", "web"]
    assert Proposed(tmp_path, files, RoleSource.FOLDERS).proposal.source == "the code folders"


@pytest.mark.parametrize(
    "source", [RoleSource.AGENTS, RoleSource.CODEOWNERS, RoleSource.WORKSPACES]
)
def test_a_chosen_source_that_is_not_there_is_refused(tmp_path, source):
    with pytest.raises(Refusal, match="leave out --from"):
        Proposed(tmp_path, empty("a.js"), source)


def test_the_share_of_owned_files_counts_what_git_tracks(tmp_path):
    Proposed(tmp_path, empty("a/1.c a/2.c b/1.txt") | {"CODEOWNERS": "/a/ @a"}, tracked=True)
    found = Proposed(tmp_path, empty("b/untracked.txt"))
    assert found.text.endswith("50% of the tracked files have an owner (2 of 4).\n")
