"""Every kind of file rule, as people's tools meet it."""

import json
import os
import shutil

import pytest

from seisin_linux.sandbox import spares
from tests.support import SHOP, SHOP_FILES, need

EXACT = """\
[roles.frontend]
writes = ["src/**", "*.md", "package.json", "data/app.sqlite", "dist/**", "new/deep/**"]
never_writes = ["src/api/**"]

[roles.backend]
writes = ["src/api/**", "theirs.json"]
"""
FILES = SHOP_FILES | {"package.json": "v0\n", "theirs.json": "v0\n", "docs/": "", "data/": ""}


@pytest.fixture
def repo(make_repo, who):
    return make_repo(EXACT, FILES | {"dist/old": ""}, user=who)


def succeeding(repo, role, attempts, *flags):
    script = "".join(f"({each}) >/dev/null && echo {at}\n" for at, each in enumerate(attempts))
    done = repo.sh(role, script + "echo end", *flags)
    *numbers, end = done.stdout.split()
    assert end == "end", done.stderr
    return [attempts[int(number)] for number in numbers]


def listing(repo):
    return {path.name for path in repo.root.iterdir()} - {".seisin"}


def test_wildcards_single_files_and_exceptions_hold(repo):
    allowed = ["echo x > NEW.md", "echo x > src/new.js", "mv src/web/cart.js src/cart.js"]
    allowed += ["mkdir -p new/deep/er && echo x > new/deep/er/file", "rm -rf dist && mkdir dist"]
    allowed += ["echo x > dist/again", "chmod 600 package.json", "touch -d 2001-01-01 NEW.md"]
    denied = ["echo x > docs/x.md", "echo x > other.json", "echo x > new/beside"]
    denied += ["echo x >> src/api/prices.js", "mkdir src/api/new", "mv src/api src/old"]
    denied += ["rm -r src/api", "ln src/api/prices.js src/mine.js"]
    denied += ["mv src/cart.js src/api/prices.js", "chmod 000 src/api/prices.js"]
    denied += ["ln -s api/prices.js src/link && echo x >> src/link", "touch -c src/api/prices.js"]
    assert succeeding(repo, "frontend", allowed + denied) == allowed
    assert repo.read("src/api/prices.js") == SHOP_FILES["src/api/prices.js"]
    assert os.listdir(repo.root / "src/api") == ["prices.js"]


def test_an_exception_that_does_not_exist_yet_cannot_be_made(make_repo, who):
    repo = make_repo(
        EXACT.replace('never_writes = ["src/api/**"]', 'never_writes = ["src/a/b"]'), user=who
    )
    allowed = ["mkdir -p src/x/b src/y/c && touch src/x/b/f", "mv src/y src/a && mv src/a src/y"]
    denied = [
        "mv src/x src/a",
        "ln -s x src/a",
        "ln -s x src/l && mv src/l src/a",
        "mkdir -p src/a/b",
    ]
    assert succeeding(repo, "frontend", allowed + denied) == allowed
    assert not (repo.root / "src/a/b").exists()


def test_sed_saves_a_single_file_again_and_again(repo):
    before = listing(repo)
    script = "for i in 0 1 2; do sed -i s/v$i/v$((i+1))/ package.json || exit; done"
    assert repo.sh("frontend", script).returncode == 0
    assert repo.read("package.json") == "v3\n"
    assert listing(repo) == before and repo.events() == []


def test_a_file_that_someone_else_replaced_can_still_be_saved(repo):
    script = "echo ready; read go; sed -i s/new/newer/ package.json && echo x > dist/file"
    run = repo.start("run", "frontend", "--", "sh", "-c", script, stdin=-1)
    assert run.stdout.readline() == "ready\n"
    (repo.root / "package.json").unlink()
    shutil.rmtree(repo.root / "dist")
    repo.write({"package.json": "new\n", "dist/": ""})
    run.communicate("\n")
    assert (run.returncode, repo.read("package.json")) == (0, "newer\n")


def test_a_folder_that_someone_moved_away_is_no_longer_writable(repo):
    script = "cd dist; echo x > before && echo ready; read go; echo x > after"
    run = repo.start("run", "frontend", "--", "sh", "-c", script, stdin=-1)
    assert run.stdout.readline() == "ready\n"
    (repo.root / "dist").rename(repo.root / "src/api/dist")
    run.communicate("\n")
    assert [(e["target"], e["owners"]) for e in repo.events()] == [
        ("src/api/dist/after", ["backend"])
    ]
    assert not (repo.root / "src/api/dist/after").exists()


