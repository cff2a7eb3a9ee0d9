import json
import os

import pytest

from seisin_linux.diagnostics.check import LaunchFlags, examine
from seisin_linux.journal.event import Event
from seisin_linux.journal.writer import RunStart, Writer
from seisin_linux.policy.parse.load import load_policy
from tests.support import SHOP, SHOP_FILES

TEAM = """\
[keys]
dir = ".secrets"
[roles.frontend]
writes = ["src/web/**", "*.md"]
network = ["*.example.com"]
mcp = ["playwright"]
advice = ["src/api => Use the mock server."]
browsers = ["chromium"]
[roles.backend]
writes = ["src/api/**", "README.md"]
keys = ["db.txt"]
"""


@pytest.fixture
def team(make_repo):
    return make_repo(TEAM, {**SHOP_FILES, ".secrets/db.txt": "secret", "tools/": ""})


class TestExplain:
    def test_a_denial_names_the_owner_the_line_and_the_advice(self, team):
        done = team.cli(
            "explain", "frontend", "write", "../api/prices.js", cwd=team.root / "src/web"
        )
        assert done.returncode == 1
        assert done.stdout.splitlines() == [
            "denied: frontend may not write src/api/prices.js: it belongs to backend",
            "  rule: src/api/** (seisin.toml:10)",
            "  advice: Use the mock server.",
        ]

    @pytest.mark.parametrize(
        ("question", "status", "reason"),
        [
            ("frontend write NEW.md", 0, "territory"),
            ("frontend read .secrets/db.txt", 1, "key"),
            ("backend read db.txt", 0, "key"),
            ("frontend connect api.example.com:443", 0, "listed"),
            ("backend connect api.example.com", 1, "unlisted"),
            ("frontend mcp playwright", 0, "listed"),
            ("frontend mcp github", 1, "unlisted"),
        ],
    )
    def test_the_exit_status_is_the_verdict(self, team, question, status, reason):
        done = team.cli("explain", *question.split(), "--json")
        answer = json.loads(done.stdout)
        assert (done.returncode, answer["allowed"], answer["reason"]) == (
            status,
            not status,
            reason,
        )

    def test_a_misspelt_role_is_bad_usage(self, team):
        done = team.cli("explain", "frontned", "write", "x")
        assert (done.returncode, done.stdout) == (2, "")
        assert "did you mean `frontend`" in done.stderr


class TestWhose:
    def test_each_path_gets_all_its_owners_after_symlinks(self, team):
        os.symlink("../api", team.root / "src/web/link")
        paths = ("README.md", "src/web/link/new.js", "tools", "seisin.toml")
        assert json.loads(team.cli("whose", "--json", *paths).stdout) == [
            {
                "path": "README.md",
                "owners": ["frontend", "backend"],
                "protected": False,
                "hidden": False,
            },
            {"path": "src/api/new.js", "owners": ["backend"], "protected": False, "hidden": False},
            {"path": "tools", "owners": [], "protected": False, "hidden": False},
            {"path": "seisin.toml", "owners": [], "protected": True, "hidden": False},
        ]

    def test_a_hostile_name_stays_on_its_line(self, team):
        done = team.cli("whose", "src/api/a\n\x1b[2J\udcff")
        assert done.stdout == "src/api/a\\n\\x1b[2J\\xff: backend\n"

    def test_a_control_socket_that_is_gone_is_named_and_the_file_answers(self, team):
        done = team.cli("whose", "src/api", env={"SEISIN_DESK": str(team.base / "gone")})
        assert done.stdout == "src/api: backend\n"
        assert "answering from the policy file" in done.stderr


