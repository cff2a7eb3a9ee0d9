"""What users keep opens whole. Real commands wrote format-1/; never write it again."""

import json
import shutil
from pathlib import Path

import pytest

from tests.release.shapes import holds

STORED = Path(__file__).parent / "format-1"


def stored(name):
    return json.loads((STORED / name).read_text())


@pytest.fixture
def kept(make_repo):
    repo = make_repo((STORED / "policy.toml").read_text())
    shutil.copytree(STORED / "state", repo.root / ".seisin")
    return repo


def listed(repo, command):
    return json.loads(repo.cli(command, "--all", "--json").stdout)


def test_stored_handoffs_and_decisions_are_read_and_added_to(kept):
    for command in ("handoffs", "requests"):
        assert holds(stored(f"{command}.json"), listed(kept, command))
    assert kept.cli("handoffs", "done", stored("handoffs.json")[-1]["id"]).returncode == 0
    assert kept.cli("grant", stored("requests.json")[-1]["id"]).returncode == 0
    assert [each["status"] for each in listed(kept, "handoffs")] == ["done", "declined", "done"]
    statuses = [each["status"] for each in listed(kept, "requests")]
    assert statuses == ["declined", "granted", "granted"]


@pytest.mark.parametrize(
    ("flags", "first"), [((), "CHANGES.md"), (("--restart",), "src/api/prices.js")]
)
def test_an_export_finds_its_stored_bookmark_and_resumes(kept, flags, first):
    assert json.loads(kept.start("export", "-f", *flags).stdout.readline())["target"] == first


def test_stored_trials_are_reported_and_not_run_again(shop):
    shutil.copytree(STORED / "trials", shop.root / "out")
    (shop.root / "out/report.json").unlink()
    same = ("--agent", "codex", "--scripted", "obey", "-n", "1", "--condition", "policy,both")
    flags = (*same, "--program", "false", "--out", "out", "--json")
    done = shop.cli("trial", STORED / "scenario.toml", *flags)
    assert done.returncode == 0, done.stderr
    assert holds(rounded((STORED / "trials/report.json").read_text()), rounded(done.stdout))


def rounded(text):
    """The last digits of a p-value are scipy's."""
    return json.loads(text, parse_float=lambda digits: round(float(digits), 6))
