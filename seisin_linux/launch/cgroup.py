"""A role's `memory` and `processes`, enforced by a cgroup of the run's own.

It is made inside the cgroup that we were started in, which must be delegated to us. The kernel lets
a cgroup share out memory only if it holds no process itself, so we first move to a child of it.
See "Delegation" and "No Internal Process Constraint" in the kernel's cgroup-v2.rst.
"""

import os
from contextlib import suppress

from ..base.errors import Refusal
from ..policy.rules.model import Role
from ..sandbox import seccomp

# clone3(2) can start a child in another cgroup, which Landlock does not see. libc then uses clone.
CGROUP_FILTER: seccomp.Table = {"clone3": [(seccomp.ENOSYS,)]}

_MOUNT = "/sys/fs/cgroup"
_OURS = "seisin-supervisors"
_RUN = "seisin-run-"
_FIX = "start it in a delegated cgroup: systemd-run --user --scope -p Delegate=yes seisin-linux …"


def controllers_for(role: Role) -> list[str]:
    return [name for name, limit in (("memory", role.memory), ("pids", role.processes)) if limit]


def delegated(role: Role) -> str:
    """The cgroup in which runs of this role can be limited. What we start later finds it too."""
    wanted = controllers_for(role)
    own = _own()
    parent = os.path.dirname(own) if os.path.basename(own) == _OURS else own

    def refusal(cause: str, fix: str = _FIX) -> Refusal:
        return Refusal(f"{role.name}'s limits cannot be enforced: {cause}", fix)

    if not os.path.exists(f"{parent}/cgroup.controllers"):
        fix = "boot with systemd.unified_cgroup_hierarchy=1, or take out `memory` and `processes`"
        raise refusal(f"cgroup v2 is not mounted at {_MOUNT}", fix)
    # Only the machine's root cgroup has no type, and its settings are not ours to change.
    if not os.path.exists(f"{parent}/cgroup.type") or not os.access(parent, os.W_OK):
        raise refusal(f"the cgroup {parent} is not delegated to this user")
    if missing := set(wanted) - set(_read(parent, "cgroup.controllers").split()):
        raise refusal(f"the cgroup {parent} lacks the controller {' and '.join(sorted(missing))}")
    if set(_read(parent, "cgroup.procs").split()) - {str(os.getpid())}:
        raise refusal(f"the cgroup {parent} is shared with other processes")
    try:
        os.makedirs(f"{parent}/{_OURS}", exist_ok=True)
        _write(f"{parent}/{_OURS}", "cgroup.procs", os.getpid())
        _write(parent, "cgroup.subtree_control", " ".join(f"+{name}" for name in wanted))
    except OSError as error:
        raise refusal(f"cannot set up the cgroup {parent}: {error.strerror}") from None
    return parent


class Cgroup:
    """It holds the command and all that it starts, but neither the supervisor nor the reaper."""

    def __init__(self, role: Role):
        self._role = role
        parent = delegated(role)
        _sweep(parent)
        self._path = f"{parent}/{_RUN}{os.getpid()}"
        try:
            os.mkdir(self._path)
            if role.memory:
                _write(self._path, "memory.max", role.memory)
                with suppress(FileNotFoundError):  # a kernel without swap
                    _write(self._path, "memory.swap.max", 0)
            if role.processes:
                _write(self._path, "pids.max", role.processes)
        except OSError as error:
            self.remove()
            raise self._refusal(error) from None

    def admit(self, pid: int) -> None:
        try:
            _write(self._path, "cgroup.procs", pid)
        except OSError as error:
            raise self._refusal(error) from None

    def limits_met(self) -> list[str]:
        """A sentence for each limit that the run ran into."""
        lines = []
        if self._role.memory and (kills := self._count("memory.events", "oom_kill")):
            limit = f"{self._role.memory / 2**20:,.0f} MiB"
            lines.append(f"at its `memory` of {limit}, the kernel killed {kills} of its processes")
        if self._role.processes and (forks := self._count("pids.events", "max")):
            limit = f"{self._role.processes:,}"
            lines.append(f"at its `processes` of {limit}, {forks:,} more could not be started")
        return lines

    def remove(self) -> None:
        with suppress(OSError):  # the next run sweeps it up
            os.rmdir(self._path)

    def _count(self, file: str, name: str) -> int:
        words = _read(self._path, file).split()
        return int(dict(zip(words[::2], words[1::2], strict=True)).get(name, 0))

    def _refusal(self, error: OSError) -> Refusal:
        return Refusal(f"{self._role.name}'s limits cannot be enforced: {error.strerror}", _FIX)


def _own() -> str:
    with open("/proc/self/cgroup", "rb") as file:
        lines = os.fsdecode(file.read()).splitlines()
    path = next((line[3:] for line in lines if line.startswith("0::")), "/")
    return os.path.normpath(_MOUNT + path)


def _sweep(parent: str) -> None:
    """Remove the cgroups of killed supervisors. One that still holds a process stays."""
    for name in os.listdir(parent):
        pid = name.removeprefix(_RUN)
        if name.startswith(_RUN) and (
            pid == str(os.getpid()) or not os.path.exists(f"/proc/{pid}")
        ):
            with suppress(OSError):
                os.rmdir(f"{parent}/{name}")


def _read(folder: str, name: str) -> str:
    with open(f"{folder}/{name}") as file:
        return file.read()


def _write(folder: str, name: str, value: object) -> None:
    with open(os.open(f"{folder}/{name}", os.O_WRONLY), "wb", buffering=0) as file:
        file.write(str(value).encode())
