"""Saves through temporary names: any program's work, and no name that means something."""

import json
import os
import shutil
import signal

import pytest

from seisin_linux.policy.parse.load import load_policy
from tests.sandbox.broker.test_broker import inside
from tests.sandbox.test_territories import listing, succeeding
from tests.support import need, wait_for

POLICY = """\
[roles.me]
writes = ["package.json", "bun.lock", "Cargo.lock", "target/**", "docs/*.md", "setup.py"]
never_writes = ["target/shut"]

[roles.other]
writes = ["theirs.json", "src/api/**"]
"""
FILES = {"package.json": "v0", "theirs.json": "v0", "src/api/a.js": "v0", "docs/": ""}
# The C library's own mkstemp, with a template that no profile knows.
SAVE = """
def save(path, template):
    name = ctypes.create_string_buffer(os.path.join(os.path.dirname(path), template).encode())
    fd = libc.mkstemp(name)
    if fd < 0: raise OSError(ctypes.get_errno(), template)
    os.write(fd, b"saved"); os.close(fd); os.chmod(name.value, 0o644)
    try: os.rename(name.value, path)
    except OSError: os.unlink(name.value); raise
"""


@pytest.fixture
def repo(make_repo):
    return make_repo(POLICY, FILES, user="user")


def requested(repo):
    return {request["target"] for request in json.loads(repo.cli("requests", "--json").stdout)}


def test_every_draw_of_mkstemp_saves(make_repo, who):
    repo = make_repo(POLICY, FILES, user=who)
    before = listing(repo)
    inside(repo, SAVE + """
import tempfile
for _ in range(40):
    for template in ("XXXXXX", "zqXXXXXX", ".tool-XXXXXX", "package.json.XXXXXX"):
        save("package.json", template)
    for form in ({}, {"prefix": "tool"}, {"suffix": ".json"}, {"prefix": "a", "suffix": ".tmp"}):
        os.rename(tempfile.mkstemp(dir=".", **form)[1], "package.json")
    with tempfile.TemporaryDirectory(dir=".") as folder:
        open(f"{folder}/package.json", "w").write("saved")
        os.rename(f"{folder}/package.json", "package.json")
save("docs/first.md", "zqXXXXXX")
tempfile.TemporaryFile(dir=".").close()
""")  # fmt: skip
    assert repo.read("package.json") == repo.read("docs/first.md") == "saved"
    assert listing(repo) == before and repo.events() == []


def test_the_names_of_package_managers_and_scripts_are_temporary(repo):
    before = listing(repo)
    names = ["_tmp_12349_87f9fa1f02af022f944b4eb726b9e675", "_tmp_7_07c19d6d", "bun.lock.new"]
    names.append("_tmp_7_31252128")  # hexadecimal, though it happens to have no letter
    names += [".lock-3e72bb462ad85467.tmp", "bun.lock.$$", ".bun.lock.k3Xp9a", ".tmpAbcdef"]
    names += ["bun.lock.3f2b8c1e-77aa-4c1d-9e0f-1b2c3d4e5f60", "bun.lock.tmp.4.0a1b2c"]
    saves = [f"echo x > {name} && mv {name} bun.lock" for name in names]
    saves += ['t=$(mktemp -p .) && echo x > "$t" && mv "$t" package.json']
    assert succeeding(repo, "me", saves) == saves
    assert listing(repo) == before | {"bun.lock"} and repo.events() == []


def test_a_name_that_means_something_cannot_be_made_in_any_way(repo):
    before = listing(repo)
    names = ["conftest.py", "sitecustomize.py", ".npmrc", "GNUmakefile", "Jenkinsfile", ".p4config"]
    names += ["test_x7K2pQ.py", "tmp_x7K2pQ_test.py", "tmpx7K2pQ.pth", "package.json.tmp.cc"]
    names += ["package.json5", "package.json.local", "targetconfig", "templates", "Cargo.toml"]
    inside(repo, f"""
        for name in {names}:
            for flags, mode in (os.O_WRONLY, 0o644), (os.O_RDWR | os.O_EXCL, 0o600):
                assert fails(os.open, name, os.O_CREAT | flags, mode), name
            assert fails(os.mkdir, name, 0o700), name
            open("_tmp_1_07c19d6d", "w")
            assert fails(os.rename, "_tmp_1_07c19d6d", name) == "EACCES", name
            assert fails(os.link, "_tmp_1_07c19d6d", name) == "EACCES", name
            assert not os.path.lexists(name)
    """)  # fmt: skip
    assert listing(repo) == before
    assert {event["target"] for event in repo.events()} == set(names)


def test_a_fixed_name_that_was_taken_for_a_draw_is_still_reported(repo):
    inside(repo, """
        make = lambda name: fails(os.open, name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        assert [make("lockfile"), make("lockfile")] == ["EEXIST", "EACCES"]
        assert make("secrets") == "EEXIST"
    """)  # fmt: skip
    assert sum(e["count"] for e in repo.events() if e["target"] == "lockfile") == 2
    assert requested(repo) == {"lockfile", "secrets"}


