"""What only opencode 2 needs: telling it from opencode 1, its own server, and its database."""

import json
import sqlite3
from contextlib import closing

import pytest

from seisin_linux.policy.rules.profiles import agent_for
from tests.agents.subscription import Subscription
from tests.agents.test_logins import (  # noqa: F401
    LOGINS,
    SEND,
    assert_renewed,
    saved_login,
    subscriber,
    work,
)

DATABASE = f"../home/{LOGINS['opencode2'].file}"
OAUTH = {"type": "oauth", "methodID": "device", "access": "a", "refresh": "r", "expires": 5}
KEY = {"type": "key", "key": "made-up-key"}
TABLES = """
    CREATE TABLE migration (id text PRIMARY KEY, time_completed integer);
    CREATE TABLE kv (key text PRIMARY KEY, value text, time_created integer, time_updated integer);
    CREATE TABLE credential (id text PRIMARY KEY, integration_id text, label text, value text,
        connector_id text, active integer, time_created integer, time_updated integer);
    CREATE TABLE session_v2 (title text);
    INSERT INTO migration VALUES ('1_import_legacy_credentials', 1);
    INSERT INTO session_v2 VALUES ('of the user');
"""
# In opencode's place: it runs its last argument on the role's database.
PROGRAM = '#!/bin/sh\nfor query; do :; done\nexec sqlite3 "$OPENCODE_DB" "$query"\n'


@pytest.fixture
def repo(make_repo):
    repo = make_repo(files={"../bin/opencode2": PROGRAM, DATABASE: "", "src/api/": ""})
    (repo.base / "bin/opencode2").chmod(0o755)
    users(repo, TABLES)
    for id, value in (("oauth", OAUTH), ("key", KEY)):
        users(repo, f"INSERT INTO credential (id, value) VALUES ('{id}', '{json.dumps(value)}')")
    return repo


def users(repo, script=""):
    """The user's logins, after a script has run on their database."""
    with closing(sqlite3.connect(repo.root / DATABASE)) as database:
        database.executescript(script)
        rows = database.execute("SELECT id, value FROM credential")
        return {id: json.loads(value) for id, value in rows}


def roles(repo, query, *flags, role="frontend"):
    done = repo.cli("run", role, *flags, "--", repo.base / "bin/opencode2", "run", query)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_role_gets_the_logins_and_nobodys_sessions(repo):
    everything = "SELECT id FROM credential UNION SELECT title FROM session_v2"
    assert roles(repo, everything) == ["key", "oauth"]
    roles(repo, "INSERT INTO session_v2 VALUES ('planted')")
    users(repo, "DELETE FROM credential WHERE id = 'key'")
    assert roles(repo, everything) == ["oauth", "planted"]
    assert roles(repo, everything, role="backend") == ["oauth"]

    repo.write({"seisin.toml": '[runtime]\nisolate = "home"\n' + repo.read("seisin.toml")})
    assert "oauth" not in roles(repo, "SELECT 1 FROM sqlite_master; " + everything)


def test_a_renewal_that_a_run_left_unsaved_is_saved_by_the_next(repo):
    renew = "UPDATE credential SET value = json_set(value, '$.refresh', 'new', '$.expires', 6)"
    roles(repo, renew)
    assert roles(repo, "SELECT value ->> 'refresh' FROM credential WHERE id = 'oauth'") == ["new"]
    assert users(repo) == {"oauth": OAUTH | {"refresh": "new", "expires": 6}, "key": KEY}


def test_the_supervisor_saves_only_later_tokens_for_a_login_that_is_there(repo):
    def send(*messages):
        command = [repo.python, "-BIc", SEND, json.dumps(messages)]
        done = repo.cli("run", "frontend", "--agent", "opencode2", "--", *command)
        return [json.loads(line)["saved"] for line in done.stdout.splitlines()], users(repo)

    later = OAUTH | {"access": "b", "expires": 6}
    refused = [("key", later), ("new", later), ("oauth", KEY), ("oauth", later | {"expires": 4})]
    assert send(*refused) == ([False] * 4, {"oauth": OAUTH, "key": KEY})
    elsewhere = later | {"methodID": "other", "metadata": {"server": "https://a.example.test"}}
    assert send(("oauth", elsewhere)) == ([True], {"oauth": later, "key": KEY})


