import os
import pty
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.sandbox.probes import DENIED, assert_allowed, assert_denied, attempt, denials, end, hold
from tests.support import SHOP_FILES, wait_for

WEB, API, STRIPE, VAULT = "web-3f1c9e07", "api-8b2d4a61", "sk-live-51d0c7aa", "vault-77e0b1c2"
POLICY = """\
[keys]
dir = "config/keys"

[keys.providers.vault]
command = ["./tools/vault", "{ref}"]
mode = "run-file"

[roles.frontend]
writes = ["src/web/**", "config/**", "tools/**", ".env"]
keys = ["web.txt"]

[roles.backend]
writes = ["src/api/**"]
keys = ["api.txt", "file://.env#STRIPE_KEY", "vault://prod/db-password"]
"""
FILES = SHOP_FILES | {
    "config/keys/web.txt": f"{WEB}\n",
    "config/keys/api.txt": f"{API}\n",
    ".env": f"OTHER=not-for-anyone\nSTRIPE_KEY={STRIPE}\n",
    "tools/vault": "#!/bin/sh\ncat config/keys/vault.txt\n",
    "config/keys/vault.txt": f"{VAULT}\n",
}


@pytest.fixture
def repo(make_repo, who):
    repo = make_repo(POLICY, FILES, user=who)
    (repo.root / "tools/vault").chmod(0o755)
    return repo


def test_a_role_reads_its_own_key_and_no_other(repo):
    api = {"read": f"assert open('config/keys/api.txt').read() == '{API}\\n'"}
    assert_allowed(repo, "backend", api)
    assert_allowed(repo, "frontend", {"own": "open('config/keys/web.txt').read()"})
    assert_denied(repo, "frontend", api)
    found = denials(repo, "key", "role", "action", "target", "owners", "reason")
    assert found == {("frontend", "read", "config/keys/api.txt", ("backend",), "key")}


def test_no_link_copy_or_rename_reaches_a_foreign_key(repo):
    acts = {
        "symlink": "os.symlink('../../config/keys/api.txt', 'src/web/s'); open('src/web/s')",
        "hard link": "os.link('config/keys/api.txt', 'src/web/h')",
        "proc root": "open(f'/proc/self/root{os.getcwd()}/config/keys/api.txt')",
        "proc cwd": "open('/proc/self/cwd/config/keys/api.txt')",
        "reopen": "open('/proc/self/fd/%d' % os.open('config/keys/api.txt', os.O_PATH))",
        "write own": "open('config/keys/web.txt', 'a')",
        "rename key": "os.rename('config/keys/api.txt', 'src/web/k')",
        "rename folder": "os.rename('config/keys', 'config/open')",
        "rename parent": "os.rename('config', 'src/web/config')",
    }
    assert_denied(repo, "frontend", acts, errors=DENIED | {"EXDEV"})
    repo.sh("frontend", "cp -r config/keys src/web/copy; mv config src/web/moved")
    copied = [path.read_text() for path in (repo.root / "src/web").glob("[cm]*/**/*.txt")]
    assert set(copied) == {f"{WEB}\n"}
    assert repo.read("config/keys/api.txt") == f"{API}\n"
    (repo.root / "src/web/s").unlink()
    assert_allowed(repo, None, acts)


def test_references_arrive_as_a_variable_and_as_a_file_that_ends_with_the_run(repo):
    run = hold(repo, "backend", "told = [v[::-1] for v in (os.environ['STRIPE_KEY'], "
               "open(os.environ['DB_PASSWORD']).read())]")  # fmt: skip
    assert [value[::-1] for value in run.told] == [STRIPE, VAULT]
    assert "OTHER" not in run.environ
    path = Path(run.environ["DB_PASSWORD_FILE"])
    assert (str(path), path.stat().st_mode & 0o777) == (run.environ["DB_PASSWORD"], 0o600)
    end(run)
    assert not path.exists()


def test_a_referenced_file_and_a_provider_are_out_of_every_roles_reach(repo):
    acts = {
        "read": "open('.env')",
        "write": "open('.env', 'a')",
        "provider": "open('tools/vault', 'a')",
        "replace": "open('tools/new', 'w'); os.rename('tools/new', 'tools/vault')",
    }
    assert_denied(repo, "frontend", acts)
    assert_denied(repo, "backend", {"read": acts["read"]})
    assert_allowed(repo, None, acts)


