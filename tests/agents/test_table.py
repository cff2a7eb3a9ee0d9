"""Every agent's real program goes through the same cases. The table in its docs is the result.

To save starts, one run decides many rows. `day` and `owner` hold two such runs; the rows for the
terminal and for logins are decided in test_interactive.py and test_logins.py.
"""

from seisin_linux.agents.program import program_for
from seisin_linux.policy.rules.profiles import agent_profiles
from tests.agents import day, owner, table, test_interactive, test_logins  # noqa: F401


def test_a_days_work(make_agent, name):
    day.case.hold(name, day.play(make_agent, name))


def test_an_owners_work(make_agent, name, programs):
    owner.case.hold(name, owner.play(make_agent, name, programs))


def test_the_table_has_every_agent_and_no_row_without_a_case():
    rows = table.documented()
    versions = {p.description: program_for(name).version for name, p in agent_profiles().items()}
    assert rows.pop("tested version") == versions
    assert sorted(rows) == sorted(table.ROWS)
