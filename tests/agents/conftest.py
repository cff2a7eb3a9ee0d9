"""The three real programs, from npm at pinned versions, in a network with only loopback."""

import ctypes
import fcntl
import os
import shutil
import subprocess

import pytest

from seisin_linux.agents.adapter import adapter_for
from seisin_linux.agents.program import program_for
from seisin_linux.policy.rules.profiles import agent_profiles
from tests.agents.support import Agent
from tests.conftest import CHECKOUT
from tests.support import NOBODY, need

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def install(folder):
    wanted = " ".join(
        f"{adapter_for(name).package}@{program_for(name).version}" for name in agent_profiles()
    )
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "installed", "a+") as record:
        fcntl.flock(record, fcntl.LOCK_EX)  # against other workers
        record.seek(0)
        if record.read() != wanted:
            npm = ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund"]
            subprocess.run([*npm, "--no-package-lock", *wanted.split()], check=True, umask=0o022)
            record.truncate(0)
            record.write(wanted)


@pytest.fixture(scope="session")
def programs(workspace):
    """The folder of the three commands, copied where `nobody` can run them if need be."""
    need(shutil.which("npm"), "npm")
    need(os.geteuid() == 0, "root, to make a network namespace")
    folder = CHECKOUT / ".cache/agents"
    install(folder)
    probe = ["test", "-x", folder / "node_modules/.bin/claude"]
    if subprocess.run(probe, user=NOBODY.pw_uid, cwd="/").returncode:
        if subprocess.run(["cp", "-al", folder, workspace], capture_output=True).returncode:
            subprocess.run(["cp", "-af", folder, workspace], check=True)
        folder = workspace / folder.name
    node = folder / "node_modules/.bin/node"
    if not node.exists() and not shutil.which("node", path="/usr/local/bin:/usr/bin"):
        shutil.copy(shutil.which("node"), node)
    return folder / "node_modules/.bin"


@pytest.fixture
def only_loopback(programs):
    """Move this thread, and so all that it starts, into a network namespace of its own."""
    with open("/proc/thread-self/ns/net") as outer:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(outer.fileno(), CLONE_NEWNET) == 0


@pytest.fixture(params=list(agent_profiles()))
def name(request):
    return request.param


@pytest.fixture
def make_agent(make_repo, programs, only_loopback):
    """An agent in a fresh repository; the options are those of `make_repo`."""

    def make(name, **options):
        repo = make_repo(**options)
        repo.env["PATH"] = f"{programs}:{repo.env['PATH']}"
        repo.commit_all()
        return Agent(program_for(name), repo)

    return make
