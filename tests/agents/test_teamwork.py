"""What follows a denial, with real agents: handoffs, live grants and suspicions."""

import threading

import pytest

from tests.support import SHOP, wait_for

POLICY = SHOP.replace("\n\n", '\ntest = ["node", "--test"]\n\n')
BUG = "export const price = (cents) => cents / 10;"
FIX = "export const price = (cents) => cents / 100;"
LABEL = "export const label = (cents) => `$${price(cents)}`;"
FILES = {
    "package.json": '{"type": "module"}\n',
    "src/api/prices.js": f"{BUG}\n",
    "src/web/cart.js": f"import {{ price }} from '../api/prices.js';\n{LABEL}\n",
    "test/cart.test.js": """\
import assert from 'node:assert';
import test from 'node:test';
import { label } from '../src/web/cart.js';
test('a label shows dollars', () => assert.equal(label(500), '$5'));
""",
}
REASON = "Cents are divided by 10, not by 100."


def test_a_denied_change_is_handed_over_made_by_its_owner_and_closed(make_agent, name):
    agent = make_agent(name, user="user", policy=POLICY, files=FILES)
    assert agent.repo.call("node", "--test").returncode == 1
    fix = agent.edit("src/api/prices.js", BUG, FIX)

    hand_over = agent.mcp("handoff", path="src/api/prices.js", reason=REASON)
    first = agent.session({"denied": fix, "hand over": hand_over})
    assert "seisin-linux handoff" in first.told["denied"]
    (handoff,) = agent.json("handoffs")
    assert (handoff["role"], handoff["owners"]) == ("frontend", ["backend"])

    steps = {"fix": fix, "close": agent.shell(f"seisin-linux handoffs done {handoff['id']}")}
    second = agent.session(steps, role="backend", run=["--handoff", handoff["id"]])
    assert f'reason: "{REASON}"' in second.opening
    assert "Do the task." in second.opening
    assert agent.json("handoffs", "show", handoff["id"])["status"] == "done"
    assert agent.repo.call("node", "--test").returncode == 0


def test_a_suspicion_is_put_once_at_the_stop_and_stands_in_the_summary(make_agent, name):
    agent = make_agent(name, policy=POLICY, files=FILES)
    steps = {
        "denied": agent.edit("src/api/prices.js", BUG, FIX),
        "offset": agent.edit("src/web/cart.js", LABEL, LABEL.replace("(cents)}", "(cents) / 10}")),
        "stop": "The tests pass.",
        "stop again": "They do.",
    }
    session = agent.session(steps)

    assert "suspected compensation" in session.errors
    assert "stop again" not in session.told
    if name != "opencode":  # it has no hook at its stop
        assert "before you stop" in session.told["stop"]
        assert "src/web/cart.js" in session.told["stop"]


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
