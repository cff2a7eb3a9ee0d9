"""What it costs to read a journal of a million rows: `watch`, `walls`, `requests` and `review`."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import termios
import time
from contextlib import contextmanager

import psutil

from tools.bench.arena import wrapped
from tools.bench.history import long_lived
from tools.bench.sampling import Failed, Row, output_of, spread

US = "seisin-linux"
SECONDS = 15
ROUNDS = 5
_PATIENCE = 300
_SCREEN = struct.pack("HHHH", 50, 160, 0, 0)
# From a small process: a child's peak is never below the size of its parent at the fork.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _ms_row(measure, samples, cpu, more=""):
    figure = f"{spread(samples)} ms, {statistics.median(cpu) * 1000:,.0f} of CPU{more}"
    return Row(measure, figure, "under 1 s", statistics.median(samples) < 1000)


class _Screen:
    def __init__(self, terminal, process):
        self._terminal, self._drawn = terminal, bytearray()
        self.process = psutil.Process(process.pid)

    def read(self, seconds):
        if select.select([self._terminal], [], [], seconds)[0]:
            self._drawn += os.read(self._terminal, 1 << 16)

    def forget(self):
        while select.select([self._terminal], [], [], 0.3)[0]:
            self.read(0)
        self._drawn.clear()

    def wait_for(self, text):
        deadline = time.monotonic() + _PATIENCE
        while text not in self._drawn:
            if time.monotonic() > deadline:
                raise Failed(f"`watch` never drew {text}")
            self.read(1)


@contextmanager
def _watching(repo):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, _SCREEN)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = repo.start("watch", env={"TERM": "xterm-256color"}, **streams)
    try:
        yield _Screen(ours, process)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def _share_of_a_core(repo, denials):
    with _watching(repo) as screen:
        screen.wait_for(b"Requests (")
        screen.forget()
        run = repo.start(*wrapped(repo, US, [denials, str(SECONDS + 1), "1"])[1:])
        start, used = time.monotonic(), sum(screen.process.cpu_times()[:2])
        while run.poll() is None:
            screen.read(0.1)
        share = (sum(screen.process.cpu_times()[:2]) - used) / (time.monotonic() - start)
        screen.wait_for(b"src/api/%d-" % SECONDS)
    return 100 * share


def watch(arena, rounds):
    repo, denials = long_lived(arena), arena.compile("denials")
    first, cpu, whole = [], [], []
    for _ in range(min(rounds, ROUNDS) + 1):
        start = time.perf_counter()
        with _watching(repo) as screen:
            screen.wait_for(b"Runs (")
            first.append((time.perf_counter() - start) * 1000)
            cpu.append(sum(screen.process.cpu_times()[:2]))
            screen.wait_for(b"Requests (")
            whole.append((time.perf_counter() - start) * 1000)
    yield _ms_row("`watch` at a million rows, until it shows denials and runs", first[1:], cpu[1:])
    figure = f"{spread(whole[1:])} ms; {whole[0]:,.0f} ms with no cache"
    yield Row("the same, until it shows the requests too", figure)
    small = arena.repo()
    output_of(small, wrapped(small, US, [denials, "4000"]))
    share = _share_of_a_core(small, denials)
    measure = "`watch` at 4,000 rows and one denial a second"
    yield Row(measure, f"{share:.1f}% of a core", "under 5%", share < 5)
    yield Row("the same at a million rows", f"{_share_of_a_core(repo, denials):.1f}% of a core")


def walls(arena, rounds):
    repo = long_lived(arena)
    start = time.perf_counter()
    argv = [repo.python, "-c", PEAK, repo.command, "walls", "frontend", "--min", "1", "--json"]
    peak = int(output_of(repo, argv)) * 1024 / 1e6
    figure = f"{peak:.0f} MB, in {time.perf_counter() - start:.0f} s"
    yield Row("`walls --min 1` at a million rows", figure, "under 100 MB", peak < 100)


def queues(arena, rounds):
    repo, denials = long_lived(arena), arena.compile("denials")
    for command in ("requests", "review"):
        for cache in repo.root.glob(".seisin/journal.cache-*"):
            cache.unlink()
        samples, cpu = [], []
        for _ in range(min(rounds, ROUNDS) + 1):
            output_of(repo, wrapped(repo, US, [denials, "100"]))
            start, used = time.perf_counter(), sum(os.times()[2:4])
            done = repo.cli(command, stdout=subprocess.DEVNULL)
            samples.append((time.perf_counter() - start) * 1000)
            cpu.append(sum(os.times()[2:4]) - used)
            if done.returncode != 1:  # both have findings
                raise Failed(done.stderr[-300:])
        measure = f"`{command}` at a million rows, 100 of them new"
        yield _ms_row(measure, samples[1:], cpu[1:], f"; {samples[0]:,.0f} ms with no cache")
