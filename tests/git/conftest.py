import pytest

from tests.git.support import FILES, POLICY, Team, newest_git

BEGIN = "git init -qb main; git add -A; git commit -qm start"


@pytest.fixture(params=["debian", "newest"])
def git_bin(request):
    return newest_git() if request.param == "newest" else None


@pytest.fixture
def make_team(make_repo, git_bin):
    teams = []

    def make(policy=POLICY, files=FILES, begin=BEGIN, user="user"):
        teams.append(Team(make_repo(policy, files, user=user), git_bin))
        teams[-1].person(begin)
        return teams[-1]

    yield make
    for team in teams:
        team.end_runs()


@pytest.fixture
def team(make_team):
    """On both gits, as an ordinary user."""
    return make_team()


@pytest.fixture
def any_team(make_team, who):
    """On both gits, with and without root."""
    return make_team(user=who)