def test_a_temporary_folder_holds_only_what_may_lie_where_it_is_going(repo):
    allowed = ["mkdir -p targetq8Zk2P/a/b && echo x > targetq8Zk2P/a/b/c"]
    allowed += ["for n in $(seq 80); do echo x > targetq8Zk2P/a/$n || exit; done"]
    allowed += ["mv targetq8Zk2P/a/1 targetq8Zk2P/one && ln -s one targetq8Zk2P/link"]
    denied = ["echo x > targetq8Zk2P/shut", "mv targetq8Zk2P other", "mkdir src/api/.tmpAb12Cd"]
    denied += ["mv theirs.json targetq8Zk2P/", "mkdir docs/.tmpAb12Cd; true > docs/.tmpAb12Cd/a.py"]
    last = ["mv targetq8Zk2P target"]
    assert succeeding(repo, "me", allowed + denied + last) == allowed + last
    assert repo.read("target/a/b/c") == repo.read("target/link") == "x\n"
    assert os.listdir(repo.root / "docs") == []


def test_cargo_builds_after_it_has_cleaned(make_repo):
    need(os.path.exists("/usr/bin/cargo"), "cargo")
    manifest = '[package]\nname = "hello"\nversion = "0.1.0"\n'
    files = {"Cargo.toml": manifest, "src/main.rs": 'fn main() { println!("built"); }'}
    repo = make_repo('[roles.me]\nprofiles = ["rust"]\n', files, user="user")
    script = "cargo clean --offline && ! test -e target && cargo run -q --offline"
    done = repo.sh("me", script, env={"PATH": "/usr/bin:/bin"})
    assert done.stdout == "built\n", done.stderr
    assert [e["target"] for e in repo.events() if e["reason"] != "harmless"] == []


@pytest.mark.parametrize("killed", [False, True])
def test_what_a_run_leaves_under_a_temporary_name_is_removed(repo, killed):
    before = listing(repo)
    script = "mkdir -p targetq8Zk2P/a && touch targetq8Zk2P/a/b _tmp_1_07c19d6d && echo made"
    run = repo.start("run", "me", "--", "sh", "-c", f"{script}; read go", stdin=-1)
    assert run.stdout.readline() == "made\n"
    if killed:
        run.send_signal(signal.SIGKILL)
    said = run.communicate("\n")[1]
    wait_for(lambda: listing(repo) == before)
    assert killed or "targetq8Zk2P, _tmp_1_07c19d6d" in said


def test_no_request_names_a_random_file(make_repo, who):
    repo = make_repo(POLICY + '[roles.none]\nwrites = ["docs/**"]\n', FILES, user=who)
    inside(repo, SAVE + """
import tempfile
for _ in range(15):
    assert fails(save, "theirs.json", "zqXXXXXX") == "EACCES"
    assert fails(save, "src/api/a.js", "zqXXXXXX") == "EACCES"
    assert fails(tempfile.mkstemp, dir="src/api", prefix="tool", suffix=".js") == "EACCES"
    assert fails(tempfile.mkdtemp, dir="src/api") == "EACCES"
for name in (".lock-3e72bb462ad85467.tmp", "a.js.tmp.41.9f3c2a1b", "b.js.tmp.41.9f3c2a1b"):
    assert fails(open, f"src/api/{name}", "w") == "EACCES"
assert fails(os.mkdir, "src/api/targetAbcdeF") == fails(os.mkdir, "src/api/web3js") == "EACCES"
""")  # fmt: skip
    meant = {"theirs.json", "src/api/", "src/api/a.js", "src/api/b.js", "src/api/target"}
    assert requested(repo) == meant | {"src/api/web3js"}


def test_a_proposal_from_observations_names_what_was_saved(make_repo):
    repo = make_repo("[roles.me]\n", {"conf/app.ini": "v0", "crate/": ""}, user="user")
    inside(repo, SAVE + """
for _ in range(10): save("conf/app.ini", "zqXXXXXX")
open("_tmp_1_07c19d6d", "w"); os.unlink("_tmp_1_07c19d6d")
os.mkdir("crate/targetAbcdef"); open("crate/targetAbcdef/TAG", "w")
os.rename("crate/targetAbcdef", "crate/target")
""", "--observe")  # fmt: skip
    done = repo.cli("init", "--from-observations")
    assert done.returncode == 0, done.stderr
    shutil.move(repo.root / "seisin.toml.observed", repo.root / "seisin.toml")
    writes = load_policy(str(repo.root / "seisin.toml")).roles["me"].writes
    assert {pattern.text for pattern in writes} == {"conf/app.ini", "crate/target/**"}


def test_observing_moves_no_shut_file_and_loses_no_foreign_one(make_repo):
    policy = POLICY + 'private = ["notes"]\n'
    repo = make_repo(policy, FILES | {"notes/plan.md.new": "private"}, user="user")
    attempts = ["mv notes/plan.md.new plan.md", "mv theirs.json _tmp_1_07c19d6d"]
    assert succeeding(repo, "me", attempts, "--observe") == attempts[1:]
    assert (repo.read("notes/plan.md.new"), repo.read("theirs.json")) == ("private", "v0")
