"""A few hundred seeded inputs for each parser, and proof that the fuzzer can find anything."""

import re
import subprocess
import sys

import pytest

from tests.conftest import CHECKOUT
from tools.fuzz.targets import TARGETS

# The faults need a `!`, which no seed holds: only mutation reaches them.
PLANTED = """
import sys
from tools.fuzz import __main__, engine, targets

def feed(data):
    if b"!" in data:
        exec(FAULT)

FAULT = sys.argv.pop(1)
engine.CPU_SECONDS, engine.BLOCKED_SECONDS = 0.1, 1 if "sleep" in FAULT else 240
targets.TARGETS["planted"] = engine.Target(lambda _: feed, [b"one two"], [b"!"])
sys.exit(__main__.main())
"""


def python(*arguments):
    words = [sys.executable, *map(str, arguments)]
    return subprocess.run(words, cwd=CHECKOUT, capture_output=True, text=True)


@pytest.mark.parametrize("name", TARGETS)
def test_seeded_inputs_find_nothing(name, tmp_path):
    done = python(
        "-m", "tools.fuzz", f"--only={name}", "--inputs=300", "--seed=1", "--save", tmp_path
    )
    assert done.returncode == 0, done.stderr
    accepted = int(re.match(rf"{name}: 300 inputs, (\d+) accepted, 0 findings", done.stdout)[1])
    assert accepted > len(TARGETS[name].seeds), "no changed input got past the first check"


@pytest.mark.parametrize(
    ("fault", "reported"),
    [
        ("[][0]", "IndexError"),
        ("while True:\n try: int()\n except Exception: pass", "Hang"),
        ("import time; time.sleep(100)", "Hang"),
        ("bytearray(2 << 30)", "MemoryError"),
    ],
    ids=["crash", "loop", "wait", "memory"],
)
def test_a_planted_fault_is_reported_saved_and_replayed(fault, reported, tmp_path):
    def fuzz(planted, *flags):
        return python("-c", PLANTED, planted, "--only=planted", "--save", tmp_path, *flags)

    done = fuzz(fault, "--inputs=4", "--seed=1")
    assert (done.returncode, reported in done.stderr) == (1, True), done.stderr
    (saved,) = tmp_path.iterdir()
    assert b"!" in saved.read_bytes() and f"--replay {saved}" in done.stderr
    assert [fuzz(each, "--replay", saved).returncode for each in (fault, "pass")] == [1, 0]


def test_a_parser_that_kills_its_process_is_reported(tmp_path):
    flags = ("--only=planted", "--inputs=4", "--seed=1", "--save", tmp_path)
    done = python("-c", PLANTED, "import os; os.kill(os.getpid(), 9)", *flags)
    assert (done.returncode, done.stderr) == (1, "planted: died with status -9, seed 1\n")
