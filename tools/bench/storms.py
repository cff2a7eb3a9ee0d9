"""Four processes that are denied as fast as they can be."""

import statistics
import time

from seisin_linux.journal.query import read_runs
from tools.bench.arena import wrapped
from tools.bench.sampling import Row, output_of, spread

US = "seisin-linux"
PROCESSES = 4
TIMES = 3


def _storms(arena, contender, count):
    """Denials journalled a second in each storm, and how many of all have no row."""
    one = f"{arena.compile('denials')} {count // PROCESSES} &"
    rates, lost = [], 0
    for _ in range(TIMES):
        repo = arena.repo()
        starts = output_of(repo, wrapped(repo, contender, ["sh", "-c", f"{one * PROCESSES} wait"]))
        seconds = time.monotonic() - min(map(float, starts.split()))
        (run,) = read_runs(f"{repo.root}/.seisin")
        rates.append(run.denials / seconds)
        lost += count - run.denials
    return rates, lost


def storm(arena, rounds):
    count = 400_000
    rates, lost = _storms(arena, f"{US} --no-broker", count)
    figure = f"{lost:,} of {TIMES * count:,} lost; {spread(rates)} a second"
    measure = f"{count:,} denials from four processes, with `--no-broker`"
    yield Row(measure, figure, "none lost", not lost)


def brokered_storm(arena, rounds):
    count, target = 100_000, 15_000
    rates, lost = _storms(arena, f"{US} --tracer seccomp", count)
    figure = f"{spread(rates)}; {lost:,} of {TIMES * count:,} lost"
    holds = statistics.median(rates) >= target and not lost
    measure = "denials a second from four processes through the broker, no eBPF"
    yield Row(measure, figure, f"{target:,}, none lost", holds)