class TestCheck:
    def test_the_map_says_who_enforces_what_and_warns_of_overlap(self, team):
        done = team.cli("check")
        lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
        assert done.returncode == 0
        assert {
            "writes src/web/** Landlock",
            "writes *.md broker: it has a wildcard",
            "network *.example.com proxy",
            "tools/",
            "seisin.toml:8: roles.frontend.browsers",
        } <= set(lines)
        assert "overlap: both own README.md" in done.stdout
        assert "trapped, as .secrets is hidden" in done.stdout
        assert not (team.root / ".seisin").exists()

    def test_an_overlap_that_never_writes_removes_is_not_one(self, make_repo):
        repo = make_repo(SHOP + '[roles.rest]\nwrites = "**"\nnever_writes = "src/api"\n')
        report = json.loads(repo.cli("check", "--json").stdout)
        assert [overlap["roles"] for overlap in report["overlaps"]] == [["frontend", "rest"]]
        assert [role["reads_trapped"] for role in report["roles"]] == [None] * 3

    def test_an_agent_brings_its_hosts(self, shop):
        plain, agent = (
            json.loads(shop.cli("check", "backend", "--json", *flags).stdout)["roles"]
            for flags in ((), ("--agent", "claude"))
        )
        assert [role["hosts"] for role in plain] == [[]]
        assert "api.anthropic.com" in agent[0]["hosts"]

    def test_a_rule_beyond_landlock_alone_is_named(self, team):
        done = team.cli("check", "frontend", "--no-broker")
        assert done.returncode == 2
        assert "seisin.toml:4: Landlock alone cannot enforce" in done.stderr

    def test_a_role_that_run_would_refuse_does_not_hide_the_others(self, make_repo):
        done = make_repo(SHOP + 'requests = ["GET unlisted.test"]\n').cli("check", "--json")
        frontend, backend = json.loads(done.stdout)["roles"]
        assert (done.returncode, frontend["planned"], backend["refusal"]["line"]) == (2, True, 6)

    def test_entries_that_do_nothing_are_warned_of(self, make_repo):
        policy = """[keys]
            dir = ".secrets"
            [roles.a]
            writes = ["link/**", ".claude", "src/web"]
            never_writes = ["scr/web/x"]
            keys = ["missing.txt"]
            local_ports = ["$PORT"]"""
        repo = make_repo(policy)
        os.symlink("src/api", repo.root / "link")
        warnings = json.loads(repo.cli("check", "--json").stdout)["warnings"]
        words = ("key folder", "symlink", "protected", "outside all", "key file", "--var")
        assert all(word in each["text"] for word, each in zip(words, warnings, strict=True))
        assert "--var" not in repo.cli("check", "--var", "PORT=8080").stdout

    @pytest.mark.parametrize(
        ("entry", "words"),
        [
            (
                'never_writes = "src/api/link/**"',
                "shuts nothing: name the real place, `src/api/gen`",
            ),
            ('never_writes = "**/gen/"', "covers the folder `src/api/gen`, but not what is in it"),
            ('never_writes = "scr/api/gen"', "outside all that it writes"),
            ('never_writes = ["**/gen/**", "**/prices.js", "yarn.lock"]', None),
            ('network = "localhost"', "`local_ports`"),
            ('unix_sockets = "$XDG_RUNTIME_DIR/bus"', "taken literally"),
            ('keys = "file://absent.env#A"', "no such file"),
            ('keys = "gone://a"', "no-such-program is not on PATH"),
            ('keys = ["file://seisin.toml", "present://a"]', None),
        ],
    )
    def test_an_entry_that_misses_its_aim_is_named(self, make_repo, entry, words):
        providers = """[keys.providers]
            gone.command = ["no-such-program", "{ref}"]
            present.command = ["touch", "{ref}"]"""
        policy = f'{SHOP}{entry}\nprofiles = "node"\n{providers}'
        repo = make_repo(policy, {**SHOP_FILES, "src/api/gen/": ""})
        os.symlink("gen", repo.root / "src/api/link")
        launch = LaunchFlags(None, None, {}, True)
        found = examine(load_policy(repo.root / "seisin.toml"), "backend", launch).warnings
        assert [(words in text, line) for text, line in found] == ([(True, 6)] if words else [])
        assert not (repo.root / "a").exists()


def test_ps_refuses_a_policy_that_is_not_there(shop):
    done = shop.cli("ps", "--policy", "elsewhere/seisin.toml")
    assert done.returncode == 2 and "no such policy" in done.stderr


def test_ps_cuts_a_long_command_except_in_json(shop):
    word = "x" * 1000
    shop.start("run", "frontend", "--", "sh", "-c", "echo; sleep 600; :", word).stdout.readline()
    shown = shop.cli("ps").stdout
    assert "x ...\n" in shown and word not in shown
    assert word in shop.cli("ps", "--json").stdout