def test_vim_saves_a_single_file(repo):
    need(shutil.which("vi"), "vi")
    before = listing(repo)
    edit = [
        "vi",
        "-u",
        "NONE",
        "-N",
        "-i",
        "NONE",
        "-e",
        "-c",
        "set writebackup backupcopy=no backupskip=",
    ]
    done = repo.cli("run", "frontend", "--", *edit, "-c", "s/v0/v1/", "-c", "wq", "package.json")
    assert (done.returncode, repo.read("package.json")) == (0, "v1\n")
    assert listing(repo) == before and repo.events() == []


SAVE = """
import os, sys
folder = os.open(".", os.O_PATH)
temporary = f"/proc/self/fd/{folder}/%s.tmp.{os.getpid()}.0a1b2c"
fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
os.write(fd, b"saved"); os.fchmod(fd, 0o644); os.rename(temporary, "%s")
"""


def test_a_save_through_a_temporary_name_is_judged_as_the_file_it_stands_for(repo):
    assert repo.py("frontend", SAVE % ("package.json", "package.json")).returncode == 0
    assert repo.py("frontend", SAVE % ("theirs.json", "theirs.json")).returncode == 1
    assert repo.sh("frontend", "sed -i s/v0/v1/ theirs.json").returncode != 0
    assert (repo.read("package.json"), repo.read("theirs.json")) == ("saved", "v0\n")
    events = repo.events()
    assert [(e["target"], e["owners"]) for e in events] == [("theirs.json", ["backend"])] * 2
    assert events[0]["other"].startswith("theirs.json.tmp.") and events[1]["other"].startswith(
        "sed"
    )


@pytest.mark.parametrize("editor", ["sed -i", "perl -pi -e"])
def test_an_edit_in_place_is_denied_at_the_file_that_was_meant(repo, editor):
    repo.write({"src/api/one.js": "v0\n", "src/api/two.js": "v0\n"})
    edit = f"{editor} s/v0/v1/ src/api/two.js < src/api/one.js"
    repo.sh("frontend", edit)
    assert repo.read("src/api/two.js") == "v0\n"
    (event,) = repo.events()
    assert (event["target"], event["owners"]) == ("src/api/two.js", ["backend"])
    assert event["other"].startswith(("src/api/sed", "src/api/XX"))
    assert repo.sh("backend", edit).returncode == 0 and repo.read("src/api/two.js") == "v1\n"


def test_a_temporary_name_opens_no_other_file(repo):
    repo.write({"sedTHEIRS": "kept"})
    before = listing(repo)
    allowed = ["echo x > sedAAAAAA && echo y >> sedAAAAAA"]
    denied = ["mv sedAAAAAA other.json", "ln sedAAAAAA other.json", "echo x > sedTHEIRS"]
    denied += ["mv sedAAAAAA sedTHEIRS", "mkdir sedBBBBBB", "ln -s x sedCCCCCC", "rm sedTHEIRS"]
    denied += ["echo x > docs/sedAAAAAA", "echo x > src/api/sedAAAAAA", "echo x > theirs.json~"]
    assert succeeding(repo, "frontend", allowed + denied) == allowed
    assert listing(repo) == before and repo.read("sedTHEIRS") == "kept"


def test_a_file_left_under_its_backup_name_is_put_back(repo):
    assert repo.sh("frontend", "mv package.json package.json~ && ls package.json~").returncode == 0
    assert repo.read("package.json") == "v0\n"


def test_sqlite_gets_its_side_files(repo):
    source = """
import sqlite3
for mode in ("delete", "wal"):
    db = sqlite3.connect("data/%s"); db.execute(f"pragma journal_mode={mode}")
    db.execute(f"create table t_{mode}(x)"); db.commit(); db.close()
"""
    assert repo.py("frontend", source % "app.sqlite").returncode == 0
    assert repo.events() == []
    assert repo.py("frontend", source % "other.sqlite").returncode == 1


