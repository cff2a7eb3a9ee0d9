import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.teamwork import demands, grants
from seisin_linux.teamwork.requests import read_queue
from tests.support import SHOP
from tests.teamwork.support import connection, denial, journal, listed, policy_path, queue, state

PRICES = "src/api/prices.js"


def test_repeated_denials_fold_into_one_request_whose_id_stays(shop):
    journal(shop, denial(PRICES, "owned", count=3))
    (first,) = listed(shop, "requests")
    journal(shop, denial("NOTES.md"), denial(PRICES, "owned", syscall="unlinkat", source="hook"))
    again, notes = listed(shop, "requests")
    assert (again["id"], again["count"], again["owners"]) == (first["id"], 4, ["backend"])
    assert (again["role"], again["target"], again["status"]) == ("frontend", PRICES, "pending")
    assert (notes["target"], notes["owners"]) == ("NOTES.md", [])


def test_the_exit_status_says_whether_any_is_pending(shop):
    assert shop.cli("requests").returncode == 0
    assert not (shop.root / ".seisin").exists()
    journal(shop, denial("a\n\x1b[2J\udcff"))
    done = shop.cli("requests")
    assert done.returncode == 1
    assert r"frontend: write a\n\x1b[2J\xff" in done.stdout


@pytest.mark.parametrize(
    "event",
    [
        denial(".secrets/token", "key", kind="key", action="read"),
        denial("seisin.toml", "protected"),
        denial("notes/plan.md", "private"),
        denial("src/api/__pycache__", "harmless"),
        denial("src/web/x", "narrowed"),
        denial("/etc/passwd", "outside"),
        denial("."),
        denial("observed.txt", verdict="observed"),
        connection("192.0.2.1:443", source="broker"),
        connection("*.example.com:443"),
        # The journal called these unowned; today's policy knows better.
        denial(".secrets/token"),
        denial(".claude/settings.json"),
        denial("notes/plan.md"),
        denial("src/web/generated/x.js"),
        denial("swapped/prices.js"),
    ],
    ids=lambda event: f"{event.target} {event.reason}",
)
def test_what_must_not_be_granted_is_never_proposed(make_repo, event):
    policy = SHOP.replace(
        "[roles.backend]", 'never_writes = ["src/web/generated"]\n[roles.backend]'
    )
    repo = make_repo(f'{policy}private = ["notes"]\n[keys]\ndir = ".secrets"\n')
    (repo.root / "swapped").symlink_to("src/api")
    journal(repo, event, denial("control.txt"))
    assert [request.want.target for request in queue(repo)] == ["control.txt"]


def test_a_temporary_name_asks_for_one_file_and_never_for_its_folder(make_repo):
    files = dict.fromkeys([PRICES, "src/api/other.js", "src/api/lone/only.js", "NOTES.md"], "")
    repo = make_repo(SHOP, files)
    names = ("src/api/sedAb12Cd", "src/api/XXZy98Xw", "src/api/lone/sedAb12Cd", "sedAb12Cd")
    journal(repo, *(denial(name, "owned") for name in names))
    asked = {request.want.target: request for request in queue(repo)}
    assert {target: (r.entry, r.denials) for target, r in asked.items()} == {
        "src/api/": (None, 2),
        "src/api/lone/only.js": ("src/api/lone/only.js", 1),
        "./": (None, 1),
    }
    assert [wall["target"] for wall in listed(repo, "walls", "frontend")] == ["src/api/"]
    contested = listed(repo, "review")["contested"]
    assert [each["target"] for each in contested] == ["src/api/", "src/api/lone/only.js"]

    for target, options, cause in [
        ("src/api/", {}, "does not tell its file"),
        ("src/api/", {"path": f"{repo.root}/NOTES.md"}, "not a file in src/api/"),
        ("./", {"path": policy_path(repo)}, "no grant opens"),
        ("./", {"extent": "folder"}, "does not tell its file"),
    ]:
        with pytest.raises(Refusal, match=cause):
            grants.grant(policy_path(repo), state(repo), asked[target].id, **options)
    assert repo.cli("grant", asked["src/api/"].id, "--path", PRICES).returncode == 0
    writes = load_policy(policy_path(repo)).roles["frontend"].writes
    assert [pattern.text for pattern in writes] == ["src/web/**", PRICES]
    assert [r.status for r in queue(repo) if r.want.target == "src/api/"] == ["granted"]


def test_a_declined_request_stays_off_the_queue_until_it_is_granted(shop):
    journal(shop, denial(PRICES, "owned"))
    (request,) = queue(shop)
    assert shop.cli("decline", request.id, "--reason", "hand it over").returncode == 0
    journal(shop, denial(PRICES, "owned"))
    assert listed(shop, "requests") == []
    (shown,) = listed(shop, "requests", "--all")
    assert (shown["status"], shown["note"], shown["count"]) == ("declined", "hand it over", 2)
    assert shop.read("seisin.toml") == SHOP
    grants.grant(policy_path(shop), state(shop), request.id)
    assert queue(shop)[0].status == "granted"


def test_a_grant_that_was_taken_out_is_pending_only_after_a_new_denial(shop):
    old = denial(PRICES, "owned")
    journal(shop, old)
    grants.grant(policy_path(shop), state(shop), queue(shop)[0].id)
    shop.write({"seisin.toml": SHOP})
    assert queue(shop)[0].status == "revoked"
    journal(shop, old._replace(at=queue(shop)[0].decision.at + 1))
    assert queue(shop)[0].status == "pending"


def test_what_the_list_leaves_out_is_counted(shop):
    flood = [denial(f"f{n}") for n in range(demands.MAX_PER_ROLE + 5)]
    lost = denial(None, "ring", kind="lost", verdict=None, count=9)
    journal(shop, denial(PRICES[:7] + "x"), role="backend")
    journal(shop, *flood, lost, denial("seisin.toml", "protected", count=2))
    requests, notes = read_queue(load_policy(policy_path(shop)), state(shop))
    assert len(requests) == demands.MAX_PER_ROLE + 1  # the flood pushed out no other role's
    assert [note.rpartition(": ")[2] for note in notes] == ["2", "5"]
    assert "denials may be missing from 1 run" in shop.cli("requests").stderr


def test_a_finished_handoff_closes_the_senders_request_until_it_is_denied_again(shop):
    prices = "src/api/prices.js"
    send = f"echo > {prices}; echo > src/api/other.js; seisin-linux handoff {prices} --reason why"
    id = shop.sh("frontend", send).stdout.strip()
    assert [request.status for request in queue(shop)] == ["pending", "pending"]
    assert shop.sh("backend", f"seisin-linux handoffs done {id}").returncode == 0
    assert [request["target"] for request in listed(shop, "requests")] == ["src/api/other.js"]
    assert "its owner finished the handoff" in shop.cli("requests", "--all").stdout
    shop.sh("frontend", f"echo > {prices}")
    assert [request.status for request in queue(shop)] == ["pending", "pending"]


def test_a_host_that_is_listed_by_port_is_requested_by_port(shop):
    shop.write({"seisin.toml": '[roles.frontend]\nnetwork = ["forge.test:443"]\n'})
    journal(shop, *map(connection, ("forge.test:22", "other.test:22", "other.test:443")))
    wanted = {request.entry: request for request in queue(shop) if request.status == "pending"}
    assert wanted.keys() == {"forge.test:22", "other.test"}
    assert shop.cli("grant", wanted["forge.test:22"].id).returncode == 0
    assert [request["entry"] for request in listed(shop, "requests")] == ["other.test"]
