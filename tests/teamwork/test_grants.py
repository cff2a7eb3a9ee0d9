import os
import signal
import sys
import tomllib

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.teamwork import grants
from tests.support import SHOP
from tests.teamwork.support import connection, denial, journal, policy_path, queue, state

PRICES = "src/api/prices.js"


def grant(repo, event, **options):
    journal(repo, event)
    return grants.grant(policy_path(repo), state(repo), queue(repo)[-1].id, **options)


def may_write(repo, name):
    rules = rules_for(load_policy(policy_path(repo)), "frontend")
    return rules.judge("write", f"{rules.context.root}/{name}").allowed


def frontend(repo):
    return tomllib.loads(repo.read("seisin.toml"))["roles"]["frontend"]


def test_a_grant_adds_one_file_and_records_who_and_why(shop):
    journal(shop, denial(PRICES, "owned"))
    (request,) = queue(shop)
    done = shop.cli("grant", request.id, "--file", "--reason", "a\nhotfix", env={"LOGNAME": "me"})
    assert done.returncode == 0 and "shares it with backend" in done.stderr
    (line,) = [line for line in shop.read("seisin.toml").splitlines() if PRICES in line]
    assert line.startswith(f'  "{PRICES}",  # granted by me on ')
    assert line.endswith(f"({request.id}): a hotfix")
    assert may_write(shop, PRICES) and not may_write(shop, "src/api/other.js")
    saved = shop.read("seisin.toml")
    assert "may already" in shop.cli("grant", request.id).stderr
    assert shop.read("seisin.toml") == saved


def test_only_a_flag_widens_a_grant_and_only_a_flag_refuses_a_folder(shop):
    shop.write({"docs/": ""})
    with pytest.raises(Refusal, match="is a folder"):
        grant(shop, denial("docs"), extent="file")
    assert grant(shop, denial("docs")).entry == "docs/**"
    assert grant(shop, denial(PRICES, "owned"), extent="folder").entry == "src/api/**"
    with pytest.raises(Refusal, match="whole repository"):
        grant(shop, denial("NOTES.md"), extent="folder")


def test_a_folder_names_the_territories_below_it(shop):
    assert grant(shop, denial("src/new.js"), extent="folder").shared_with == ("backend",)
    journal(shop, denial("src"), role="backend")
    shop.write({"seisin.toml": SHOP})
    assert queue(shop)[-1].owners == ("frontend",)


@pytest.mark.parametrize("name", ["*", "src/**", "a?.js", "src\\api", "..\\x", "caf\udce9"])
def test_a_name_that_a_pattern_would_misread_is_refused(shop, name):
    with pytest.raises(Refusal, match="no pattern names only"):
        grant(shop, denial(name))
    assert shop.read("seisin.toml") == SHOP


@pytest.mark.parametrize(
    "name", ['a", "src', "a\n[roles.x]\nb", "\x1b[2J", "~", " src", "src ", "[id]/é", "$X", "!src"]
)
def test_an_odd_name_is_granted_exactly(shop, name):
    grant(shop, denial(name))
    assert may_write(shop, name) and not may_write(shop, PRICES)
    assert len(frontend(shop)["writes"]) == 2
    assert list(load_policy(policy_path(shop)).roles) == ["frontend", "backend"]


def test_a_granted_host_keeps_the_default_hosts_and_reaches_no_other_role(make_repo):
    repo = make_repo(f'[network]\nallow = ["*.example.org"]\n{SHOP}')
    journal(repo, connection("api.example.com:80"))
    assert grant(repo, connection("api.example.com:443")).request.denials == 2
    assert frontend(repo)["network"] == ["*.example.org", "api.example.com"]
    assert rules_for(load_policy(policy_path(repo)), "backend").hosts == ("*.example.org",)


def test_a_port_and_listening_are_granted_by_their_own_keys(shop):
    grant(shop, connection("127.0.0.1:5432", source="broker"))
    grant(shop, connection("[::1]:3000", source="broker", action="bind"))
    assert frontend(shop)["local_ports"] == [5432] and frontend(shop)["local_binding"] is True


def test_a_grant_that_would_not_serve_changes_nothing(make_repo):
    policy = f'[network]\ndeny_addresses = ["192.0.2.0/24"]\n{SHOP}'
    repo = make_repo(policy)
    with pytest.raises(Refusal, match="would not lift"):
        grant(repo, connection("192.0.2.7:443"))
    assert repo.read("seisin.toml") == policy and queue(repo)[0].decision is None


def test_an_unknown_id_is_one_clear_error(shop):
    for command in ("grant", "decline"):
        done = shop.cli(command, "r-\udcff")
        assert done.returncode == 2 and r"there is no request r-\xff" in done.stderr


def test_twenty_grants_at_once_all_land(make_repo):
    repo = make_repo("# ours\r\n[roles.frontend]\r\n\r\n# theirs\r\n[roles.backend]\r\n")
    names = {role: {f"{role}/{n}.md" for n in range(10)} for role in ("frontend", "backend")}
    for role, targets in names.items():
        journal(repo, *map(denial, targets), role=role)
    processes = [repo.start("grant", request.id) for request in queue(repo)]
    assert [process.wait() for process in processes] == [0] * 20
    data = (repo.root / "seisin.toml").read_bytes()
    roles = tomllib.loads(data.decode())["roles"]
    assert {role: set(table["writes"]) for role, table in roles.items()} == names
    assert data.count(b"\n") == data.count(b"\r\n") and b"# theirs\r\n[roles.backend]" in data
    assert all(request.decision for request in queue(repo))


def grant_until_killed(repo, id, calls):
    """A child grants, and gets SIGKILL after so many calls into C from the editor and the store."""

    def count(frame, event, _):
        nonlocal calls
        code = frame.f_code
        saving = code.co_name in ("save", "_replace", "transaction", "_record")
        if event == "c_return" and saving and "seisin_linux" in code.co_filename:
            calls -= 1
            if not calls:
                os.kill(os.getpid(), signal.SIGKILL)

    if not (pid := os.fork()):
        try:
            sys.setprofile(count)
            grants.grant(policy_path(repo), state(repo), id)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def test_a_kill_at_any_step_of_a_grant_leaves_a_whole_policy(shop):
    journal(shop, denial(PRICES, "owned"))
    (request,), seen, calls = queue(shop), set(), 1
    while (status := grant_until_killed(shop, request.id, calls)) == -signal.SIGKILL:
        seen.add(tuple(frontend(shop)["writes"]))
        assert sorted(os.listdir(shop.root)) == [".seisin", "seisin.toml", "src"]
        shop.write({"seisin.toml": SHOP})
        calls += 1
    assert seen == {("src/web/**",), ("src/web/**", PRICES)}
    assert status == 0 and queue(shop)[0].status == "granted"