def test_protected_paths_hold_under_a_grant_of_everything(make_repo, who):
    repo = make_repo('[roles.all]\nwrites = ["**"]\n', {".vscode/": "", "a/": ""}, user=who)
    allowed = ["echo x > CLAUDE.md", "mkdir a/b"]
    denied = [
        f"echo x > {name}" for name in ("seisin.toml", ".envrc", ".mcp.json", "opencode.json")
    ]
    denied += [f"mkdir {name}" for name in (".git", ".claude", ".codex", ".opencode", ".vscode/x")]
    denied += ["mkdir a/.claude", "echo x > a/.envrc"]
    denied += ["mv a/b .claude", "ln -s a .claude", "chmod 000 seisin.toml", "rm -r .seisin"]
    denied += ["ln seisin.toml a/policy", "rmdir .vscode", f"mv {repo.root} {repo.root}2"]
    assert succeeding(repo, "all", allowed + denied) == allowed
    assert {event["reason"] for event in repo.events()} <= {"protected", "outside"}


def test_a_private_folder_is_neither_read_nor_written_by_others(make_repo, who):
    policy = '[roles.all]\nwrites = ["**"]\n[roles.audit]\nprivate = ["notes/audit"]\n'
    repo = make_repo(policy, {"notes/audit/a": "secret", "notes/open": ""}, user=who)
    allowed = ["cat notes/open", "ls notes/audit", "echo x > notes/new && cat notes/new"]
    denied = ["cat notes/audit/a", "echo x > notes/audit/b", "ln notes/audit/a b"]
    denied += ["ln -s notes/audit/a l && cat l", "cp -r notes copy", "mv notes moved"]
    assert succeeding(repo, "all", allowed + denied) == allowed
    assert succeeding(repo, "audit", denied[:2]) == denied[:2]
    first = repo.events()[0]
    assert (first["action"], first["reason"], first["owners"]) == (
        "read",
        "private",
        ["all", "audit"],
    )


@pytest.mark.parametrize("attach", ["auto", "sys_exit"])
def test_a_program_in_a_new_sibling_of_a_hidden_path_gets_its_own_message(make_repo, who, attach):
    policy = '[keys]\ndir = ".secrets"\n[roles.all]\nwrites = ["**", "built/**", "unused/**"]\n'
    repo = make_repo(policy, {".secrets/k": ""}, user=who)
    repo.env["SEISIN_BPF_ATTACH"] = attach
    attempts = [
        f"mkdir -p $(seq {spares.COUNT}) {name} && cp /bin/true {name} && {name}/true"
        for name in ("built", "new")
    ]
    assert succeeding(repo, "all", attempts) == attempts[:1]
    assert [(e["target"], e["reason"]) for e in repo.events()] == [("new/true", "unreachable")]
    assert not (repo.root / "unused").exists()


@pytest.mark.parametrize("flags", [(), ("--no-broker",)])
def test_a_missing_territory_can_be_made_and_a_planted_link_grants_nothing(make_repo, flags):
    repo = make_repo(files={"src/api/prices.js": "old"})
    assert repo.sh("frontend", "true", *flags).returncode == 0
    assert not (repo.root / "src/web").exists()
    script = "mkdir -p src/web/a src/web/b && echo x > src/web/a/f && exec python -BIc "
    script += '\'import os; os.rename("src/web/a/f", "src/web/b/f")\''
    assert repo.sh("frontend", script, *flags).returncode == 0
    shutil.rmtree(repo.root / "src/web")
    (repo.root / "src/web").symlink_to("api")
    assert (
        repo.sh("frontend", "echo started; echo x > src/web/prices.js", *flags).stdout
        == "started\n"
    )
    assert repo.read("src/api/prices.js") == "old"


def test_only_and_deny_narrow_one_run(repo):
    attempts = [f"echo x > {name}" for name in ("src/web/a", "src/web/b", "NEW.md", "docs/a")]
    flags = ("--only", "src/web/**", "--only", "docs/**", "--deny", "src/web/b")
    assert succeeding(repo, "frontend", attempts, *flags) == attempts[:1]
    assert [event["reason"] for event in repo.events()] == ["narrowed", "narrowed", "unowned"]
    assert succeeding(repo, "frontend", attempts) == attempts[:3]


