"""A monorepo with a year of work in its journal: a million denials, by six roles in 2,000 runs."""

import random
from contextlib import closing
from functools import cache
from itertools import accumulate

from seisin_linux.journal import folder
from seisin_linux.journal.backlog import Backlog, RunStart, now
from seisin_linux.journal.event import Event
from seisin_linux.journal.schema import Writable

ROLES = {
    "frontend": "src/web",
    "backend": "src/api",
    "mobile": "src/app",
    "data": "pipelines",
    "infra": "deploy",
    "docs": "docs",
}
POLICY = "".join(f'[roles.{role}]\nwrites = ["{top}/**"]\n' for role, top in ROLES.items())
RUNS, PER_RUN, STORM = 2_000, 300, 400_000
_FILES = 1_000  # of each role
_YEAR = 365 * 24 * 3600 * 1000
_PROGRAMS = [("node", "openat"), ("python3", "openat"), ("sh", "openat"), ("mv", "renameat2")]
_ENDINGS = ("js", "json", "d.ts", "js.map", "md")


def _files_of(role):
    return [f"{ROLES[role]}/part{n % 40}/module_{n}.ts" for n in range(_FILES)]


def _day_of_work(chance, usual, files, weights):
    """A few files are denied often and most seldom. One name in seven is never seen again."""
    programs = chance.sample(_PROGRAMS, 2)
    neighbours = chance.sample([role for role in ROLES if role != usual.role], 2)
    for number in chance.choices(range(_FILES), cum_weights=weights, k=PER_RUN):
        owner, draw = chance.choice(neighbours), chance.random()
        comm, syscall = chance.choice(programs)
        file = files[owner][number]
        event = usual._replace(target=file, owners=(owner,), comm=comm, syscall=syscall)
        if draw < 0.35:
            cached = f"{file.rpartition('/')[0]}/__pycache__"
            event = event._replace(target=cached, reason="harmless", comm="python3")
        elif draw < 0.42:
            event = event._replace(target=f"{file}.tmp.{number}.{chance.getrandbits(32):08x}")
        elif draw < 0.49:
            report = f"reports/{usual.run}/case_{number}.xml"
            event = event._replace(target=report, owners=(), reason="unowned")
        elif draw < 0.53:
            event = event._replace(target=f"/opt/tool/state{number}", owners=(), reason="outside")
        elif draw < 0.57:
            event = usual._replace(
                source="proxy",
                kind="network",
                action="connect",
                target=f"host{number % 50}.example.test:443",
                reason="unlisted",
            )
        yield event


def _install(usual):
    """A package manager that runs in another role's folder: no path comes twice."""
    for n in range(STORM):
        target = f"src/api/vendor/package{n // 40}/lib/file{n % 40}.{_ENDINGS[n % 5]}"
        yield usual._replace(target=target, owners=("backend",), comm="node", syscall="openat")


def fill(state_dir):
    chance = random.Random(1)
    files = {role: _files_of(role) for role in ROLES}
    weights = list(accumulate(1 / rank for rank in range(1, _FILES + 1)))
    folder.prepare(state_dir)
    with closing(folder.LiveFile(state_dir)) as live, closing(Writable(state_dir, live)) as store:
        store.db.execute("PRAGMA synchronous = OFF")
        for number in range(RUNS + 1):
            is_storm = number == RUNS // 2
            role = "frontend" if is_storm else chance.choice(list(ROLES))
            run, at = f"run{number}", now() - _YEAR + number * (_YEAR // (RUNS + 2))
            usual = Event(at, run, role, "0" * 16, "kernel", "denied", "file", "write")
            usual = usual._replace(errno="EACCES", reason="owned", pid=1000 + number)
            start = RunStart(run, role, usual.policy, ("claude",), "ebpf", True, False, "7", 8, 1)
            backlog = Backlog(start)
            events = _install(usual) if is_storm else _day_of_work(chance, usual, files, weights)
            backlog.events += events
            backlog.began, backlog.ended, backlog.status = at, at + 1, 0
            live.announce(backlog.commit(store.db, live.known_end, hold=None))
        store.checkpoint()


@cache
def long_lived(arena):
    repo = arena.repo(POLICY, {file: "" for role in ROLES for file in _files_of(role)})
    fill(f"{repo.root}/.seisin")
    return repo
