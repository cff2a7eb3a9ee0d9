"""The real programs, from npm at pinned versions, in a network with only loopback."""

import ctypes
import fcntl
import os
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest

from seisin_linux.agents.adapter import adapter_for
from seisin_linux.agents.program import program_for
from seisin_linux.policy.rules.profiles import agent_profiles
from tests.agents.support import Agent
from tests.conftest import CHECKOUT
from tests.support import NOBODY, need

NODE = "nodejs=22.22.3"  # Qwen Code and pi need 22
CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def unpack_copilot(folder):
    """As its first start does in HOME. Tests that are not about that start borrow the result."""
    env = {"PATH": f"{folder}/node_modules/.bin", "HOME": str(folder / "unpacked")}
    command = [shutil.which("unshare"), "--net", "copilot", "--no-auto-update", "help"]
    subprocess.run(command, env=env, check=True, umask=0o022, stdout=subprocess.DEVNULL)


def npm_install(folder, *words):
    npm = ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--no-package-lock"]
    subprocess.run([*npm, *words], check=True, umask=0o022)


def install(folder):
    packages = {n: f"{adapter_for(n).package}@{program_for(n).version}" for n in agent_profiles()}
    wanted = " ".join(packages.values())
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "installed", "a+") as record:
        fcntl.flock(record, fcntl.LOCK_EX)  # against other workers
        record.seek(0)
        if record.read() != wanted:
            node = folder.resolve() / "node"
            conda = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", node, NODE]
            subprocess.run(conda, check=True, umask=0o022)
            # Apart, as both opencodes bring the command `opencode`. Its script then fetches the
            # one build that fits, in place of three.
            npm_install(folder / "opencode2", "--omit=optional", packages.pop("opencode2"))
            npm_install(folder, *packages.values())
            for path in ("node/bin/node", "opencode2/node_modules/.bin/opencode2"):
                link = folder / "node_modules/.bin" / os.path.basename(path)
                link.unlink(missing_ok=True)
                link.symlink_to(f"../../{path}")
            unpack_copilot(folder)
            record.truncate(0)
            record.write(wanted)


@pytest.fixture(scope="session")
def programs(workspace):
    """The folder of their commands, copied where `nobody` can run them if need be."""
    need(shutil.which("npm") and shutil.which("micromamba"), "npm and micromamba")
    need(os.geteuid() == 0, "root, to make a network namespace")
    folder = CHECKOUT / ".cache/agents"
    install(folder)
    probe = ["test", "-x", folder / "node_modules/.bin/claude"]
    if subprocess.run(probe, user=NOBODY.pw_uid, cwd="/").returncode:
        if subprocess.run(["cp", "-al", folder, workspace], capture_output=True).returncode:
            subprocess.run(["cp", "-af", folder, workspace], check=True)
        folder = workspace / folder.name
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

    made = []

    def make(name, first_start=False, **options):
        repo = make_repo(**options)
        made.append(repo)
        if name == "copilot" and not first_start:
            repo.env["XDG_CACHE_HOME"] = str(programs.parent.parent / "unpacked/.cache")
        repo.env["PATH"] = f"{programs}:{repo.env['PATH']}"
        repo.commit_all()
        return Agent(program_for(name), repo)

    yield make
    for repo in made:  # a role's own home outlives its repository, and Copilot's is large
        uid = repo.user.pw_uid if repo.user else os.geteuid()
        digest = sha256(os.fsencode(repo.root)).hexdigest()[:16]
        for home in Path(f"/var/tmp/seisin-linux-{uid}/.homes").glob(f"{digest}-*"):
            shutil.rmtree(home)
