"""Starting a command, and ending all that it started."""

import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support import NOBODY, SHOP, need, wait_for

ORPHAN = "setsid sh -c 'echo $$ > src/web/pid; exec sleep 600' & "


def pid_in(repo, name="src/web/pid"):
    return int(wait_for(lambda: (repo.root / name).exists() and repo.read(name).strip()))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_denial_reads_as_the_interface_shows(any_shop):
    done = any_shop.sh("frontend", "echo x >> src/api/prices.js")
    banner, *rest = done.stderr.splitlines()
    tracer = "ebpf" if any_shop.privileged else "seccomp"
    assert banner.startswith("seisin: frontend may write src/web/** · Landlock ABI ")
    assert banner.endswith(f" · tracer {tracer}")
    assert "seisin: denied write src/api/prices.js: it belongs to backend" in done.stderr
    assert rest[-1] == "seisin: 1 denial, 0 lost"
    assert rest[-3].startswith("seisin: exit 2; the likeliest cause: denied write src/api/prices")
    (event,) = any_shop.events()
    assert event["source"] == ("kernel" if any_shop.privileged else "broker")
    assert (event["target"], event["owners"]) == ("src/api/prices.js", ["backend"])
    assert any_shop.sh("backend", "echo x >> src/api/prices.js").returncode == 0


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -TERM $$"], 143),
        (["no-such-program"], 127),
        (["src/web/cart.js"], 126),
    ],
)
def test_the_status_is_the_commands_own(shop, command, status):
    done = shop.cli("run", "frontend", "--", *command)
    assert done.returncode == status
    assert "Traceback" not in done.stderr


def test_stdin_and_stdout_pass_through_with_no_terminal(shop):
    done = shop.sh("frontend", "tr a-z A-Z", "--quiet", input="hello\n", start_new_session=True)
    assert (done.stdout, done.stderr) == ("HELLO\n", "")


def test_it_starts_with_its_streams_closed(shop):
    script = f"{shop.command} run frontend -- sh -c 'echo a; echo b > src/web/b' <&- >&- 2>&-"
    assert shop.call("sh", "-c", script).returncode == 0
    assert shop.read("src/web/b") == "b\n"


def test_flags_after_the_dashes_are_the_commands(shop):
    done = shop.cli("run", "frontend", "--", "printf", "%s,", "--observe", "--help", "--")
    assert done.stdout == "--observe,--help,--,"
    assert "observing" not in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["frontend"],
        ["frontend", "--tracer", "strace", "--", "true"],
        ["frontend", "--var", "x", "--", "true"],
        ["frontend", "--run-id", "a b", "--", "true"],
        ["frontend", "--agent", "clod", "--", "true"],
        ["frontend", "--tracer", "seccomp", "--no-broker", "--", "true"],
        ["fronted", "--", "true"],
    ],
)
def test_bad_usage_is_refused(shop, words):
    done = shop.cli("run", *words)
    assert done.returncode == 2
    assert done.stderr and "Traceback" not in done.stderr


def test_a_broken_policy_starts_nothing(make_repo):
    repo = make_repo(SHOP.replace("writes", "write", 1))
    done = repo.sh("frontend", "echo started")
    assert (done.returncode, done.stdout) == (2, "")
    assert "seisin.toml:2:" in done.stderr and "`writes`" in done.stderr


def test_a_key_that_cannot_be_enforced_starts_nothing(make_repo):
    repo = make_repo(SHOP + 'inject_hosts = ["example.com"]\n')
    assert repo.sh("frontend", "echo started").stdout == "started\n"
    done = repo.sh("backend", "echo started")
    assert (done.returncode, done.stdout) == (2, "")
    assert "seisin.toml:6:" in done.stderr


def test_the_run_knows_its_name(shop):
    script = 'echo $SEISIN_ROLE $SEISIN_RUN_ID $SEISIN_CONFIG $GIT_OPTIONAL_LOCKS; echo "$TMPDIR"'
    first, tmp = shop.sh("frontend", script, "--run-id", "r1").stdout.splitlines()
    assert first == f"frontend r1 {shop.root}/seisin.toml 0"
    assert not Path(tmp).exists()
    bare = {"PATH": "/usr/bin:/bin"}
    assert shop.sh("frontend", "seisin-linux --version", env=bare).stdout.startswith("seisin-linux")


def test_only_the_standard_streams_are_inherited(shop):
    with open(shop.root / "src/api/prices.js", "a") as foreign:
        fd = foreign.fileno()
        source = f"import os; os.write({fd}, b'x')"
        assert shop.py("frontend", source, pass_fds=[fd]).returncode == 1
        assert shop.call(shop.python, "-c", source, pass_fds=[fd]).returncode == 0


def capabilities(status):
    fields = dict(line.split(":\t", 1) for line in status.splitlines() if ":\t" in line)
    return {name: int(fields[f"Cap{name}"], 16) for name in ("Prm", "Eff", "Amb")}


