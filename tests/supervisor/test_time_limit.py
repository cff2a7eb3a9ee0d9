"""`run --timeout`."""

import json

import pytest


@pytest.mark.parametrize(
    "script", ["sleep 600", "trap '' TERM; sleep 600", "trap 'exit 0' TERM; sleep 600 & wait"]
)
def test_a_run_past_its_time_is_ended_and_exits_124(shop, script):
    done = shop.sh("frontend", script, "--timeout", "0.5s", "--quiet")
    assert done.returncode == 124 and "time limit of 0.5 s" in done.stderr
    assert json.loads(shop.cli("log", "runs", "--json").stdout)[0]["status"] == 124


def test_a_run_within_its_time_keeps_its_status(shop):
    assert shop.sh("frontend", "exit 3", "--timeout", "10m").returncode == 3


@pytest.mark.parametrize("text", ["0", "-1", "soon", "1e9", "nan", "400d"])
def test_a_bad_length_of_time_starts_nothing(shop, text):
    done = shop.sh("frontend", "echo started", f"--timeout={text}")
    assert (done.returncode, done.stdout) == (2, "") and "length of time" in done.stderr
