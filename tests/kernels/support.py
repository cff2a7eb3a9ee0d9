"""Ways to take something away from one command, as a container or a sparse machine would."""

import json
import shlex

from seisin_linux.linux.syscalls import MACHINE
from seisin_linux.sandbox import seccomp

_FILTERED = """
import os, sys
from seisin_linux.sandbox import seccomp
listener = seccomp.install(bytes.fromhex(sys.argv[1]), listen=sys.argv[2] == "listen")
os.set_inheritable(listener, True)
os.execv(sys.argv[3], sys.argv[3:])
"""
_SECCOMP_RET_ERRNO = 0x50000


def filtered(repo, errors, listen=False):
    """A prefix for a command: a real seccomp filter that fails these calls with these errnos."""
    table = {call: [(_SECCOMP_RET_ERRNO | code,)] for call, code in errors.items()}
    program = seccomp.assemble(table, MACHINE).hex()
    return repo.python, "-c", _FILTERED, program, "listen" if listen else "plain"


def mounted(*mounts):
    """A prefix for a command: mounts that only it sees. Each is the arguments of mount(8)."""
    script = "".join(f"mount {shlex.join(map(str, mount))} && " for mount in mounts)
    return "unshare", "--mount", "sh", "-c", script + 'exec "$@"', "sh"


NO_BTF = ("-t", "tmpfs", "none", "/sys/kernel/btf")


class Doctor:
    """One call of `doctor --json`. Index it by the name of a check."""

    def __init__(self, repo, *prefix, flags=(), **options):
        done = repo.call(*prefix, repo.command, "doctor", "--json", *flags, **options)
        assert done.stderr == ""
        self.status = done.returncode
        self.report = json.loads(done.stdout)

    def __getitem__(self, check):
        (finding,) = (each for each in self.report["findings"] if each["check"] == check)
        return finding

    def says(self, check, status, detail, fix):
        finding = self[check]
        assert finding["status"] == status, finding
        assert detail in finding["detail"] and fix in finding["fix"], finding


def refuses_to_start(repo, *prefix, flags=()):
    """Assert that `run` exits 2 before its command starts, and return what it says."""
    command = ("run", "frontend", *flags, "--", "sh", "-c", "echo started; : >src/web/started")
    done = repo.call(*prefix, repo.command, *command)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert not (repo.root / "src/web/started").exists()
    assert "fix: " in done.stderr and "Traceback" not in done.stderr
    return done.stderr