class TestInit:
    def test_the_proposal_is_written_checks_clean_and_shows_the_next_command(self, make_repo):
        repo = make_repo(None, {**SHOP_FILES, "~/made-by-mistake.js": ""})
        done = repo.cli("init")
        assert done.stdout == repo.read("seisin.toml")
        assert "seisin-linux run api -- sh" in done.stderr
        report = json.loads(repo.cli("check", "--json").stdout)
        assert [role["name"] for role in report["roles"]] == ["api", "web", "toplevel"]
        assert (report["warnings"], report["overlaps"]) == ([], [])
        assert done.stderr.endswith("100% of the files have an owner (2 of 2)\n")

    def test_from_chooses_the_source(self, make_repo):
        repo = make_repo(None, {**SHOP_FILES, "CODEOWNERS": "/.github/ @ann"})
        assert "[roles.api]" in repo.cli("init", "--dry-run").stdout
        assert "[roles.ann]" in repo.cli("init", "--dry-run", "--from", "codeowners").stdout
        for flags in (["workspaces"], ["teams"], ["folders", "--from-observations"]):
            done = repo.cli("init", "--from", *flags)
            assert (done.returncode, "Traceback" in done.stderr) == (2, False)
        assert not (repo.root / "seisin.toml").exists()

    def test_a_policy_is_replaced_only_by_force_and_never_lost(self, shop):
        assert shop.cli("init").returncode == 2
        assert shop.cli("init", cwd=shop.root / "src").returncode == 2
        assert "[roles.api]" in shop.cli("init", "--dry-run").stdout
        assert shop.read("seisin.toml") == SHOP
        assert [shop.cli("init", "--force").returncode for _ in range(2)] == [0, 0]
        assert shop.read("seisin.toml.bak") == SHOP
        assert "[roles.api]" in shop.read("seisin.toml")


def observe(repo, *targets):
    start = RunStart("r", "frontend", "p", ("sh",), "seccomp", True, True, "6", 1, os.getpid())
    writer = Writer(str(repo.root / ".seisin"), start)
    event = Event(1, "r", "frontend", "p", "broker", "observed", "file", "write")
    writer.append(
        [event._replace(target=t, syscall="mkdir" if t[-1] == "_" else "openat") for t in targets]
    )
    writer.finish(0)


class TestFromObservations:
    def test_additions_are_narrow_and_leave_out_what_must_stay_shut(self, team):
        crowd = [f"tools/{n}.js" for n in range(4)]
        shut = [".secrets/db.txt", ".envrc", "seisin.toml", "/etc/x", "star*", "src", "."]
        wanted = ["a.json", "src/api/prices.js", "out_", "out_/deep/x", "docs/one.txt"]
        observe(team, *crowd, *shut, *wanted, "src/web/own.js", "sedAbC123")
        found = json.loads(team.cli("init", "--from-observations", "--json").stdout)
        assert {each["pattern"]: each["shared_with"] for each in found["proposed"]} == {
            "a.json": [],
            "docs/one.txt": [],
            "out_/**": [],
            "src/api/prices.js": ["backend"],
            "tools/**": [],
        }
        assert [each["target"] for each in found["left_out"]] == shut
        assert team.read("seisin.toml") == TEAM
        assert len(load_policy(found["written"]).roles["frontend"].writes) == 7

    def test_force_adds_in_place_and_keeps_comments_and_line_ends(self, make_repo):
        repo = make_repo(("# ours\n" + SHOP).replace("\n", "\r\n"))
        observe(repo, "a.json")
        assert repo.cli("init", "--from-observations", "--force").returncode == 0
        saved = (repo.root / "seisin.toml").read_bytes()
        assert saved.startswith(b"# ours\r\n") and saved.count(b"\n") == saved.count(b"\r\n")
        assert repo.cli("explain", "frontend", "write", "a.json").returncode == 0
        assert "nothing to add" in repo.cli("init", "--from-observations").stderr

    def test_without_an_observed_run_it_says_how_to_make_one(self, shop):
        done = shop.cli("init", "--from-observations")
        assert done.returncode == 2
        assert "--observe" in done.stderr


def test_an_awkward_stdout_gives_no_traceback(team):
    with open("/dev/full", "w") as full:
        done = team.cli("check", stdout=full)
    assert done.returncode == 2 and done.stderr.startswith("seisin: cannot write: No space")
    done = team.cli("check", env={"PYTHONIOENCODING": "ascii"})
    assert "frontend" in done.stdout and not done.stderr


@pytest.mark.parametrize(("size", "complete"), [(20, True), (4000, False)])
def test_check_says_when_two_globs_were_too_long_to_compare(make_repo, size, complete):
    policy = "".join(f'[roles.{name}]\nwrites = "*{"a" * size}{name}*"\n' for name in "bc")
    report = json.loads(make_repo(policy).cli("check", "--json").stdout)
    assert (bool(report["overlaps"]), report["overlaps_complete"]) == (complete, complete)


@pytest.mark.parametrize(("repeats", "status"), [(20, 0), (800, 2)])
def test_run_refuses_a_role_whose_patterns_meet_too_often(make_repo, repeats, status):
    repo = make_repo(f"[roles.a]\nwrites = {json.dumps(['src/**'] * repeats)}\n", {"src/": ""})
    done = repo.sh("a", "touch src/started")
    assert (done.returncode, "meet others" in done.stderr) == (status, bool(status))
    assert (repo.root / "src/started").exists() == (not status)
