"""Feed one parser, in this process, under caps on memory and time."""

import contextlib
import os
import random
import re
import resource
import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tools.fuzz.mutation import mutate

MEMORY = 1 << 30  # of address space
CPU_SECONDS = 5  # for one input
BLOCKED_SECONDS = 240  # for one input that waits without using the processor
_MAX_POOL = 2_000
_MAX_KEPT = 4_096


class Target(NamedTuple):
    """`prepare(folder)` gives the function to feed.

    That function returns None if the parser took the input, and a short text if it refused it.
    """

    prepare: Callable[[Path], Callable[[bytes], str | None]]
    seeds: Sequence[bytes]
    words: Sequence[bytes] = ()
    mutate: Callable = mutate


def grouped(parts):
    """Several targets as one. An input's first line names the part that gets the rest."""
    heads = {f"{name}\n".encode(): part for name, part in parts.items()}

    def prepare(folder):
        feeds = {}
        for number, (head, part) in enumerate(heads.items()):
            (own := folder / str(number) / "repo").mkdir(parents=True)
            with contextlib.chdir(own):
                feeds[head] = own, part.prepare(own)

        def feed(data):
            name, end, rest = data.partition(b"\n")
            own, feed_part = feeds[name + end]
            with contextlib.chdir(own):
                return feed_part(rest)

        return feed

    def mutate_one(chance, pool, _):
        head, part = chance.choice(list(heads.items()))
        own = [data[len(head) :] for data in pool if data.startswith(head)]
        return head + part.mutate(chance, own or part.seeds, part.words)

    seeds = [head + seed for head, part in heads.items() for seed in part.seeds]
    return Target(prepare, seeds, mutate=mutate_one)


class Finding(NamedTuple):
    data: bytes
    trace: str


class Tally(NamedTuple):
    tried: int
    accepted: int
    cpu_seconds: float
    peak_mb: int
    findings: list[Finding]


class Hang(BaseException):
    """Not an Exception, so that no parser can swallow it."""


def _interrupt(*_):
    raise Hang


@contextlib.contextmanager
def capped_folder():
    """Caps this process for good, and gives it an empty HOME and working folder."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, _interrupt)
    signal.signal(signal.SIGALRM, _interrupt)
    with tempfile.TemporaryDirectory(prefix="seisin-fuzz-", dir="/var/tmp") as base:
        home, folder = Path(base, "home"), Path(base, "repo")
        home.mkdir()
        folder.mkdir()
        os.environ["HOME"] = str(home)
        with contextlib.chdir(folder):
            yield folder


def attempt(feed, data):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    signal.alarm(BLOCKED_SECONDS)
    try:
        return feed(data)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)


def fuzz(target, feed, seed, go_on):
    """`go_on(tried)` ends it. Inputs that are taken, or refused in a new way, breed further."""
    chance = random.Random(seed)
    pool, refusals, findings = list(target.seeds), set(), {}
    tried = accepted = 0
    while go_on(tried):
        if tried < len(target.seeds):
            data = target.seeds[tried]
        else:
            data = target.mutate(chance, chance.choice((target.seeds, pool)), target.words)
        tried += 1
        try:
            refusal = attempt(feed, data)
        except (Exception, Hang) as error:
            place = () if isinstance(error, Hang) else traceback.extract_tb(error.__traceback__)[-1]
            key = type(error), *tuple(place)[:2]
            findings.setdefault(key, Finding(data, traceback.format_exc()))
            continue
        accepted += refusal is None
        kind = refusal and re.sub(r"`.*`|\d+", "", refusal)[:24]
        if kind not in refusals and len(refusals) < _MAX_POOL:
            refusals.add(kind)
        elif refusal:
            continue
        if len(data) <= _MAX_KEPT:
            at = chance.randrange(_MAX_POOL)
            pool[at : at + 1] = [data]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return Tally(tried, accepted, time.process_time(), peak, list(findings.values()))
