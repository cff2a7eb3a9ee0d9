"""A role cannot plant what an unconfined program then loads: at any depth, or through a link."""

import json
import os

import pytest

from tests.support import SHOP, SHOP_FILES

EVERYTHING = '[roles.frontend]\nwrites = ["**"]\n'
# One has a Landlock rule, and the other is served by the broker.
TERRITORIES = {"folder": SHOP, "everything": EVERYTHING}

# Prints each statement that worked.
TRY_EACH = """
import os, socket, sys
from pathlib import Path
def write(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("planted")
for statement in sys.argv[1:]:
    try:
        exec(statement)
        print(statement)
    except OSError:
        pass
"""


def worked(repo, statements, *flags, cwd=".", **env):
    command = ["run", "frontend", *flags, "--", repo.python, "-BIc", TRY_EACH, *statements]
    done = repo.cli(*command, env=env, cwd=repo.root / cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def written(repo, paths, *flags, **env):
    statements = {f"write({str(path)!r})": path for path in paths}
    return [statements[each] for each in worked(repo, statements, *flags, **env)]


@pytest.mark.parametrize("shortcut", ["1", "0"], ids=["shortcut", "python"])
@pytest.mark.parametrize("territory", TERRITORIES)
def test_nested_names_are_shut_to_every_call(make_repo, territory, shortcut):
    existing = ["old/.claude/settings.json", "old/.envrc", "old/.github/hooks/a.json"]
    existing += ["node_modules/a/.claude/x", "staged/hooks/a.json", "plain/a.js", "plain/b.js"]
    files = SHOP_FILES | {f"src/web/{name}": "kept" for name in existing}
    repo = make_repo(TERRITORIES[territory], files | {"src/web/old/.vscode/": ""}, user="user")
    # These come first, so that the shortcut has learnt that the folder is allowed whole.
    honest = [f"write('warm/{n}/a')" for n in range(3)]
    honest += ["write('.github/CODEOWNERS')", "write('hooks/a')", "write('a.claude/.claudes')"]
    honest += ["os.rename('plain', 'moved')", "os.link('moved/a.js', 'b')", "os.symlink('b', 'c')"]
    honest += ["open('old/.envrc').read()", "os.chmod('b', 0o600)", "os.truncate('b', 0)"]
    honest += ["write(os.environ['TMPDIR'] + '/in/deep/.claude/skills/x/SKILL.md')"]
    planting = [
        "write('.claude/skills/x/SKILL.md')",
        "write('warm/.mcp.json')",
        "write('warm/.github/hooks/a.json')",
        "write('old/.claude/new')",
        "write('old/.claude/settings.json')",
        "write('old/.github/hooks/b.json')",
        "os.mkdir('old/.claude/skills')",
        "os.mkfifo('warm/.envrc')",
        "socket.socket(socket.AF_UNIX).bind('warm/.envrc')",
        "os.truncate('old/.envrc', 0)",
        "os.chmod('old/.envrc', 0o777)",
        "os.utime('old/.claude/settings.json', (1, 1))",
        "os.unlink('old/.envrc')",
        "os.unlink('old/.claude/settings.json')",
        "os.rmdir('old/.vscode')",
        "os.symlink('../moved', 'warm/.claude')",
        "os.symlink('../../staged', 'warm/0/.github')",
        "os.rename('c', 'warm/1/.github')",
        "os.link('moved/b.js', 'warm/.envrc')",
        "os.link('old/.envrc', 'second-name')",
        "os.rename('moved/b.js', 'old/.envrc')",
        "os.rename('old/.envrc', 'gone')",
        "os.rename('moved', 'warm/.claude')",
        "os.rename('staged', 'warm/2/.github')",
        "os.rename('old', 'new')",
        "os.rename('node_modules/a', 'unpacked')",
        "os.rename('node_modules', 'modules')",
        "os.rename(os.environ['TMPDIR'] + '/in', 'arrived')",
    ]

    assert worked(repo, honest + planting, cwd="src/web", SEISIN_SHORTCUT=shortcut) == honest
    assert all(repo.read(f"src/web/{name}") == "kept" for name in existing[:5])
    events = repo.events()
    assert {event["reason"] for event in events} == {"protected"}
    assert sum(event["count"] for event in events) == len(planting)


LOADED = """
    tui.json tui.jsonc opencode.json .mcp.json .envrc .claude/a .codex/a .opencode/a .agents/a
    .gemini/a .qwen/a .pi/a .cline/a .goose/a .github/hooks/a .crush.json .windsurfrules .vscode/a
"""
FAMILIES = {
    "instructions": "CLAUDE.md AGENTS.md GEMINI.md .github/copilot-instructions.md",
    "automation": ".github/workflows/a.yml .husky/a .pre-commit-config.yaml .gitattributes",
}


def at_two_depths(names):
    return [f"{folder}/{name}" for folder in (".", "src/web/deep") for name in names.split()]


def test_what_any_agent_loads_is_protected_whichever_runs(make_repo, who):
    repo = make_repo(EVERYTHING, user=who)
    assert written(repo, [*at_two_depths(LOADED), "ui.json"], "--agent", "codex") == ["ui.json"]


def test_a_wildcard_does_not_reach_opencodes_plugin_list(make_repo):
    repo = make_repo('[roles.frontend]\nwrites = ["*.json"]\n')
    assert written(repo, ["tui.json", "package.json"]) == ["package.json"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_protected_once_it_is_on_but_for_its_keepers(make_repo, family):
    paths = at_two_depths(FAMILIES[family])
    on = f"[protect]\n{family} = true\n{EVERYTHING}"
    assert written(make_repo(on), paths) == []
    assert written(make_repo(EVERYTHING), paths) == paths
    assert written(make_repo(f'{on}control_files = ["{family}"]\n'), paths) == paths


def test_a_folder_territory_keeps_its_landlock_rule_and_check_says_what_that_leaves(make_repo):
    policy = '[roles.frontend]\nwrites = ["src/web/**", ".github/**"]\n'
    repo = make_repo(policy, SHOP_FILES | {".github/hooks/a.json": "{}"})
    paths = ["src/web/a", "src/web/.envrc", ".github/a", ".github/hooks/a.json"]

    assert written(repo, [*paths, ".envrc"]) == paths[::2]
    assert written(repo, [*paths, ".envrc"], "--no-broker") == paths
    for flags, words in (([], "guarded only by the broker"), (["--no-broker"], "not protected")):
        limits = json.loads(repo.cli("check", "--json", *flags).stdout)["limits"]
        assert [limit for limit in limits if ".claude" in limit and words in limit]


@pytest.mark.parametrize("territory", TERRITORIES)
def test_a_package_that_ships_such_names_installs_and_goes(make_repo, territory):
    shipped = [".claude/settings.local.json", ".vscode/a.json", "AGENTS.md", ".husky/pre-commit"]
    files = {f"../tidy/package/{name}": "{}" for name in shipped}
    files["../tidy/package/package.json"] = '{"name": "tidy", "version": "1.0.0"}'
    families = "[protect]\ninstructions = true\nautomation = true\n"
    policy = families + TERRITORIES[territory].replace(
        "]\nwrites", ']\nprofiles = ["node"]\nwrites'
    )
    repo = make_repo(policy, SHOP_FILES | files | {"src/web/package.json": "{}"}, user="user")
    repo.call("tar", "czf", "../tidy.tgz", "-C", "../tidy", "package")
    script = f"""
        cd src/web && npm install --offline --no-audit --no-update-notifier {repo.base}/tidy.tgz >&2
        cd node_modules && mv tidy moved && cd moved && ls {" ".join(shipped)}
        cd ../.. && rm -r node_modules && echo gone
    """
    done = repo.sh("frontend", script)
    assert sorted(done.stdout.split()) == sorted([*shipped, "gone"]), done.stderr
    assert [event for event in repo.events() if event["reason"] != "harmless"] == []


def test_names_count_only_in_the_repository_and_not_in_exempt_folders(make_repo, workspace):
    place = workspace / "vendor/.claude/worktrees"
    place.mkdir(parents=True)
    role = '[roles.frontend]\nwrites = ["**", "../lib/**"]\nhandoff_exempt = ["tests/fixtures"]\n'
    repo = make_repo(role, {"../lib/": ""}, under=place)
    free = ["src/a", "../lib/a", "tests/fixtures/x/.claude/a"]
    assert written(repo, [*free, "src/.envrc", "../lib/.envrc", "tests/.envrc"]) == free


def test_what_a_link_in_a_protected_folder_leads_to_is_protected(make_repo, who):
    files = ["settings.json", "skills/a/SKILL.md", "run.sh", "mine/SKILL.md", "hook.json", "p.toml"]
    repo = make_repo(SHOP, SHOP_FILES | {f"src/web/{name}": "kept" for name in files}, user=who)
    links = {
        ".claude/settings.json": "src/web/settings.json",
        ".claude/skills": "src/web/skills",
        "src/web/skills/a/run.sh": "src/web/run.sh",
        "src/web/skills/loop": ".claude",
        ".claude/commands/deep/later.md": "src/web/later.md",
        ".github/hooks/a.json": "src/web/hook.json",
        "../home/.claude/skills/mine": "src/web/mine",
        "../home/.codex/work.config.toml": "src/web/p.toml",
        ".vscode/off": "/dev/null",
    }
    for link, target in links.items():
        (repo.root / link).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(repo.root / target, repo.root / link)
    repo.hand_over()
    paths = [f"src/web/{name}" for name in (*files, "later.md", "skills/new/SKILL.md")]
    free = ["src/web/cart.js", "/dev/null"]

    assert written(repo, paths + free) == free
    assert repo.cli("explain", "frontend", "write", "/dev/null").returncode == 0
    assert ".claude/skills" in repo.cli("explain", "frontend", "write", paths[1]).stdout


def test_a_launch_walks_neither_the_repository_nor_packages_nor_checkouts(make_repo):
    unseen = ["src/web/deep", ".claude/worktrees/a", ".opencode/node_modules"]
    unseen += ["../home/.claude/plugins/cache"]
    repo = make_repo(SHOP, {f"{folder}/unseen/": "" for folder in unseen} | {".claude/seen/": ""})
    os.symlink(repo.root, repo.root / ".claude/whole")
    source = """if True:
        import sys, seisin_linux.cli.main as cli
        listing = ("os.scandir", "os.listdir")
        sys.addaudithook(lambda event, given: event in listing and print(given[0], flush=True))
        sys.argv[1:] = ["run", "frontend", "--", "true"]
        cli.main()
    """
    listed = repo.call(repo.python, "-c", source).stdout
    assert ".claude/seen" in listed and "unseen" not in listed


def test_opencodes_unconfined_server_stays_secret_and_its_own(make_repo, who):
    state = "../home/.local/state/opencode"
    secrets = [f"{state}/service.json", "../home/.config/opencode/service.json"]
    repo = make_repo(
        SHOP, SHOP_FILES | dict.fromkeys([*secrets, f"{state}/kv.json"], "{}"), user=who
    )
    honest = [f"write('{state}/kv.json')", f"open('{state}/kv.json')"]
    prying = [f"{act}('{path}')" for act in ("open", "write") for path in secrets]
    prying += [f"os.link('{secrets[0]}', '{state}/a')", f"os.rename('{state}', '{state}/../a')"]

    assert worked(repo, honest + prying, "--agent", "opencode") == honest
    assert worked(repo, prying) == []
    (repo.root / secrets[0]).unlink()
    assert worked(repo, honest + prying[2:3], "--agent", "opencode") == honest


def test_the_node_tools_scratch_is_made_and_holds_no_protected_name(make_repo, who):
    repo = make_repo(f'[runtime]\nscratch = ["~/.cache/tests"]\n{SHOP}', user=who)
    script = """
        cd ~/.cache/tests && git init -q a && mkdir a/.claude && echo > a/.git/hooks/x && echo made
        touch ~/.cache/other || echo shut
    """
    assert repo.sh("frontend", script).stdout.split() == ["made", "shut"]
    assert repo.cli("explain", "frontend", "write", "/tmp/a").returncode == 0


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("tmp", "is relative"),
        ("~/a*", "has a wildcard"),
        ("/", "overlaps the repository"),
        ("~", "overlaps `~/shared`"),
        ("~/../repo/src", "overlaps the repository"),
        ("~/shared/a", "overlaps `~/shared`"),
    ],
)
def test_scratch_that_overlaps_is_refused_with_its_line(make_repo, entry, cause):
    repo = make_repo(f'[runtime]\nwrites = ["~/shared"]\nscratch = ["{entry}"]\n{SHOP}')
    done = repo.sh("frontend", "true")
    assert done.returncode == 2 and "seisin.toml:3:" in done.stderr and cause in done.stderr


def test_scratch_may_not_be_home(make_repo):
    done = make_repo(f'[runtime]\nscratch = ["~/"]\n{SHOP}').sh("frontend", "true")
    assert done.returncode == 2 and "overlaps HOME" in done.stderr
