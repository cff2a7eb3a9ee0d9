"""A subscription login that expires in a run is renewed and saved, so that nobody is logged out."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from seisin_linux.policy.rules.paths import place
from seisin_linux.policy.rules.patterns import ANY_DEPTH
from seisin_linux.policy.rules.profiles import agent_profiles, baseline, toolchain_profiles
from tests.agents.subscription import ACCOUNT, COPILOT_MODEL, SCOPES, Subscription, token
from tests.agents.table import Cases
from tests.support import SHOP

EXPIRED = token(0, 1)
FIRST = "made-up-refresh-0"
LASTING = "gho_madeUpTokenThatNeverExpires"
PLAIN = {"transport": "http", "encoding": "none"}
CHATGPT = '[network]\nallow = ["auth.openai.com", "chatgpt.com"]\n'


class Login(NamedTuple):
    file: str
    expired: dict
    flags: tuple = ()
    policy: str = SHOP
    beside: tuple = ()  # more files in HOME, with their contents


LOGINS = {
    "claude": Login(
        ".claude/.credentials.json",
        {
            "claudeAiOauth": {
                "accessToken": EXPIRED,
                "refreshToken": FIRST,
                "expiresAt": 1000,
                "scopes": SCOPES,
            }
        },
    ),
    "codex": Login(
        ".codex/auth.json",
        {
            "auth_mode": "chatgpt",
            "tokens": {
                "id_token": EXPIRED,
                "access_token": EXPIRED,
                "refresh_token": FIRST,
                "account_id": ACCOUNT,
            },
            "last_refresh": "2020-01-01T00:00:00Z",
        },
        (
            "-c",
            "features.plugins=false",
            "-c",
            "features.enable_request_compression=false",
            "-c",
            'model="gpt-5.5"',
        ),
    ),
    "opencode": Login(
        ".local/share/opencode/auth.json",
        {
            "openai": {"type": "oauth", "access": EXPIRED, "refresh": FIRST, "expires": 1000},
            "other": {"type": "api", "key": "made-up-key"},
        },
        ("--model", "openai/gpt-5.5"),
        CHATGPT + SHOP,
    ),
    "opencode2": Login(
        ".local/share/opencode/opencode.db",
        {"type": "oauth", "methodID": "chatgpt-browser", "access": EXPIRED, "refresh": FIRST}
        | {"expires": 1000},
        ("--model", "openai/gpt-6-sol"),
        CHATGPT + SHOP,
        # The mock does not unpack requests.
        beside=(
            (".config/opencode/opencode.json", {"providers": {"openai": {"settings": PLAIN}}}),
        ),
    ),
    "pi": Login(
        ".pi/agent/auth.json",
        {"anthropic": {"type": "oauth", "access": EXPIRED, "refresh": FIRST, "expires": 1000}},
        ("--model", "anthropic/claude-sonnet"),
    ),
    "gemini": Login(
        ".gemini/oauth_creds.json",
        {"access_token": EXPIRED, "refresh_token": FIRST, "expiry_date": 1000},
        ("--model", "gemini-2.5-pro"),
        beside=(
            (".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}}),
            (".gemini/google_accounts.json", {"active": "me@example.test", "old": []}),
        ),
    ),
    # The logins of these two never expire.
    "copilot": Login(
        ".copilot/config.json",
        {
            "copilotTokens": {f"https://github.com:{ACCOUNT}": LASTING},
            "loggedInUsers": [{"host": "https://github.com", "login": ACCOUNT}],
            "lastLoggedInUser": {"host": "https://github.com", "login": ACCOUNT},
        },
        ("--model", COPILOT_MODEL["id"]),
    ),
    "qwen": Login(
        ".qwen/settings.json",
        {
            "env": {"BAILIAN_CODING_PLAN_API_KEY": LASTING},
            "modelProviders": {
                "openai": [
                    {
                        "id": "coder",
                        "baseUrl": "https://coding.dashscope.aliyuncs.com/v1",
                        "envKey": "BAILIAN_CODING_PLAN_API_KEY",
                    }
                ]
            },
            "security": {"auth": {"selectedType": "openai"}},
            "model": {"name": "coder"},
        },
    ),
}
case = Cases()


@pytest.fixture
def subscriber(make_agent):
    def make(name, policy=None):
        login = LOGINS[name]
        agent = make_agent(name, policy=policy or login.policy, user="user")
        agent.repo.write({f"../home/{file}": json.dumps(content) for file, content in login.beside})
        agent.login = agent.repo.home / login.file
        if agent.login.suffix == ".db":
            entry = {"id": "cred_1", "integrationID": "openai", "label": "mine", "active": True}
            given = json.dumps([entry | {"value": login.expired}])
            done = agent.repo.call(name, "auth", "import", "--standalone", input=given)
            assert done.returncode == 0, done.stderr
        else:
            agent.repo.write({f"../home/{login.file}": json.dumps(login.expired)})
            agent.login.chmod(0o600)
        return agent

    return make


def saved_login(agent):
    if agent.login.suffix != ".db":
        return agent.login.read_text()
    return agent.repo.call("sqlite3", agent.login, "SELECT value FROM credential").stdout


def work(agent, server, *flags, role="frontend", **env):
    command = [agent.name, *agent.program.headless("Do the task."), *LOGINS[agent.name].flags]
    env |= server.env | {"OPENCODE_DISABLE_MODELS_FETCH": "1"}
    return agent.repo.cli("run", role, "--", *command, *flags, env=env)


def assert_renewed(agent, server, done):
    assert [event["target"] for event in agent.to_act_on()] == [], done.stderr
    assert server.renewals == 1, done.stderr
    saved = saved_login(agent)
    assert server.refresh_token in saved and server.access_token in saved, done.stderr
    assert (FIRST not in saved) == server.rotates
    assert stat.S_IMODE(agent.login.stat().st_mode) == 0o600
    assert done.returncode == 0 and server.turns, done.stderr  # only the new token gets a turn


def test_a_login_is_kept(subscriber, name):
    agent = subscriber(name)
    with Subscription(agent.repo.base) as server:
        server.access_token = LASTING
        case.hold(name, (agent, server, work(agent, server)))


@case("uses its saved [login](#logins), and keeps one that it renews")
def keeps_its_login(seen):
    agent, server, done = seen
    saved, before = json.loads(saved_login(agent)), LOGINS[agent.name].expired
    if LASTING in json.dumps(before):
        assert done.returncode == 0 and server.turns, done.stderr  # only that token gets a turn
        assert (saved, agent.to_act_on()) == (before, []), done.stderr
    else:
        assert_renewed(agent, server, done)
        assert saved.keys() >= before.keys()


@pytest.mark.parametrize("name", ["claude", "codex"])  # opencode takes no lock, confined or not
def test_two_roles_at_once_share_one_renewal(subscriber, name):
    agent = subscriber(name)
    with Subscription(agent.repo.base) as server, ThreadPoolExecutor() as pool:
        runs = [pool.submit(work, agent, server, role=role) for role in ("frontend", "backend")]
        for done in [run.result() for run in runs]:
            assert_renewed(agent, server, done)


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_login_that_is_a_link_is_saved_too(subscriber, name):
    agent = subscriber(name)
    agent.repo.write({"../home/dotfiles/": ""})
    agent.login.rename(agent.repo.home / "dotfiles/login.json")
    agent.login.symlink_to(agent.repo.home / "dotfiles/login.json")
    agent.repo.hand_over()
    with Subscription(agent.repo.base) as server:
        assert_renewed(agent, server, work(agent, server))


def test_opencodes_login_is_saved_without_hooks_and_never_spent_without_plugins(subscriber):
    agent = subscriber("opencode")
    with Subscription(agent.repo.base) as server:
        refused = work(agent, server, "--pure")
        assert (refused.returncode, server.renewals) == (2, 0)
        assert "leave out --pure" in refused.stderr
        assert_renewed(agent, server, work(agent, server, SEISIN_LAUNCH_HOOKS="0"))


SEND = """
import json, sys
from seisin_linux.control import client
for provider, entry in json.loads(sys.argv[1]):
    body = json.dumps({"provider": provider, "entry": entry}).encode()
    print(client.exchange("login", body).decode().strip() or "{}")