def test_neither_the_tree_nor_the_broker_holds_a_capability(make_repo):
    repo = make_repo(user="root")
    assert any(capabilities(Path("/proc/self/status").read_text()).values())
    run = repo.start("run", "frontend", "--", "sh", "-c", "echo $$ > src/web/pid; exec sleep 600")
    tasks = [Path(f"/proc/{pid_in(repo)}/status"), *Path(f"/proc/{run.pid}/task").glob("*/status")]
    assert len(tasks) > 2
    assert not any(any(capabilities(task.read_text()).values()) for task in tasks)


def test_under_sudo_the_kernel_traces_and_the_user_runs(make_repo):
    need(os.geteuid() == 0, "root")
    repo = make_repo(user="user")
    script = "id -u; echo $HOME $USER; echo x > src/web/new; echo x > src/api/new"

    def sudo(*arguments):  # what sudo(8) leaves: root, and the caller's id in the environment
        env = repo.env | {"SUDO_UID": str(NOBODY.pw_uid), "HOME": "/root", "USER": "root"}
        options = {"cwd": repo.root, "env": env, "capture_output": True, "text": True}
        return subprocess.run([repo.command, *arguments], **options)

    done = sudo("run", "frontend", "--", "sh", "-c", script)
    assert done.stdout == f"{NOBODY.pw_uid}\n{NOBODY.pw_dir} nobody\n", done.stderr
    assert "backend" in sudo("tail").stdout
    assert [(e["source"], e["target"]) for e in repo.events()] == [("kernel", "src/api/new")]
    assert {path.lstat().st_uid for path in repo.root.rglob("*")} == {NOBODY.pw_uid}
    assert "sudo changes PATH" in sudo("run", "frontend", "--", "no-such-program").stderr


def test_a_named_tracer_that_cannot_start_is_an_error(make_repo):
    repo = make_repo(user="user")
    done = repo.sh("frontend", "echo started", "--tracer", "ebpf", env={"SEISIN_SERVICE": "/none"})
    assert (done.returncode, done.stdout) == (2, "")
    assert "sudo" in done.stderr


def test_with_no_tracer_it_is_still_confined_and_says_so(make_repo):
    repo = make_repo(user="user")
    done = repo.sh("frontend", "echo x > src/web/a; echo x > src/api/a", "--no-broker")
    assert (repo.root / "src/web/a").exists() and not (repo.root / "src/api/a").exists()
    assert "nothing is watching" in done.stderr and "0 denials" not in done.stderr
    tail = repo.cli("tail")
    assert "not watching" in tail.stdout + tail.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_the_tree_ends_with_its_supervisor(make_repo, who, number):
    repo = make_repo(SHOP.replace('"src/web/**"', '"src/web/**", "NOTES.md"'), user=who)
    script = f"echo x > NOTES.md~; echo $TMPDIR > src/web/tmp; {ORPHAN} wait"
    run = repo.start("run", "frontend", "--", "sh", "-c", script, start_new_session=True)
    orphan = pid_in(repo)
    assert (repo.root / "NOTES.md~").exists()
    os.killpg(run.pid, number)
    wait_for(lambda: has_ended(orphan))
    wait_for(lambda: not Path(repo.read("src/web/tmp").strip()).parent.exists())
    assert not (repo.root / "NOTES.md~").exists()
    assert run.wait() == (-number if number == signal.SIGKILL else 128 + number)


def test_a_command_that_ignores_sigterm_is_ended_too(shop):
    script = "trap '' TERM; echo $$ > src/web/pid; exec sleep 600"
    run = shop.start("run", "frontend", "--", "sh", "-c", script)
    pid_in(shop)
    run.terminate()
    assert run.wait() == 128 + signal.SIGKILL


def test_the_tree_ends_with_its_reaper(shop):
    run = shop.start("run", "frontend", "--", "sh", "-c", f"{ORPHAN} wait")
    orphan = pid_in(shop)
    (reaper,) = psutil.Process(run.pid).children()
    reaper.kill()
    assert run.wait() == 128 + signal.SIGKILL
    assert has_ended(orphan)


