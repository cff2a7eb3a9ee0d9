"""Causes that only a machine of our own can be given."""

from pathlib import Path

import pytest

from tests.kernels.support import Doctor, refuses_to_start
from tests.support import SHOP
from tools.guests.qemu import RESULTS_INSIDE

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


@pytest.fixture
def yama():
    before = YAMA.read_text()
    yield YAMA
    YAMA.write_text(before)


def test_under_ubuntus_yama_the_broker_still_serves_an_orphan(make_repo, who, yama):
    yama.write_text("1")
    repo = make_repo(SHOP.replace('"src/web/**"', '"*.md"'), user=who)
    orphan = "(read go <$TMPDIR/go; echo x >NEW.md; echo x >src/api/prices.js) &"
    done = repo.sh("frontend", f"mkfifo $TMPDIR/go; {{ ({orphan}); echo >$TMPDIR/go; }} | cat")
    assert repo.read("NEW.md") == "x\n"
    assert "denied write src/api/prices.js: it belongs to backend" in done.stderr


def test_yama_that_keeps_the_broker_from_reading_is_named(any_shop, yama):
    yama.write_text("2")
    doctor = Doctor(any_shop)
    assert (doctor.status, doctor.report["broker"]) == (1, False)
    doctor.says("yama", "problem", "ptrace_scope is 2", "ptrace_scope=1")
    assert "ptrace_scope" in refuses_to_start(any_shop)
    assert any_shop.sh("frontend", ": >src/web/new", "--no-broker").returncode == 0


def test_a_repository_on_9p_gets_a_warning_that_names_the_risk(make_repo, workspace):
    shop = make_repo(under=RESULTS_INSIDE)
    doctor = Doctor(shop)
    assert doctor.status == 1
    doctor.says("repository", "problem", "on 9p: Landlock's rules follow inodes", "local disk")
    doctor.says("state", "problem", "on 9p", "--state-dir")
    done = shop.sh("frontend", "true", "--state-dir", workspace / "local-state")
    assert "9p" in done.stderr