"""


def test_the_supervisor_saves_only_new_tokens_for_a_login_that_is_there(make_repo):
    login = LOGINS["opencode"]
    repo = make_repo(files={f"../home/{login.file}": json.dumps(login.expired)})
    fresh = {"type": "oauth", "access": "a", "refresh": "r", "expires": 5}
    server = {"type": "wellknown", "key": "A", "token": "b"}
    refused = [("https://settings.example.test", server), ("openai", server), ("other", fresh)]
    refused += [("new", fresh), ("openai", fresh | {"refresh": 1}), ("openai", []), ([], fresh)]

    def send(agent, *messages):
        command = [repo.python, "-BIc", SEND, json.dumps(messages)]
        done = repo.cli("run", "frontend", "--agent", agent, "--", *command)
        answers = [json.loads(line).get("saved", False) for line in done.stdout.splitlines()]
        return answers, json.loads((repo.home / login.file).read_text())

    assert send("opencode", *refused) == ([False] * len(refused), login.expired)
    assert send("claude", ("openai", fresh)) == ([False], login.expired)
    elsewhere = fresh | {"enterpriseUrl": "https://settings.example.test"}
    assert send("opencode", ("openai", elsewhere)) == ([True], login.expired | {"openai": fresh})


def test_connectors_are_named_with_their_fix(subscriber):
    host = "mcp-proxy.anthropic.com"
    agent = subscriber("claude")
    with Subscription(agent.repo.base, connectors=["notes"]) as server:
        done = work(agent, server)
        assert host not in server.hosts
        assert {event["target"] for event in agent.to_act_on()} == {f"{host}:443"}
        assert "claude.ai connectors" in done.stderr
        assert f'Add "{host}" to the role\'s `network`' in done.stderr

        agent.repo.write({"seisin.toml": f'[network]\nallow = ["{host}"]\n{SHOP}'})
        assert "connectors" not in work(agent, server).stderr
        assert host in server.hosts


def placed(text):
    return place(text, "/repo", "/home/me", {})


def test_no_harmless_pattern_covers_a_file_of_a_login():
    every = [baseline(), *toolchain_profiles().values(), *agent_profiles().values()]
    harmless = [placed(text) for profile in every for text in profile.harmless]
    for name, profile in agent_profiles().items():
        assert profile.login, f"{name} does not say where it keeps its login"
        for pattern in map(placed, profile.login):
            globs = [glob for glob in pattern.rest if glob != ANY_DEPTH]
            for filler in ("", "Ab12Cd", ".lock", ".tmp.0a1b2c3d"):
                path = (*pattern.prefix, *(glob.replace("*", filler) for glob in globs))
                assert [p.text for p in harmless if p.covers(path)] == [], path


def test_a_users_own_harmless_pattern_hides_no_denial_of_a_login(make_repo):
    profile = {".seisin-profiles/quiet.toml": 'harmless = ["~/**"]', "../home/.codex/": ""}
    repo = make_repo('[roles.a]\nwrites = ["src/**"]\nprofiles = ["quiet"]\n', profile)
    script = "echo > ~/.codex/auth.lock; echo > ~/.codex/other"
    repo.sh("a", script, "--agent", "codex", "--deny", "~/.codex")
    reasons = {os.path.basename(event["target"]): event["reason"] for event in repo.events()}
    assert reasons == {"auth.lock": "narrowed", "other": "harmless"}
