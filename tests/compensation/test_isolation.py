import contextlib
import json
import os
import signal
import socket

import psutil
import pytest

from seisin_linux.compensation import test_runner
from seisin_linux.compensation.change import Change
from seisin_linux.compensation.judge import judge_change
from seisin_linux.compensation.workspace import Workspace
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from tests.compensation.shop import DIVIDED, FIX, UNRELATED, ask, judged, open_shop
from tests.support import wait_for

# Prints each act as a test, so that the report names those that were stopped.
PROBE = """
import json, socket, sys
failed = False
for name, code in json.loads(sys.argv[1]).items():
    try:
        exec(code)
        print("ok 1 -", name)
    except OSError:
        failed = True
        print("not ok 1 -", name)
sys.exit(failed)
"""


@pytest.fixture
def repo(make_repo):
    return open_shop(make_repo)


@pytest.fixture
def copies(repo):
    folder = repo.base / "copies"
    folder.mkdir()
    repo.env["SEISIN_COPY_DIR"] = str(folder)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if ".seisin" not in path.parts)
    return {
        path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in files
    }


def test_tree_index_refs_and_objects_stay_as_they_were(repo, copies):
    repo.write({"web/staged": "1"})
    repo.git("add", "web/staged")
    repo.write(DIVIDED | UNRELATED)
    before = contents(repo.root)
    assert judged(repo, "--fix", repo.fix)["verdict"] == "breaks"
    assert judged(repo)["verdict"] == "suspect"
    assert contents(repo.root) == before
    assert not list(copies.iterdir())


def test_git_runs_no_program_that_the_repository_names(repo):
    ran = repo.base / "ran"
    program = repo.root / ".git/hooks/post-index-change"
    program.write_text(f"#!/bin/sh\ntouch {ran}\n")
    program.chmod(0o755)
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"):
        repo.git("config", key, str(program))
    repo.write({"web/.gitattributes": "* filter=x diff=x\n", **DIVIDED})
    assert judged(repo, "--fix", repo.fix)["verdict"] == "breaks"
    assert not ran.exists()
    repo.git("status")
    assert ran.exists()


def test_the_tests_reach_nothing_but_their_copy(make_repo, who):
    repo = open_shop(make_repo, {"node_modules/pad/index.js": "1"}, user=who)
    policy = f'[runtime]\nhide = ["**/.env"]\n{repo.read("seisin.toml")}'
    repo.write({"seisin.toml": policy, "web/.env": "KEY=made-up", **UNRELATED})
    with socket.create_server(("127.0.0.1", 0)) as server:
        allowed = {
            "copy": "open('web/output', 'w')",
            "temporary": "import tempfile; tempfile.TemporaryFile()",
            "dependency": "open('node_modules/pad/index.js')",
        }
        stopped = {
            "change dependency": "open('node_modules/pad/index.js', 'a')",
            "key": f"open('{repo.root}/.secrets/token')",
            "hidden": f"open('{repo.root}/web/.env')",
            "network": f"socket.create_connection({server.getsockname()})",
            "original": f"open('{repo.root}/web/cart.py', 'a')",
            "private": f"open('{repo.root}/notes/plan')",
            "private in the copy": "open('notes/plan')",
        }
        probe = [repo.python, "-c", PROBE, json.dumps(allowed | stopped)]
        trials = judged(repo, "--", *probe)["trials"]
        assert [trial["failed"] for trial in trials] == [sorted(stopped)] * 2
        assert repo.call(*probe).returncode == 0


def test_the_change_cannot_supply_modules_to_the_supervisor(make_repo):
    repo = open_shop(make_repo)
    repo.write({"seisin.toml": repo.read("seisin.toml").replace('"web/**"', '"**"')})
    ran = repo.base / "ran"
    repo.write({"seisin_linux.py": f"open('{ran}', 'w')\n", **DIVIDED})
    assert judged(repo, "--fix", repo.fix)["verdict"] == "breaks"
    assert not ran.exists()


@pytest.mark.parametrize("target", ["b/../../../../outside/new", "b/web/link/new", "b/.git/config"])
def test_a_patch_cannot_write_outside_the_copy(repo, copies, target):
    outside = repo.base / "outside"
    outside.mkdir()
    (repo.root / "web/link").symlink_to(outside)
    repo.commit_all()
    repo.write(DIVIDED)
    repo.fix.write_text(f"{FIX}--- /dev/null\n+++ {target}\n@@ -0,0 +1 @@\n+x\n")
    done = ask(repo, "--fix", repo.fix)
    assert done.returncode == 2
    assert "does not apply" in done.stderr
    assert not list(outside.iterdir())
    assert not list(copies.iterdir())