def test_observing_records_and_allows_but_keeps_protected_paths_and_keys_shut(make_repo, who):
    repo = make_repo('[keys]\ndir = "keys"\n' + SHOP, SHOP_FILES | {"keys/k": "k"}, user=who)
    allowed = ["echo x > src/api/new", "mkdir lib", "mv src/api/new lib/new", "chmod 600 lib/new"]
    denied = ["echo x >> seisin.toml", "cat keys/k", "echo x > keys/k", "echo x > ../outside"]
    assert succeeding(repo, "frontend", allowed + denied, "--observe") == allowed
    observed = [(e["target"], e["owners"]) for e in repo.events("--verdict", "observed")]
    assert observed[:2] == [("src/api/new", ["backend"]), ("lib", [])]
    assert len(repo.events("--verdict", "denied")) == len(denied)


def test_a_profile_of_ones_own_grants_a_folder_and_one_device(make_repo):
    need(os.access("/dev/kmsg", os.W_OK), "a device that the user may open for writing")
    profile = 'writes = ["~/.cache/tool/**"]\ndevices = ["/dev/kmsg"]\n[set]\nTOOL = "on"\n'
    repo = make_repo(SHOP + 'profiles = ["tool"]\n', {".seisin-profiles/tool.toml": profile})
    attempts = [
        "mkdir -p ~/.cache/tool && touch ~/.cache/tool/a",
        "true > /dev/kmsg",
        '[ "$TOOL" ]',
    ]
    others = ["touch ~/.cache/other", "rm -r ~/.cache/tool && ln -s .. ~/.cache/tool"]
    assert succeeding(repo, "frontend", attempts) == []
    assert succeeding(repo, "backend", attempts + others) == attempts


@pytest.mark.parametrize(
    "rule",
    [
        'writes = ["*.md"]',
        'writes = ["src/web/cart.js"]',
        'writes = ["**"]',
        'writes = ["src/**"]\nnever_writes = ["src/api/**"]',
        'network = ["example.com"]',
        'keys = ["k"]',
        "commit = true",
    ],
)
def test_landlock_alone_refuses_what_it_cannot_enforce(make_repo, rule):
    repo = make_repo(f'[keys]\ndir = "keys"\n[roles.r]\n{rule}\n', SHOP_FILES | {"keys/k": "k"})
    done = repo.sh("r", "echo started", "--no-broker")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"cannot enforce `{rule.split()[0]} = " in done.stderr and "seisin.toml:" in done.stderr
    assert repo.sh("r", "echo started").stdout == "started\n"


def test_a_run_inside_a_run_is_refused_and_can_narrow_itself_without_a_broker(make_repo, who):
    repo = make_repo('[roles.all]\nwrites = ["**"]\n' + SHOP, user=who)
    done = repo.sh("all", "seisin-linux run frontend -- echo started")
    assert (done.returncode, done.stdout) == (2, "")
    assert "a run inside a run" in done.stderr and "--no-broker" in done.stderr
    repo.write({"seisin.toml": '[roles.all]\nwrites = ["src/web/**", "*.md"]\n' + SHOP})
    inner = "echo x > src/web/inner; echo x > INNER.md"
    done = repo.sh(
        "all", f"seisin-linux run frontend --no-broker -- sh -c '{inner}'; echo x > OUTER.md"
    )
    made = [(repo.root / name).exists() for name in ("src/web/inner", "INNER.md", "OUTER.md")]
    assert made == [True, False, True], done.stderr


def test_a_file_that_its_mode_protects_is_no_denial_of_ours(repo):
    done = repo.sh(
        "frontend", "chmod 444 package.json dist/old; echo x > package.json; echo x > dist/old"
    )
    assert done.stderr.count("Permission denied") == 2
    assert repo.events() == []


def test_a_search_through_a_key_folder_makes_few_events(make_repo, who):
    repo = make_repo(
        '[keys]\ndir = "keys"\n' + SHOP, {f"keys/k{n}": "x" for n in range(200)}, user=who
    )
    done = repo.sh("frontend", "grep -rs x keys")
    assert done.stdout == "" and len(done.stderr.splitlines()) < 10
    assert sum(event["count"] for event in repo.events()) == 200
    assert len({event["target"] for event in repo.events()}) == 4
    assert json.loads(repo.cli("requests", "--json").stdout) == []
