"""A repository that two roles and a person work in, and a shell that stays open in each run."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from seisin_linux.journal.query import read_events
from tests.support import SYSTEM_PATH, need

POLICY = """\
[roles.web]
writes = ["src/web/**"]
commit = "own"

[roles.api]
writes = ["src/api/**"]
commit = "own"
"""
FILES = {
    "src/web/cart.js": "cart\n",
    "src/web/page.js": "page\n",
    "src/api/prices.js": "prices\n",
    "src/api/stock.js": "stock\n",
    "README.md": "readme\n",
}
IDENTITY = "[user]\n\tname = Test\n\temail = test@example.invalid\n"
_LOOP = r"""
while IFS= read -r -d '' script; do (eval "$script") </dev/null 2>&1; printf '\0%s\0' $?; done
"""


def newest_git():
    """The `bin` of conda-forge's git. It lies where every user can run it, and is kept."""
    prefix = Path(f"/var/tmp/seisin-tests-git-{os.geteuid()}")
    prefix.mkdir(exist_ok=True)
    with open(prefix / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            need(shutil.which("micromamba"), "micromamba, to install conda-forge's git")
            shutil.rmtree(prefix / "env", ignore_errors=True)
            create = ["micromamba", "create", "-qy", "-p", prefix / "env", "-c", "conda-forge"]
            subprocess.run([*create, "git", "git-lfs"], check=True, umask=0o022)
            (prefix / "complete").touch()
    return prefix / "env/bin"


class Said(NamedTuple):
    status: int
    text: str


class Shell:
    """One run of a role. Calling it runs a script there that must succeed."""

    def __init__(self, repo, role, *flags):
        arguments = ("run", role, "--quiet", *flags, "--", "bash", "-c", _LOOP)
        self.process = repo.start(*arguments, stdin=subprocess.PIPE, stderr=None)

    def send(self, script):
        self.process.stdin.write(f"{script}\0")
        self.process.stdin.flush()

    def answer(self):
        text, status = self._field(), self._field()
        return Said(int(status), text)

    def _field(self):
        characters = []
        while (character := self.process.stdout.read(1)) != "\0":
            assert character, f"the run has ended: {''.join(characters)}"
            characters.append(character)
        return "".join(characters)

    def tries(self, script):
        self.send(script)
        return self.answer()

    def __call__(self, script):
        said = self.tries(f"set -e; {script}")
        assert said.status == 0, said.text
        return said.text

    def refused(self, script):
        said = self.tries(script)
        assert said.status != 0, said.text
        return said.text

    def close(self):
        if self.process.returncode is None:
            self.process.communicate()


class Team:
    """`web` and `api` are runs that start at their first use. `person` is not confined."""

    def __init__(self, repo, git_bin=None):
        self.repo = repo
        self.root = repo.root
        self._shells = {}
        if git_bin:
            repo.env["PATH"] = f"{repo.bin}:{git_bin}:{SYSTEM_PATH}"
        repo.write({"../home/.gitconfig": IDENTITY})

    def shell(self, role, *flags):
        if (role, flags) not in self._shells:
            self._shells[role, flags] = Shell(self.repo, role, *flags)
        return self._shells[role, flags]

    @property
    def web(self):
        return self.shell("web")

    @property
    def api(self):
        return self.shell("api")

    def person(self, script):
        done = self.repo.call("bash", "-ec", script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def subjects(self, ref="HEAD"):
        return self.person(f"git log --format=%s {ref}").splitlines()

    def status(self):
        return self.person("git status --porcelain").splitlines()

    def state(self):
        """All that a person could notice: refs, HEAD, the index and every file."""
        files = "find . -name .git -prune -o -name .seisin -prune -o -type f -print0"
        return self.person(
            f"git for-each-ref | grep -v refs/seisin/kept/; git ls-files -s; "
            f"git rev-parse --symbolic-full-name HEAD; {files} | sort -z | xargs -0 cksum"
        )

    def end_runs(self):
        for shell in self._shells.values():
            shell.close()
        self._shells.clear()

    def denials(self):
        """Ends the runs. Harmless denials are left out."""
        self.end_runs()
        events = read_events(str(self.root / ".seisin"))
        return [(e.role, e.target, e.reason, *e.owners) for e in events if e.reason != "harmless"]
