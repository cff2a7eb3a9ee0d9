import json
import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import seisin_linux
from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import locate, rules_for
from tests.policy.rules.test_patterns import SMALL, globs, naive

POLICY = """\
[keys]
dir = ".secrets"
[keys.providers.own]
command = ["tools/get-key", "{ref}"]
[roles.all]
writes = ["**"]
[roles.web]
writes = ["src/web/**", "*.md"]
never_writes = ["src/web/generated", "notes/x"]
keys = ["web.txt"]
control_files = ["ide"]
advice = ["src/api/*.env => Use config.local.json."]
[roles.api]
writes = ["src/api/**", "data/app.sqlite"]
private = ["notes"]
commit = true
"""


@pytest.fixture
def repo(make_repo, monkeypatch):
    repo = make_repo(POLICY, {".secrets/web.txt": "w", ".secrets/api.txt": "a", "src/api/": ""})
    repo.commit_all()
    monkeypatch.setenv("HOME", str(repo.home))
    return repo


def rules(repo, role, text=POLICY, **options):
    return rules_for(parse_policy(text, f"{repo.root}/seisin.toml"), role, **options)


def judge(repo, role, action, path, text=POLICY, **options):
    return rules(repo, role, text, **options).judge(action, locate(str(path), str(repo.root)))


@pytest.mark.parametrize(
    ("role", "action", "path", "allowed", "reason", "owners"),
    [
        ("web", "write", "src/web/a.js", True, "territory", "all web"),
        ("web", "write", "src/api/a.js", False, "owned", "all api"),
        ("web", "write", "src/web/generated/a.js", False, "never_writes", "all"),
        ("web", "write", "notes/x", False, "private", "all api"),
        ("all", "write", "notes/x", False, "private", "all api"),
        ("api", "write", "notes/x", True, "territory", "all api"),
        ("api", "write", "data/app.sqlite-wal", True, "territory", "all api"),
        ("api", "write", ".git/objects/ab/cd", True, "git", "all"),
        ("web", "write", ".git/index.lock", False, "git", "all"),
        ("all", "write", "../elsewhere", False, "outside", ""),
        ("web", "write", "/tmp/file", True, "scratch", ""),
        ("web", "read", "src/api/a.js", True, "readable", "all api"),
        ("all", "read", "notes/x", False, "private", "all api"),
        ("api", "read", "notes/x", True, "readable", "all api"),
        ("web", "read", ".secrets/web.txt", True, "key", "all"),
        ("api", "read", ".secrets/web.txt", False, "key", "web"),
        ("web", "read", ".secrets/api.txt", False, "key", ""),
    ],
)
def test_the_order_of_a_verdict(repo, role, action, path, allowed, reason, owners):
    assert judge(repo, role, action, path)[:3] == (allowed, reason, tuple(owners.split()))


def test_protected_paths_stay_shut_to_a_role_that_writes_everything(repo):
    shut = """seisin.toml .seisin/journal.db .secrets/web.txt tools/get-key .git/hooks/pre-commit
        .git/config .git/commondir .git/objects/info/alternates .claude/settings.json .codex/x
        .opencode/x opencode.json .mcp.json .envrc .vscode/tasks.json .cursor/x .idea/x
        .windsurf/x .seisin-profiles/x.toml sub/.envrc"""
    for path in (*shut.split(), seisin_linux.__file__):
        assert judge(repo, "all", "write", path)[:2] == (False, "protected"), path
    for path in ("CLAUDE.md", "tools/other", ".gitignore"):
        assert judge(repo, "all", "write", path).allowed, path


def test_commit_opens_gits_data_and_nothing_else_of_its_folder(repo):
    for name in [
        "HEAD",
        "ORIG_HEAD",
        "index.lock",
        "refs/heads/x",
        "logs/HEAD",
        "packed-refs",
        "COMMIT_EDITMSG",
    ]:
        assert judge(repo, "api", "write", f".git/{name}").allowed, name
    for name in ["config", "hooks/x", "commondir", "objects/info/alternates", "info/attributes"]:
        assert not judge(repo, "api", "write", f".git/{name}").allowed, name


