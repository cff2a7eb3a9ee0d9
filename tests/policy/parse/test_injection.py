"""`inject_hosts` and `requests` as they are written, and the hosts of a model's key."""

import pytest

from seisin_linux.agents.program import program_for
from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.policy.rules.network.injection import key_hosts
from seisin_linux.policy.rules.profiles import agent_profiles

ROLE = """[keys.providers.p]
command = ["x", "{ref}"]
mode = "inject"
[roles.other]
[roles.a]
network = ["*.test", "b.example:443", "localhost"]
"""
KEYED = 'keys = ["p://shop/api-token"]\n'


def role(text):
    roles = parse_policy(ROLE + text, "/shop/seisin.toml").roles
    assert roles["other"].fault is None
    return roles["a"]


def test_hosts_and_rules_are_read_in_one_spelling():
    rules = 'requests = [" get, Post  A.test./v1/ ", "* b.example:443"]\n'
    found = role(f'{KEYED}{rules}[roles.a.inject_hosts]\nAPI_TOKEN = ["A.test", "b.example:443"]')
    assert found.inject_hosts == (
        ("API_TOKEN", "a.test", 0, 10),
        ("API_TOKEN", "b.example", 443, 10),
    )
    assert [rule[:4] for rule in found.requests] == [
        (("GET", "POST"), "a.test", 0, "/v1"),
        (("*",), "b.example", 443, ""),
    ]
    assert found.unenforceable == ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KEYED, "is injected, but has no hosts"),
        ('inject_hosts.API_TOKEN = ["a.test"]', "names no injected key"),
        (f'{KEYED}key_mode = "env"\ninject_hosts.API_TOKEN = "a.test"', "names no injected key"),
        ('inject_hosts = ["a.test"]', "must be a table"),
        (f"{KEYED}inject_hosts.API_TOKEN = []", "is empty"),
        (f'{KEYED}inject_hosts.API_TOKEN = ["*.test"]', "names no exact host"),
        (f'{KEYED}inject_hosts.API_TOKEN = ["https://a.test"]', "names no exact host"),
        (f'{KEYED}inject_hosts.API_TOKEN = ["c.example"]', "outside the role's network"),
        (f'{KEYED}inject_hosts.API_TOKEN = ["b.example:22"]', "outside the role's network"),
        (f'{KEYED}inject_hosts.API_TOKEN = ["localhost"]', "loopback"),
        ('requests = ["a.test/v1"]', "is not a rule"),
        ('requests = ["GET https://a.test/v1"]', "is not a rule"),
        ('requests = ["GET *.test/v1"]', "names no exact host"),
        ('requests = ["GET a.test/v1/*"]', "wildcard"),
        ('requests = ["GET a.test/v1?a=b"]', "query"),
        ('requests = ["GET a.test/v1/%2e%2e"]', "dot segment"),
        ('requests = ["GET c.example"]', "outside the role's network"),
        ("requests = [1]", "takes strings"),
        (f"requests = {['GET a.test'] * 257}", "limit of 256"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_fault_stops_only_its_role_and_names_its_line(text, cause):
    found = role(text)
    assert cause in found.fault.cause and found.fault.fix
    assert found.fault.line == found.unenforceable[0].line == len((ROLE + text).splitlines())


def model_hosts(tmp_path, env, runtime='model_key = "inject"', role=""):
    policy = parse_policy(f"[runtime]\n{runtime}\n[roles.a]\n{role}", f"{tmp_path}/seisin.toml")
    return [each[:3] for each in key_hosts(rules_for(policy, "a", agent="claude"), env)]


def test_a_models_key_goes_to_its_base_url_alone(tmp_path):
    env = {"ANTHROPIC_API_KEY": "made-up-key", "ANTHROPIC_AUTH_TOKEN": ""}
    assert model_hosts(tmp_path, env) == [("ANTHROPIC_API_KEY", "api.anthropic.com", 443)]
    env["ANTHROPIC_BASE_URL"] = "https://Gate.test:8443/v1"
    assert model_hosts(tmp_path, env) == [("ANTHROPIC_API_KEY", "gate.test", 8443)]
    assert model_hosts(tmp_path, env, runtime="") == []


@pytest.mark.parametrize(
    ("url", "why"),
    [
        *((url, "is not an https:// URL") for url in ("http://a.test", "a.test", "https://[")),
        *((url, "names this machine") for url in ("https://localhost:4000", "http://[::1]:1/v1")),
    ],
)
def test_a_key_that_cannot_be_injected_is_refused_until_the_role_lists_it(tmp_path, url, why):
    env = {"ANTHROPIC_API_KEY": "made-up-key", "ANTHROPIC_BASE_URL": url}
    with pytest.raises(Refusal, match=f"model_key.*ANTHROPIC_API_KEY.*ANTHROPIC_BASE_URL {why}"):
        model_hosts(tmp_path, env)
    assert model_hosts(tmp_path, env, role='env = ["ANTHROPIC_API_KEY"]') == []


def test_the_scripted_model_of_wire_and_trials_needs_no_injection(tmp_path):
    assert model_hosts(tmp_path, program_for("claude").offline("http://127.0.0.1:1").env) == []


def test_each_agent_names_its_model_keys():
    assert [name for name, profile in agent_profiles().items() if not profile.model_keys] == []
