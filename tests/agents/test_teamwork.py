"""A grant that a person makes while a real agent works."""

import threading

import pytest

from tests.support import wait_for


@pytest.mark.parametrize("name", ["claude", "opencode"])
def test_a_live_grant_is_told_to_the_agent(make_agent, name):
    agent = make_agent(name)
    repo = agent.repo

    def grant():
        (request,) = wait_for(lambda: agent.json("requests"), 120)
        repo.cli("grant", request["id"], "--reason", "shared")

    write = "echo new > src/api/new.js"
    steps = {
        "denied": agent.shell(write),
        "granted": agent.shell(f"for i in $(seq 90); do {write} && break; sleep 1; done"),
    }
    person = threading.Thread(target=grant)
    person.start()
    session = agent.session(steps, run=["--live"])
    person.join()

    assert repo.read("src/api/new.js") == "new\n"
    assert "frontend may now write src/api/new.js" in session.everything