def test_no_denied_write_succeeds_once_the_supervisor_is_dead(make_repo, who):
    """The reaper is stopped, so that the tree lives on without its broker."""
    repo = make_repo(SHOP.replace('"src/web/**"', '"src/web/**", "*.md"'), user=who)
    source = """
import os, sys
print("ready", flush=True)
sys.stdin.readline()
for act in (lambda: open("src/api/prices.js", "w"), lambda: os.chmod("src/api/prices.js", 0),
            lambda: os.unlink("src/api/prices.js"), lambda: open("other.json", "w")):
    try: act(); print("done")
    except OSError: print("failed")
sys.stdout.flush()
sys.stdin.readline()
"""
    run = repo.start("run", "frontend", "--", repo.python, "-BIc", source, stdin=subprocess.PIPE)
    assert run.stdout.readline() == "ready\n"
    (reaper,) = psutil.Process(run.pid).children()
    (command,) = reaper.children()
    # A stopped process whose group is orphaned gets SIGCONT, so a second member keeps it attached.
    with subprocess.Popen(["sleep", "600"], process_group=reaper.pid) as anchor:
        reaper.suspend()
        run.kill()
        run.wait()
        print(file=run.stdin, flush=True)
        results = [run.stdout.readline() for _ in range(4)]
        reaper.resume()
        anchor.kill()
    assert results == ["failed\n"] * 4
    wait_for(lambda: has_ended(command.pid))
    assert repo.read("src/api/prices.js") == "export const div = 10;\n"


def test_what_outlives_the_command_is_recorded_and_then_ended(any_shop):
    script = f"{ORPHAN} (while kill -0 $$; do :; done; echo x > src/api/late) 2>/dev/null &"
    done = any_shop.sh("frontend", script)
    assert done.returncode == 0 and "outlived" in done.stderr
    assert has_ended(pid_in(any_shop))
    assert [event["target"] for event in any_shop.events()] == ["src/api/late"]


def test_thousands_of_short_pipelines_finish(any_shop):
    rounds = 200 if os.environ.get("SEISIN_TEST_GUEST") else 1000
    script = f"""i=0; while [ $i -lt {rounds} ]; do
        true & echo $i | cat >> src/web/log || exit 1
        : > src/web/last || exit 1; i=$((i+1)); done"""
    assert any_shop.sh("frontend", script).returncode == 0
    assert len(any_shop.read("src/web/log").split()) == rounds


@pytest.mark.parametrize("flags", [(), ("--no-broker",)])
@pytest.mark.parametrize("under", [None, "/tmp"])
def test_the_policy_and_the_journal_cannot_be_changed(make_repo, under, flags):
    repo = make_repo(under=under)
    repo.sh("frontend", "echo x > src/api/first")
    attempts = [
        *("echo x >> seisin.toml", "rm -f seisin.toml", "mv src/web/cart.js seisin.toml"),
        *("echo x >> .seisin/journal.db", "rm -f .seisin/journal.db", "mv .seisin src/web/state"),
        *("ln seisin.toml src/web/policy", f"mv {repo.base} {repo.base}-moved"),
    ]
    script = "".join(f"({each}) && echo '{each}'\n" for each in attempts)
    done = repo.sh(
        "frontend", script + "mktemp > /dev/null && echo x > src/web/own && echo ok", *flags
    )
    assert done.stdout == "ok\n"
    assert repo.read("seisin.toml") == SHOP
    assert repo.events()[0]["target"] == "src/api/first"
    assert repo.cli("log", "verify").returncode == 0


def test_tmp_stays_scratch_beside_a_repository_in_it(make_repo):
    repo = make_repo(under="/tmp")
    script = 'f=$(mktemp -p /tmp) && echo x > "$f" && rm "$f" && echo made; echo x > ../beside'
    assert repo.sh("frontend", script).stdout == "made\n"
    assert [(e["target"], e["reason"]) for e in repo.events()] == [
        (f"{repo.base}/beside", "outside")
    ]


def test_a_root_and_a_state_folder_behind_symlinks_keep_their_rules(make_repo):
    repo = make_repo('[roles.all]\nwrites = ["**"]\nnever_writes = ["src/api"]\n' + SHOP)
    (repo.base / "link").symlink_to("repo")
    (repo.root / "kept").mkdir()
    (repo.root / ".seisin").symlink_to("kept")
    script = "touch new && echo made; touch src/api/new; touch kept/new; rm .seisin"
    done = repo.sh(
        "all", script, "--policy", repo.base / "link/seisin.toml", cwd=repo.base / "link"
    )
    assert done.stdout == "made\n"
    found = {(event["target"], event["reason"]) for event in repo.events()}
    assert found == {
        ("src/api/new", "never_writes"),
        ("kept/new", "protected"),
        (".seisin", "protected"),
    }


@pytest.mark.parametrize("flags", [(), ("--no-broker",)])
def test_devices_and_redirected_streams_work(any_shop, flags):
    log = any_shop.base / "log"
    log.touch()
    any_shop.hand_over()
    script = f"""echo a > /dev/null && echo b >> /dev/stderr && head -c1 /dev/urandom > /dev/zero &&
        {any_shop.python} -BIc 'import os, tty; m, s = os.openpty(); tty.setraw(s); print("pty")'"""
    with log.open("a") as stderr:
        done = any_shop.sh("frontend", script, "--quiet", *flags, stderr=stderr)
    assert done.stdout == "pty\n"
    assert "b" in log.read_text().splitlines()
    assert any_shop.events("--verdict", "denied") == []
