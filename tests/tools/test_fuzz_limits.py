"""Each limit of docs/limits.md holds to the byte, within the fuzzer's caps on memory and time."""

import json
import re
import subprocess
import sys

import pytest

from tests.conftest import CHECKOUT
from tools.fuzz.limits import LIMITS
from tools.fuzz.targets import TARGETS


def text_of(page):
    return " ".join((CHECKOUT / "docs" / page).read_text().split())


@pytest.mark.parametrize("name", LIMITS)
def test_input_is_taken_at_the_limit_and_refused_past_it(name):
    command = [sys.executable, "-m", "tools.fuzz.limits", name]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    limit, (within, *past) = LIMITS[name], json.loads(done.stdout)
    assert limit.within in within if limit.within else within is None
    assert past and all(re.search(limit.refusal, answer or "") for answer in past), past


def test_each_figure_is_the_one_that_the_docs_state():
    assert [n for n, limit in LIMITS.items() if limit.figure not in text_of(limit.page)] == []
    elsewhere = {limit.page for limit in LIMITS.values()} - {"limits.md"}
    assert [page for page in elsewhere if f"]({page}#" not in text_of("limits.md")] == []


def test_each_fuzzed_parser_has_a_limit():
    assert set(TARGETS) <= {name.rpartition("-")[0] for name in LIMITS}
