"""What it costs to watch: the rate of denials, their delay, and an idle supervisor."""

import json
import statistics
import subprocess
import time

import psutil

from seisin_linux.journal.query import read_events
from tools.bench.arena import wrapped
from tools.bench.sampling import Row, output_of, spread

US = "seisin-linux"
SECONDS = 5
PACE = 1.1


def rate(arena, rounds):
    """Denials are offered a little faster than the target, for longer than any buffer lasts."""
    denials = arena.compile("denials")
    ways = [
        ("with `--no-broker`", f"{US} --no-broker", 100_000),
        ("through the broker, by eBPF", US, 15_000),
        ("through the broker, no eBPF", f"{US} --tracer seccomp", 15_000),
    ]
    for name, contender, target in ways:
        rates, lost = [], 0
        count = int(SECONDS * PACE * target)
        for _ in range(3):
            repo = arena.repo()
            argv = wrapped(repo, contender, [denials, str(count), str(PACE * target)])
            start = float(output_of(repo, argv))
            seconds = time.monotonic() - start
            kept = sum(e.count for e in read_events(f"{repo.root}/.seisin") if e.kind != "lost")
            rates.append(kept / seconds)
            lost += count - kept
        holds = statistics.median(rates) >= target and not lost
        figure = f"{spread(rates)}; {lost:,} of {3 * count:,} lost"
        yield Row(f"denials journalled a second {name}", figure, f"{target:,}, none lost", holds)


def delay(arena, rounds):
    repo, count = arena.repo(), 500
    denials = arena.compile("denials")
    tail = repo.start("tail", "-f", "--json")
    output_of(repo, wrapped(repo, US, [denials, "1"]))
    tail.stdout.readline()
    run = repo.start(*wrapped(repo, US, [denials, str(count), "100"])[1:])
    delays = []
    for _ in range(count):
        made = float(json.loads(tail.stdout.readline())["target"].partition("-")[2][:-1])
        delays.append((time.monotonic() - made) * 1000)
    run.wait()
    repo.close()
    p99 = statistics.quantiles(delays, n=100)[-1]
    yield Row("from a denial to `tail -f`, p99", f"{p99:.1f} ms", "under 50 ms", p99 < 50)


def _wakeups(processes):
    threads = (thread.id for process in processes for thread in process.threads())
    return sum(sum(psutil.Process(thread).num_ctx_switches()) for thread in threads)


def idle(arena, rounds):
    repo = arena.repo()
    script = "touch src/api/x; echo ready; read end"
    run = repo.start("run", "frontend", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    run.stdout.readline()
    time.sleep(1)
    supervisor = psutil.Process(run.pid)
    (reaper,) = supervisor.children()
    before = _wakeups([supervisor, reaper])
    time.sleep(SECONDS)
    woken = _wakeups([supervisor, reaper]) - before
    size, own = supervisor.memory_info().rss / 1e6, reaper.memory_full_info().uss / 1e6
    run.communicate("\n")
    figure = f"{size:.1f} MB, the reaper {own:.1f} MB more; {woken} wake-ups in {SECONDS} s"
    yield Row(
        "an idle supervisor", figure, "under 40 MB, no polling", size + own < 40 and not woken
    )
