"""A throw-away repository, and the installed command run in it as a user would."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from seisin_linux.changes.store import Store

SHOP = """\
[roles.frontend]
writes = ["src/web/**"]

[roles.backend]
writes = ["src/api/**"]
"""
SHOP_FILES = {
    "src/web/cart.js": "export const label = 'old';\n",
    "src/api/prices.js": "export const div = 10;\n",
}
NOBODY = pwd.getpwnam("nobody")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def need(condition, what):
    """Skip where this machine lacks something. In CI, conftest turns the skip into a failure."""
    if not condition:
        pytest.skip(f"needs {what}")


def wait_for(probe, seconds=60):
    """Poll until `probe` gives something true. The limit guards against hangs; it times nothing."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return found


class Repo:
    """`root` holds the policy, `home` is HOME, and `base` holds both, outside all scratch."""

    def __init__(self, base, user=None, bin_dir=None):
        self.base = Path(base)
        self.root = self.base / "repo"
        self.home = self.base / "home"
        self.user = user
        self.bin = Path(bin_dir or Path(sys.executable).parent)
        self.python = str(self.bin / "python")
        self.command = str(self.bin / "seisin-linux")
        self.env = {
            "PATH": f"{self.bin}:{SYSTEM_PATH}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.started = []
        self.root.mkdir(parents=True, exist_ok=True)
        self.home.mkdir(exist_ok=True)

    @property
    def privileged(self):
        return self.user is None and os.geteuid() == 0

    def write(self, files):
        """Write files by their path from the root; a name that ends in `/` is a folder."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if name.endswith("/"):
                path.mkdir(exist_ok=True)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.hand_over()

    def hand_over(self):
        """Give everything under `base` to the repository's user."""
        if self.user:
            owner = f"{self.user.pw_uid}:{self.user.pw_gid}"
            subprocess.run(["chown", "-hR", owner, self.base], check=True)

    def read(self, name):
        return (self.root / name).read_text()

    def _options(self, options):
        options["env"] = self.env | options.get("env", {})
        if self.user:
            options |= {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return {"cwd": self.root, "text": True, "errors": "surrogateescape"} | pipes | options

    def call(self, *argv, **options):
        """Run any program unconfined, as the repository's user."""
        options.setdefault("timeout", 240)
        return subprocess.run([str(a) for a in argv], **self._options(options))

    def start(self, *arguments, **options):
        """Start seisin-linux in the background. It is killed when the test ends."""
        process = subprocess.Popen([self.command, *map(str, arguments)], **self._options(options))
        self.started.append(process)
        return process

    def cli(self, *arguments, **options):
        return self.call(self.command, *arguments, **options)

    def sh(self, role, script, *flags, **options):
        """Run a shell script confined as `role`."""
        return self.cli("run", role, *flags, "--", "sh", "-c", script, **options)

    def py(self, role, source, *flags, **options):
        """Run Python source confined as `role`."""
        return self.cli("run", role, *flags, "--", self.python, "-BIc", source, **options)

    def git(self, *arguments, **options):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        done = self.call("git", *identity, *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit_all(self):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("-c", "gc.autoDetach=false", "commit", "-q", "-m", "state")

    def events(self, *filters):
        done = self.cli("export", "--format", "jsonl", *filters)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
        shutil.rmtree(self.store, ignore_errors=True)

    @property
    def store(self):
        """The folder of this repository's records of changes."""
        uid = self.user.pw_uid if self.user else os.geteuid()
        name = os.path.basename(Store.of(str(self.root)).folder)
        return Path(f"/var/tmp/seisin-linux-{uid}/.changes/{name}")