def test_the_supervisor_lends_no_login_that_the_role_may_not_read(repo):
    (repo.root / DATABASE).rename(repo.root / "src/api/logins.db")
    (repo.root / DATABASE).symlink_to(repo.root / "src/api/logins.db")
    repo.write({"seisin.toml": repo.read("seisin.toml") + 'private = ["src/api/**"]\n'})
    tables = "SELECT name FROM sqlite_master WHERE name = 'credential'"
    assert (roles(repo, tables), roles(repo, tables, role="backend")) == ([], ["credential"])


@pytest.mark.parametrize("whose", ["user", "role"])
def test_a_damaged_database_is_named(repo, whose):
    if whose == "user":
        repo.write({DATABASE: "damaged " * 99})
    else:
        repo.sh("frontend", 'yes | head -999 > "$OPENCODE_DB"', "--agent", "opencode2")
    done = repo.cli("run", "frontend", "--", repo.base / "bin/opencode2")
    assert done.returncode == 2 and "opencode.db: file is not a database" in done.stderr
    assert "fix:" in done.stderr


def test_the_command_opencode_is_told_apart_by_its_program(programs, tmp_path):
    (tmp_path / "opencode").symlink_to(programs / "opencode2")
    assert agent_for(str(tmp_path / "opencode")) == "opencode2"
    assert agent_for(str(programs / "opencode")) == "opencode"
    assert agent_for(str(tmp_path / "missing/opencode")) == "opencode"


def test_real_runs_stay_out_of_the_users_background_server(make_agent, programs):
    agent = make_agent("opencode2", user="user")
    repo = agent.repo
    repo.write({"../first/": ""})
    (repo.base / "first/opencode").symlink_to(programs / "opencode2")
    repo.env["PATH"] = f"{repo.base}/first:{repo.env['PATH']}"
    steps = {"foreign": agent.shell("echo x > src/api/new.js")}
    # As a user types it.
    wrap = ["sh", "-c", 'opencode run "$3"', "sh"]
    assert repo.call("opencode", "service", "start").returncode == 0
    try:
        session = agent.session(steps, run=["--agent", "opencode2"], wrap=wrap)
    finally:
        repo.call("opencode", "service", "stop")
    assert "src/api/new.js: it belongs to backend" in session.told["foreign"]
    assert [event["target"] for event in agent.to_act_on()] == ["src/api/new.js"]


def test_real_programs_of_both_versions_load_each_others_wired_plugin(make_agent):
    repo = make_agent("opencode2", user="user").repo
    for name in ("opencode", "opencode2"):
        repo.cli("wire", name, env={"PATH": str(repo.bin)})
    for name in ("opencode", "opencode2"):
        assert "the hook fired" in repo.cli("wire", name, "--check").stdout
        assert "failed to load plugin" not in repo.read(
            "../home/.local/share/opencode/log/opencode.log"
        )


def test_real_roles_use_a_login_that_another_has_renewed(subscriber):  # noqa: F811
    agent = subscriber("opencode2")
    with Subscription(agent.repo.base) as server:
        first = work(agent, server)
        assert_renewed(agent, server, first)
        server.turns.clear()
        assert_renewed(agent, server, work(agent, server, role="backend"))


def test_real_sessions_take_up_a_renewal_that_happens_meanwhile(subscriber):  # noqa: F811
    agent = subscriber("opencode2")

    def renew_outside(turns):
        if len(turns) > 1:
            return "Done."
        server.access_token = "renewed-outside"
        change = "json_set(value, '$.access', 'renewed-outside', '$.expires', 9000000000000)"
        agent.repo.call("sqlite3", agent.login, f"UPDATE credential SET value = {change}")
        return agent.shell("true")

    with Subscription(agent.repo.base) as server:
        server.script = renew_outside
        done = work(agent, server)
    assert (done.returncode, len(server.turns)) == (0, 2), done.stderr
    assert "renewed-outside" in saved_login(agent)
