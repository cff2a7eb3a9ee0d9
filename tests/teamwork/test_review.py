import time

from seisin_linux.teamwork import grants
from tests.support import SHOP
from tests.teamwork.support import denial, journal, listed, policy_path, queue, state

PRICES = "src/api/prices.js"
TICK = 0.05  # longer than the file system's clock can lag


def test_denied_paths_are_sorted_by_what_todays_policy_says(make_repo):
    repo = make_repo(f"{SHOP}[roles.docs]\n")
    journal(repo, denial(PRICES, "owned", count=3), denial("NOTES.md"), denial("src/web/new"))
    journal(repo, denial(PRICES, "owned"), denial("/opt/x", "outside"), role="docs")
    repo.cli("handoff", PRICES, "--role", "docs", "--reason", "wrong")
    found = listed(repo, "review")
    denials = {"frontend": 3, "docs": 1}
    contested = {"target": PRICES, "owners": ["backend"], "denials": denials, "handoffs": 1}
    assert found["contested"] == [contested]
    assert [f["target"] for f in found["unowned"] + found["outside"]] == ["NOTES.md", "/opt/x"]
    assert listed(repo, "review", "--since", "2999-01-01")["contested"] == []


def test_unused_grants_are_named_with_their_evidence(make_repo):
    repo = make_repo(SHOP.replace('"src/web/**"', '"src/web/**", "*.css"'))
    journal(repo, denial(PRICES, "owned"))
    repo.write({"src/web/cart.js": "changed", PRICES: "changed before the grant"})
    time.sleep(TICK)
    grants.grant(policy_path(repo), state(repo), queue(repo)[0].id)
    assert {each["entry"]: each["evidence"] for each in listed(repo, "review")["unused"]} == {
        "*.css": "it covers nothing on disk",
        PRICES: "nothing that it covers has changed since frontend could first use it",
        "src/api/**": "backend has no run on record",
    }
    repo.write({PRICES: "changed", "a.css": ""})
    assert [each["entry"] for each in listed(repo, "review")["unused"]] == ["src/api/**"]


def test_it_says_what_the_journal_cannot_know(shop):
    empty = shop.cli("review")
    assert empty.returncode == 0 and "says nothing about the policy" in empty.stderr
    journal(shop, denial("a\n\x1b"), tracer="off")
    done = shop.cli("review")
    assert done.returncode == 1 and r"a\n\x1b: denied to frontend" in done.stdout
    assert "not allowed writes" in done.stderr and "not watched throughout: 1" in done.stderr
