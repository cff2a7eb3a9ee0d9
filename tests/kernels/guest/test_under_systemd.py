"""The tracer service, started by the systemd that booted this guest."""

import subprocess
from pathlib import Path

import pytest

from seisin_linux.trace.service.unit import NAME
from seisin_linux.trace.settings import DEFAULT_SOCKET
from tests.support import wait_for
from tests.trace.test_unit import install_copy

VENV = Path("/opt/seisin-linux")


def as_root(*argv):
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def service(verb):
    return as_root(VENV / "bin/python", "-Im", "seisin_linux", "service", verb)


def main_pid():
    return int(as_root("systemctl", "show", "--property=MainPID", "--value", NAME))


@pytest.mark.timeout(900)
def test_the_installed_service_traces_a_user_comes_back_after_a_kill_and_is_removed(make_repo):
    assert Path("/proc/1/comm").read_text() == "systemd\n"
    repo = make_repo(user="user")
    install_copy(repo, VENV)

    def traced(name):
        return repo.sh("frontend", f"mkdir src/api/{name}; true", "--tracer", "ebpf")

    assert "service install" in traced("before").stderr
    assert f"installed and started {NAME}" in service("install")
    done = traced("first")
    assert done.returncode == 0, done.stderr + as_root("journalctl", "--unit", NAME)

    first = main_pid()
    assert "CapEff:\t000000c000000000\n" in Path(f"/proc/{first}/status").read_text()
    as_root("systemctl", "kill", "--signal=KILL", NAME)
    wait_for(lambda: main_pid() not in (0, first) and traced("second").returncode == 0, 300)
    found = [(event["source"], event["target"], event["owners"]) for event in repo.events()]
    assert found == [("kernel", f"src/api/{name}", ["backend"]) for name in ("first", "second")]

    service("uninstall")
    assert not Path(DEFAULT_SOCKET).exists()
    assert "service install" in traced("after").stderr