def test_control_files_open_a_family_only_inside_the_territory(repo):
    text = '[protect]\ninstructions = true\n[roles.a]\nwrites = "**"\ncontrol_files = "ide"\n'
    assert judge(repo, "a", "write", ".vscode/x", text).allowed
    assert judge(repo, "a", "write", "AGENTS.md", text).reason == "protected"
    assert judge(repo, "web", "write", ".vscode/x").reason == "owned"


def test_what_gits_config_points_at_is_protected(repo):
    assert judge(repo, "all", "write", "githooks/pre-push").allowed
    repo.git("config", "core.hooksPath", "githooks")
    repo.git("config", "include.path", "../shared.gitconfig")
    for path in ("githooks/pre-push", "shared.gitconfig"):
        assert judge(repo, "all", "write", path).reason == "protected"


def test_only_repositories_that_git_names_count_as_nested(repo):
    repo.git("worktree", "add", "-q", "linked")
    subprocess.run(["git", "init", "-q", repo.root / "stray"], check=True)
    for path in ("linked/.git", "linked/.claude/x"):
        assert judge(repo, "all", "write", path).reason == "protected"
    assert judge(repo, "all", "write", "stray/.git/config").allowed


def test_a_path_is_judged_where_it_really_is(repo):
    os.symlink("api", repo.root / "src/web")
    assert judge(repo, "web", "write", "src/web/a.js")[:3] == (False, "owned", ("all", "api"))


def test_a_verdict_names_its_rule_and_any_roles_advice(repo):
    verdict = judge(repo, "web", "write", "src/web/generated/x")
    assert (verdict.line, verdict.rule) == (9, "src/web/generated")
    assert judge(repo, "web", "write", "src/api/a.env").advice == ("Use config.local.json.",)
    assert judge(repo, "api", "write", "src/api/a.env").advice == ()


def test_only_and_deny_narrow_and_never_widen(repo):
    narrowing = {"only": ["src/web/a", "src/api"], "deny": ["src/web/a/held"]}
    paths = ("src/web/a/x", "src/web/b", "src/web/a/held", "src/api/x")
    reasons = [judge(repo, "web", "write", path, **narrowing).reason for path in paths]
    assert reasons == ["territory", "narrowed", "narrowed", "owned"]


def test_isolation_hides_credentials(repo):
    key = repo.home / ".ssh/id"
    assert judge(repo, "a", "read", key, "[roles.a]").allowed
    assert not judge(repo, "a", "read", key, "runtime.isolate = 'credentials'\n[roles.a]").allowed


def test_reading_can_be_held_to_the_territory(repo):
    text = "runtime.read = 'territory'\n[roles.a]\nreads = '~/$DATA/**'"
    paths = ("README.md", "/usr/bin/env", repo.home / "docs/x", repo.home / "other")
    found = [judge(repo, "a", "read", p, text, variables={"DATA": "docs"}).allowed for p in paths]
    assert found == [True, True, True, False]


def test_scratch_does_not_open_a_repository_that_lies_in_it(make_repo):
    repo = make_repo(under="/tmp")
    assert judge(repo, "a", "write", "x", "[roles.a]").reason == "unowned"
    assert judge(repo, "a", "write", "/tmp/other", "[roles.a]").allowed


def test_unknown_roles_and_profiles_get_the_likely_word(repo):
    with pytest.raises(Refusal, match="did you mean `web`"):
        rules(repo, "webb")
    with pytest.raises(Refusal, match=r"(?s)toml:2: .*did you mean `python`"):
        rules(repo, "a", "[roles.a]\nprofiles = 'pyhton'")


