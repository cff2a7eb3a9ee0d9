"""What the record of changes costs: each workload, against the same with SEISIN_CHANGES=0."""

import itertools
import time

from tools.bench.arena import many_files, wrapped, write_archive
from tools.bench.sampling import Failed, Row, interleave, ratio_row, spread, timed_inside, wall_ms
from tools.bench.starting import US, launching
from tools.bench.working import C_BUILD, UNPACK, WITH_AN_EXCEPTION, lua_sources

EDIT = "for n in $(seq 0 99); do echo >> src/web/many/d0/f$n.js; done"
# As `nono run --rollback` does: a snapshot before the command and one after. Then the way back.
NONO_ROLLBACK = """
import os, subprocess, sys, tempfile
from nono_py import SnapshotManager
snapshots = SnapshotManager(tempfile.mkdtemp(), [os.path.abspath("src/web")])
snapshots.create_baseline()
subprocess.run(["sh", "-c", sys.argv[1]], check=True)
snapshots.create_incremental()
assert len(snapshots.restore_to(0)) == 100
"""


def keeping(arena, rounds):
    numbers = itertools.count()
    build = arena.repo(files=lua_sources())
    floor, served = arena.repo(), arena.repo(WITH_AN_EXCEPTION, {"src/web/shut/": ""})
    for repo in (floor, served):
        write_archive(repo)

    def unpacking():
        # A new folder each time: ext4 is slow to reuse inodes that were just freed.
        return UNPACK.format(f"src/web/out{next(numbers)}")

    def removing():
        folder = f"src/web/out{next(numbers)}"
        floor.call("sh", "-ec", UNPACK.format(folder))
        return f"rm -r {folder}"

    workloads = {
        "the C build": (build, lambda: C_BUILD),
        "unpacking 20,000 files": (floor, unpacking),
        "unpacking them through the broker": (served, unpacking),
        "`rm -r` of 20,000 files": (floor, removing),
    }
    for name, (repo, prepare) in workloads.items():
        contenders = {on: _sampling(repo, prepare, on) for on in "10"}
        samples = interleave(contenders, rounds)
        inside = {on: [pair[0] for pair in pairs] for on, pairs in samples.items()}
        yield ratio_row(
            f"{name} with the record of changes, against without", inside, "1", "0", 1.1
        )
        closing = [(a[1] - a[0]) - (b[1] - b[0]) for a, b in zip(*samples.values(), strict=True)]
        yield Row(f"closing that record after {name}", f"{spread(closing)} ms")


def _sampling(repo, prepare, on):
    def sample():
        """The milliseconds inside the run, and those of the whole command."""
        argv = wrapped(repo, US, timed_inside(prepare()))
        repo.call("sync")
        start = time.perf_counter()
        done = repo.call(*argv, env={"SEISIN_CHANGES": on})
        whole = (time.perf_counter() - start) * 1000
        if done.returncode:
            raise Failed(done.stderr[-300:])
        repo.cli("log", "prune", "--before", "0s")
        return float(done.stdout), whole

    return sample


def undoing(arena, rounds):
    repo = arena.repo(files=many_files(20_000))
    contenders = {
        US: lambda: (
            wall_ms(repo, wrapped(repo, US, ["sh", "-c", EDIT]))
            + wall_ms(repo, [repo.command, "undo"])
        ),
        "nono": lambda: wall_ms(repo, [repo.python, "-c", NONO_ROLLBACK, EDIT]),
    }
    samples = interleave(contenders, 3, ["nono"])
    measure = "editing 100 of 20,000 files and taking that back"
    yield Row(f"{measure}, ms", spread(samples[US]))
    yield ratio_row("the same, against `nono`'s rollback", samples, US, "nono", 1, "below 1")


def large(arena, rounds):
    sizes = (2_000, 200_000)
    repos = {count: arena.repo(files=many_files(count)) for count in sizes}
    samples = interleave({count: launching(repo) for count, repo in repos.items()}, 5 * rounds)
    yield ratio_row("launch with 200,000 files, against 2,000", samples, 200_000, 2_000, 1.2)
    for repo in repos.values():
        policy = f'[runtime]\nhide = ["**/.env", "**/*.pem"]\n{repo.read("seisin.toml")}'
        repo.write({"seisin.toml": policy, ".env": ""})
    samples = interleave({count: launching(repo) for count, repo in repos.items()}, rounds)
    for count in sizes:
        yield Row(f"launch with `hide` and {count:,} files, ms", spread(samples[count]), "")
