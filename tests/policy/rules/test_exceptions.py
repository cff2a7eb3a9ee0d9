"""`{ except = … }` in `writes`: what it means, and that a run holds to it."""

import json

import pytest

from seisin_linux.authoring.edit import Addition, add_entries
from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import rules_for

POLICY = """\
[runtime]
generated = ["**/dist/**"]

[roles.core]
writes = [
  "**",
  { except = ["scripts/**", "**/*.gen"] },
  "scripts/bench/**",
  ["**/*.md", { except = "**/NEWS.md" }],
]

[roles.guild]
writes = ["scripts/**", { except = "scripts/bench/**" }]
"""
FILES = dict.fromkeys(["lib/a", "scripts/a", "scripts/bench/a"], "old")


@pytest.mark.parametrize(
    ("path", "owners"),
    [
        ("lib/a", ("core",)),
        ("lib/a.gen", ()),
        ("scripts/a", ("guild",)),
        ("scripts/bench/a.gen", ("core",)),
        ("scripts/a.md", ("core", "guild")),
        ("scripts/NEWS.md", ("guild",)),
        ("NEWS.md", ("core",)),
    ],
)
def test_an_exception_takes_from_what_stands_above_it_in_its_list(tmp_path, path, owners):
    rules = rules_for(parse_policy(POLICY, f"{tmp_path}/seisin.toml"), "core")
    verdict = rules.judge("write", f"{tmp_path}/{path}")
    assert (verdict.owners, verdict.allowed) == (owners, "core" in owners)


def test_no_folder_with_an_exception_in_it_is_granted_whole(tmp_path):
    policy = parse_policy(POLICY, f"{tmp_path}/seisin.toml")
    core, guild = (rules_for(policy, name) for name in ("core", "guild"))
    assert not core.writes_all_of(f"{tmp_path}/lib")
    assert not guild.writes_all_of(f"{tmp_path}/scripts")
    assert guild.writes_all_of(f"{tmp_path}/scripts/other")


@pytest.mark.parametrize(
    ("writes", "cause"),
    [
        ('{ except = "a" }, "**"', "no pattern above it"),
        ('"**", [{ except = "a" }]', "no pattern above it"),
        ('"**", { exept = "a" }', "the one key `except`"),
        ('"**", { except = 3 }', "takes strings"),
        ('"**", { except = "/etc" }', "is absolute"),
        ('"**", [["a"]]', "takes strings, not a list"),
    ],
)
def test_a_malformed_exception_is_refused_with_its_line(tmp_path, writes, cause):
    with pytest.raises(Refusal, match=cause) as caught:
        parse_policy(f"[roles.a]\nwrites = [\n{writes}]\n", f"{tmp_path}/seisin.toml")
    assert caught.value.line == 3


@pytest.mark.parametrize("role", ["core", "guild"])
def test_a_grant_gives_an_excepted_path_back(tmp_path, role):
    (tmp_path / "seisin.toml").write_text(POLICY)
    path = {"core": "scripts/a", "guild": "scripts/bench/a"}[role]
    policy = add_entries(f"{tmp_path}/seisin.toml", [Addition(role, "writes", (path,), "asked")])
    assert rules_for(policy, None).owners(f"{tmp_path}/{path}") == ("core", "guild")


@pytest.mark.parametrize(
    ("role", "allowed", "denied"),
    [
        ("core", "echo x > scripts/bench/a", "echo x > scripts/a"),
        ("core", "mkdir scripts/dist", "mv scripts elsewhere"),
        ("core", "echo x > lib/b", "mv lib/a lib/a.gen"),
        ("guild", "rm scripts/a", "rm scripts/bench/a"),
    ],
)
def test_a_run_holds_to_exceptions(make_repo, role, allowed, denied):
    repo = make_repo(POLICY, FILES)
    assert repo.sh(role, denied).returncode != 0
    assert {name: repo.read(name) for name in FILES} == FILES
    done = repo.sh(role, allowed)
    assert done.returncode == 0 and "not scripts/" in done.stderr, done.stderr


def test_check_lists_exceptions_and_landlock_alone_is_refused_them(make_repo):
    repo = make_repo(POLICY, FILES)
    guild = json.loads(repo.cli("check", "--json").stdout)["roles"][1]
    assert (guild["writes"], guild["except"]) == (["scripts/**"], ["scripts/bench/**"])
    done = repo.sh("guild", "true", "--no-broker")
    assert done.returncode == 2 and "holds an exception, scripts/bench/**" in done.stderr