def test_a_repositorys_own_profile_grants_its_paths(repo):
    repo.write({".seisin-profiles/gradle.toml": 'writes = ["~/.gradle/**"]'})
    cache = repo.home / ".gradle/x"
    assert judge(repo, "a", "write", cache, "[roles.a]\nprofiles = 'gradle'").reason == "profile"
    assert judge(repo, "a", "write", cache, "[roles.a]").reason == "outside"


roles = st.fixed_dictionaries(
    {"writes": st.lists(globs, max_size=3), "never_writes": st.lists(globs, max_size=2)}
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.tuples(roles, roles), st.sampled_from([None, "a", "b/ab"]))
def test_writes_agree_with_a_naive_reading_of_the_policy(repo, drawn, private):
    team = {"me": drawn[0], "you": drawn[1] | {"private": [private] if private else []}}
    text = "".join(
        f"[roles.{name}]\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in keys.items())
        for name, keys in team.items()
    )
    mine = rules(repo, "me", text)
    for path in SMALL[1:]:

        def listed(name, *keys, path=path):
            return any(naive(glob, path) for key in keys for glob in team[name].get(key, []))

        owners = [
            n for n in team if listed(n, "writes", "private") and not listed(n, "never_writes")
        ]
        order = {
            "private": listed("you", "private"),
            "never_writes": listed("me", "never_writes"),
            "territory": "me" in owners,
            "owned": owners,
            "unowned": True,
        }
        reason = next(word for word, applies in order.items() if applies)
        found = mine.judge("write", "/".join((str(repo.root), *path)))
        assert found[:3] == (reason == "territory", reason, tuple(owners))


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(globs, min_size=2, max_size=5))
def test_a_verdict_does_not_depend_on_those_asked_before(repo, drawn):
    """Verdicts are remembered by folder."""
    ours, theirs = json.dumps(drawn[1:]), json.dumps(drawn[:1])
    text = f"[roles.a]\nwrites = {ours}\n[roles.b]\nwrites = {theirs}\n"
    used = rules(repo, "a", text)
    paths = [f"{repo.root}/{'/'.join(names)}" for names in SMALL if names]
    paths += [f"{repo.base}/other", str(repo.root), f"{repo.root}/.envrc", f"{repo.root}/other"]
    assert [used.judge("write", path) for path in paths] == [used._judge("write", p) for p in paths]


def test_the_file_behind_a_key_reference_names_its_holder_and_stays_shut_to_it(repo):
    text = '[roles.a]\nkeys = ["file://.env#TOKEN"]\n[roles.b]\nwrites = ["src/**"]\n'
    for role in "ab":
        assert rules(repo, role, text).judge("read", f"{repo.root}/.env")[:3] == (
            False,
            "key",
            ("a",),
        )
        assert rules(repo, role, text).judge("read", f"{repo.root}/.env.example").allowed


def test_more_includes_than_can_be_protected_are_refused(repo):
    config = repo.root / ".git/config"
    includes = [f"[include]\npath = ../shared-{n}\n" for n in range(101)]
    config.write_text("".join(includes[:100]))
    assert rules(repo, "all").judge("write", f"{repo.root}/shared-99").reason == "protected"
    config.write_text("".join(includes))
    with pytest.raises(Refusal, match="limit of 100 files"):
        rules(repo, "all")


def test_a_profile_of_ones_own_adds_temporary_names(tmp_path):
    (tmp_path / ".seisin-profiles").mkdir()
    (tmp_path / ".seisin-profiles/tool.toml").write_text(r"temporary = ['(?i)(.+)\.(new|old)']")
    text = '[roles.with]\nprofiles = ["tool"]\n[roles.without]\n'
    policy = parse_policy(text, str(tmp_path / "seisin.toml"))
    names = ("/a/b.NEW", "/a/b~", "/a/.b.swp", "/a/b12.tmp", "/a/sedAb12Cd", "/a/b")
    shipped = ["/a/b", "/a/b", "/a/b", "", None]
    for role, own in (("with", "/a/b"), ("without", None)):
        assert list(map(rules_for(policy, role).stands_for, names)) == [own, *shipped]