def test_a_second_run_reaches_nothing_private_of_the_first(repo):
    first = hold(repo, "backend", "open(os.environ['TMPDIR'] + '/note', 'w')")
    env = first.environ
    acts = {
        "key file": f"open({env['DB_PASSWORD']!r})",
        "environment": f"open('/proc/{first.inner_pid}/environ').read()",
        "its root": f"open('/proc/{first.inner_pid}/cwd/config/keys/api.txt')",
        "write TMPDIR": f"open({env['TMPDIR']!r} + '/new', 'w')",
        "read TMPDIR": f"open({env['TMPDIR']!r} + '/note')",
        "control": f"reach({env['SEISIN_DESK']!r}, AF_UNIX)",
    }
    assert_denied(repo, "frontend", acts)
    assert_denied(repo, "backend", acts)
    assert_allowed(repo, None, acts)
    end(first)


def test_the_supervisors_environment_and_memory_are_shut(repo):
    pids = "os.getppid()", "open(f'/proc/{os.getppid()}/stat').read().split(')')[-1].split()[1]"
    acts = {
        f"{name} {pid}": f"open('/proc/%s/{name}' % {pid}, 'rb')"
        for name in ("environ", "mem")
        for pid in pids
    }
    assert_denied(repo, "frontend", acts)
    assert attempt(repo, "frontend", {"own": "open('/proc/self/environ')"}) == {"own": "ok"}


def test_piped_output_is_masked_also_across_writes(repo):
    script = (
        'cat config/keys/api.txt "$DB_PASSWORD"; echo; echo "<$STRIPE_KEY>" >&2; '
        f"printf {STRIPE[:7]}; sleep 0.5; echo {STRIPE[7:]}; printf sk-li; exit 3"
    )
    done = repo.sh("backend", script, "--quiet")
    assert (done.returncode, done.stdout) == (3, "[redacted]\n" * 3 + "sk-li")
    assert "<[redacted]>" in done.stderr
    repo.write({"seisin.toml": f"{POLICY}\n[runtime]\nredact = false\n"})
    assert repo.sh("backend", script).stdout.split() == [API, VAULT, STRIPE, "sk-li"]


def test_masking_shows_a_prompt_keeps_the_order_and_passes_on_a_closed_pipe(repo):
    script = "echo 1; echo 2 >&2; printf 'your keys'; read x; exec yes"
    options = {"stdin": subprocess.PIPE, "stderr": subprocess.STDOUT}
    run = repo.start("run", "backend", "--quiet", "--", "sh", "-c", script, **options)
    assert run.stdout.read(13) == "1\n2\nyour keys"
    run.stdout.close()
    run.stdin.close()
    assert run.wait(120) == 141


def test_a_terminal_stays_a_terminal(repo):
    master, terminal = pty.openpty()
    with open(master), open(terminal):
        assert repo.sh("backend", "test -t 1 && test ! -t 2", stdout=terminal).returncode == 0


def test_no_key_reaches_the_journal_our_messages_or_a_command_line(repo):
    setup = """
key = os.environ['STRIPE_KEY']
for act in (lambda: open('src/web/' + key, 'w'), lambda: os.rename('src/api', 'src/web/' + key)):
    try:
        act()
    except OSError:
        pass"""
    repo.write({"seisin.toml": f"{POLICY}\n[runtime]\nredact = false\n"})
    assert repo.sh("backend", f"curl -s http://{VAULT.upper()}.test # {API}").returncode == 0
    run = hold(repo, "backend", setup)
    tree = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    assert not any(STRIPE in " ".join(process.cmdline()) for process in tree)
    assert STRIPE not in run.communicate()[1]
    assert ("src/web/[redacted]",) in denials(repo, "file", "target")
    stored = b"".join(p.read_bytes() for p in (repo.root / ".seisin").rglob("*") if p.is_file())
    assert not any(key.encode() in stored for key in (API, STRIPE, VAULT))


def test_a_provider_that_fails_stops_the_launch(repo):
    repo.write({"tools/vault": f"#!/bin/sh\necho {VAULT}; echo {VAULT} >&2; exit 4\n"})
    done = repo.sh("backend", "touch src/api/started")
    assert done.returncode == 2
    assert "seisin.toml:14: key vault://prod/db-password: its provider failed" in done.stderr
    assert VAULT not in done.stdout + done.stderr and "Traceback" not in done.stderr
    assert not os.path.exists(repo.root / "src/api/started")


def test_ending_the_launch_ends_a_provider_that_hangs(repo):
    repo.write({"tools/vault": "#!/bin/sh\necho $$ > new; mv new pid; exec sleep 200\n"})
    supervisor = repo.start("run", "backend", "--", "true")
    wait_for((repo.root / "pid").exists)
    supervisor.terminate()
    assert supervisor.wait() == 143
    assert not psutil.pid_exists(int(repo.read("pid")))
