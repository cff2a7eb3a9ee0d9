"""Fuzz our parsers, each in a process of its own. Exits 1 on a finding, and saves its input."""

import argparse
import hashlib
import os
import random
import sys
import time
import traceback
from pathlib import Path

from tools.fuzz import engine
from tools.fuzz.targets import TARGETS

SAVED = Path(__file__).resolve().parents[2] / ".cache/fuzz"


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="for each parser (600)")
    parser.add_argument("--inputs", type=int, help="stop after so many, however long they take")
    parser.add_argument("--only", action="append", choices=TARGETS, help="may be repeated")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="parsers at once")
    parser.add_argument("--save", type=Path, default=SAVED, help="folder for failing inputs")
    parser.add_argument("--replay", type=Path, help="feed this saved input, and nothing else")
    options = parser.parse_args()
    if options.replay and not options.only:
        parser.error("--replay needs --only")
    return options


def fuzz_one(name, options):
    target, save = TARGETS[name], options.save.resolve()
    if options.replay:
        target, options.inputs = target._replace(seeds=[options.replay.read_bytes()]), 1
    with engine.capped_folder() as folder:
        feed = target.prepare(folder)
        deadline = time.monotonic() + options.seconds

        def go_on(tried):
            return tried < options.inputs if options.inputs else time.monotonic() < deadline

        tally = engine.fuzz(target, feed, options.seed, go_on)
    for data, trace in tally.findings:
        save.mkdir(parents=True, exist_ok=True)
        file = save / f"{name}-{hashlib.sha256(data).hexdigest()[:12]}"
        file.write_bytes(data)
        print(f"{trace}to repeat it: --only {name} --replay {file}\n", file=sys.stderr, flush=True)
    print(
        f"{name}: {tally.tried} inputs, {tally.accepted} accepted, {len(tally.findings)} findings, "
        f"{tally.cpu_seconds:.0f} s of CPU, {tally.peak_mb} MB, seed {options.seed}",
        flush=True,
    )
    return bool(tally.findings)


def start(name, options):
    if pid := os.fork():
        return pid
    try:
        os._exit(fuzz_one(name, options))
    except BaseException:
        traceback.print_exc()
        os._exit(2)


def main():
    options = parse_arguments()
    waiting, running, failed = list(options.only or TARGETS), {}, False
    while waiting or running:
        while waiting and len(running) < options.jobs:
            name = waiting.pop(0)
            running[start(name, options)] = name
        pid, status = os.wait()
        name, code = running.pop(pid), os.waitstatus_to_exitcode(status)
        if code not in (0, 1):
            print(f"{name}: died with status {code}, seed {options.seed}", file=sys.stderr)
        failed |= code != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
