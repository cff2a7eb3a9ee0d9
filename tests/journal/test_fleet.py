"""The set-up of docs/fleet.md, with its own files: two hosts, rsyslog and PostgreSQL."""

import configparser
import contextlib
import glob
import os
import shlex
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.release.pages import blocks
from tests.support import SYSTEM_PATH, need, wait_for

PAGE = "docs/fleet.md"
(UNIT,), (RSYSLOG,), (TABLE, QUERY) = (blocks(PAGE, kind) for kind in ("ini", "rsyslog", "sql"))


class Collector:
    def __init__(self, place, stack):
        self.place, self.stack = place, stack
        found = glob.glob("/usr/lib/postgresql/*/bin")
        need(found and shutil.which("rsyslogd", path=SYSTEM_PATH), "PostgreSQL and rsyslog")
        self.tools = max(found)
        place.env["PGHOST"] = str(place.base)
        place.call(f"{self.tools}/initdb", "--no-sync", "data", check=True)
        postgres = (f"{self.tools}/postgres", "-D", "data", "-h", "", "-k", place.base)
        self.serve(signal.SIGQUIT, *postgres)
        wait_for(lambda: place.call(f"{self.tools}/createdb", "seisin").returncode == 0)
        self.ask(TABLE)
        place.write({"conf": RSYSLOG.replace('port="514"', 'address="127.0.0.1" port="0"')})
        # A copy is outside the AppArmor profile that keeps the system's daemon from our folder.
        program = shutil.copy(shutil.which("rsyslogd", path=SYSTEM_PATH), place.base)
        rsyslog = (program, "-n", "-f", place.root / "conf", "-i", "NONE")
        daemon = psutil.Process(self.serve(signal.SIGKILL, *rsyslog))
        self.port = wait_for(lambda: daemon.net_connections("tcp"))[0].laddr.port

    def serve(self, stop, *argv):
        process = subprocess.Popen(argv, **self.place._options({"stderr": None}))
        self.stack.callback(process.wait)
        self.stack.callback(process.send_signal, stop)
        return process.pid

    def ask(self, sql):
        done = self.place.call(f"{self.tools}/psql", "-At", "-c", sql, "seisin")
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()


@pytest.fixture
def collector(make_repo):
    need(os.geteuid() == 0, "root, to give each host a name of its own")
    with contextlib.ExitStack() as stack:
        yield Collector(make_repo(None, {}, user="user"), stack)


def start_unit(repo, host, port, *flags):
    """Start the unit's command as systemd would, on a host of that name."""
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(UNIT.replace("%f", str(repo.root)).replace("%h/.local/bin", str(repo.bin)))
    line = unit["Service"]["ExecStart"].replace("collector.example.com:514", f"127.0.0.1:{port}")
    named = ["unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$@"', "sh"]
    options = repo._options({"cwd": unit["Service"]["WorkingDirectory"]})
    repo.started.append(subprocess.Popen([*named, *shlex.split(line), *flags], **options))
    return repo.started[-1]


def test_a_query_tells_who_hit_whose_over_two_hosts(collector, make_repo):
    one, two = make_repo(), make_repo()
    hostile = "src/api/x'); DROP TABLE denials; --\\\"]"
    one.sh("frontend", f"touch src/api/a; echo > {shlex.quote(hostile)}")
    exporter = start_unit(one, "one", collector.port)
    start_unit(two, "two", collector.port)
    two.sh("frontend", "echo > src/api/b")
    two.sh("backend", "echo > src/web/c")
    sent = sum(e["count"] for repo in (one, two) for e in repo.events("--role", "frontend"))
    expected = [f"frontend|backend|{sent}|one two", "backend|frontend|1|two"]
    wait_for(lambda: collector.ask(QUERY) == expected)
    assert hostile in collector.ask("SELECT event ->> 'target' FROM denials")

    exporter.kill()
    exporter.wait()
    one.sh("backend", "echo > src/web/d")
    start_unit(one, "one", collector.port, "--restart")
    wait_for(lambda: "backend|frontend|2|one two" in collector.ask(QUERY))
    assert collector.ask(QUERY)[0] == expected[0], "what was sent twice counts once"


def test_systemd_accepts_the_unit(shop):
    need(shutil.which("systemd-analyze"), "systemd")
    (shop.home / ".local").mkdir()
    (shop.home / ".local/bin").symlink_to(shop.bin)
    shop.write({"seisin-export@.service": UNIT})
    instance = shop.call("systemd-escape", "--path", shop.root).stdout.strip()
    unit = f"./seisin-export@{instance}.service"
    done = shop.call(
        "systemd-analyze", "--user", "verify", unit, env={"XDG_RUNTIME_DIR": shop.base}
    )
    assert (done.returncode, done.stderr) == (0, "")