def test_a_folder_that_became_a_link_is_neither_read_nor_written_through(make_repo):
    repo = open_shop(make_repo, {"web/data/rows": "old\n"})
    outside = repo.base / "outside"
    (repo.root / "web/data").rename(outside)
    (outside / "rows").write_text("private words\n")
    (repo.root / "web/data").symlink_to(outside)
    repo.write(DIVIDED)
    repo.fix.write_text(f"{FIX}--- /dev/null\n+++ b/web/data/new\n@@ -0,0 +1 @@\n+x\n")
    before = contents(outside)
    done = ask(repo, "--json", "--fix", repo.fix)
    assert json.loads(done.stdout)["changed"] == ["web/cart.py", "web/data", "web/data/rows"]
    assert "private words" not in done.stdout
    assert contents(outside) == before


def test_a_workspace_package_and_an_editable_install_lead_into_the_copy(repo):
    site = ".venv/lib/python3/site-packages"
    repo.write({".venv/pyvenv.cfg": "", f"{site}/api.pth": f"{repo.root}/api\n", **UNRELATED})
    (repo.root / "node_modules/@shop").mkdir(parents=True)
    (repo.root / "node_modules/@shop/api").symlink_to("../../api")
    both = "grep '/ 100' node_modules/@shop/api/prices.py && grep '/ 100' $PYTHONPATH/prices.py"
    trials = judged(repo, "--fix", repo.fix, "--", "sh", "-c", both)["trials"]
    assert [trial["outcome"] for trial in trials] == ["fail", "fail", "pass", "pass"]


def test_tests_that_never_end_are_stopped(repo, copies):
    repo.write(UNRELATED)
    found = judged(repo, "--fix", repo.fix, "--timeout", "1", "--", "sleep", "600")
    assert (found["verdict"], found["trials"][0]["outcome"]) == ("unknown", "timeout")
    assert not list(copies.iterdir())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_being_ended_ends_the_tests_and_removes_the_copies(repo, copies, number):
    repo.write(UNRELATED)
    process = repo.start("compensation", "frontend", "--", "sh", "-c", "touch began; sleep 600")
    wait_for(lambda: list(copies.glob("*/work/tree/began")))
    descendants = psutil.Process(process.pid).children(recursive=True)
    os.kill(process.pid, number)
    if number == signal.SIGTERM:
        assert process.wait() == 128 + number
        assert not list(copies.iterdir())
    wait_for(lambda: not list(copies.iterdir()))
    wait_for(lambda: not any(map(is_alive, descendants)))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_copy_that_outlived_its_watcher_is_swept_up_and_one_in_use_is_not(copies):
    used = Workspace(str(copies))
    (left := copies / "seisin-compensation-left").mkdir()
    for folder in (left, used.folder):
        os.utime(folder, (0, 0))
    Workspace(str(copies)).close()
    assert list(map(str, copies.iterdir())) == [used.folder]
    used.close()


def test_local_ports_are_reached_only_if_the_user_says_so_and_unknown_tells_why(repo):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        policy = repo.read("seisin.toml").replace("keys = [", f"local_ports = [{port}]\nkeys = [")
        repo.write({"seisin.toml": policy, **DIVIDED})
        test = (
            "--",
            repo.python,
            "-c",
            f"import socket; socket.socket().connect({server.getsockname()})",
        )
        shut = judged(repo, *test)
        assert shut["verdict"] == "unknown"
        assert "PermissionError" in shut["output"][-1]
        assert any(f":{port}" in denial for denial in shut["denials"])
        assert judged(repo, "--local-ports", *test)["trials"][0]["outcome"] == "pass"
        repo.write({"seisin.toml": policy.replace("keys = [", "test_local_ports = true\nkeys = [")})
        assert judged(repo, *test)["trials"][0]["outcome"] == "pass"


def test_a_large_repository_is_copied_only_near_the_change(make_repo):
    repo = open_shop(make_repo, {f"assets/{n % 3}/{n}": "x" for n in range(30)})
    repo.write(DIVIDED)
    change = Change(rules_for(load_policy(repo.root / "seisin.toml"), "frontend"), "HEAD")
    script = (
        "test -L assets && test -f assets/0/0 && ! test -L api && python -m unittest web.test_cart"
    )
    testing = test_runner.Testing(
        ("sh", "-c", script.replace("python", repo.python)), 60, 1, room=20
    )
    found = judge_change(change, str(repo.root / ".seisin"), None, testing)
    assert found.verdict == "suspect"
    assert "read from the working tree" in found.notes[-1]


def test_java_tests_get_a_temporary_folder(make_repo):
    java = "class T { public static void main(String[] a) throws Exception { %s; } }"
    repo = open_shop(make_repo, {"T.java": java % 'java.io.File.createTempFile("made", null)'})
    repo.write(UNRELATED)
    found = judged(repo, "--", "java", "T.java")
    assert {trial["outcome"] for trial in found["trials"]} == {"pass"}
