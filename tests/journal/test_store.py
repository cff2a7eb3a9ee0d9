import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.base.errors import Refusal
from seisin_linux.journal.escape import escape, escape_unprintable, unescape
from seisin_linux.journal.integrity.verify import verify
from seisin_linux.journal.query import read_events, read_runs
from seisin_linux.journal.writer import Writer
from tests.journal.support import HOSTILE, denial, one_of_each_kind, original, start, write_run

PIECES = [b"\\", b"x", b"4", b"f", b"\xff", b"\xc3", b"\xa9", b"\0", b"\n", b"\xe2\x80\xa8"]
NAMES = st.binary() | st.lists(st.sampled_from(PIECES)).map(b"".join)


@given(NAMES, st.sampled_from([escape, escape_unprintable]))
def test_any_bytes_survive_the_escape(name, function):
    text = name.decode(errors="surrogateescape")
    assert unescape(function(text)) == original(function(text)) == text


def test_ordinary_names_are_not_escaped():
    assert escape('C:\\dir\\xylophone "ü"\n') == 'C:\\dir\\xylophone "ü"\n'


def test_events_come_back_as_they_were_written(state):
    events = one_of_each_kind() + [denial(name, other=name, comm=name) for name in HOSTILE]
    write_run(state, events)
    assert list(read_events(state)) == [e._replace(seq=n) for n, e in enumerate(events, 2)]
    assert not verify(state).broken


def test_half_a_surrogate_pair_from_a_hook_is_stored(state):
    write_run(state, [denial("a\ud83db")])
    assert [event.target for event in read_events(state)] == ["a\udced\udca0\udcbdb"]


def test_a_run_keeps_its_command_tracer_kernel_and_status(state):
    write_run(state, [denial(count=4)], status=130, command=tuple(HOSTILE), note=HOSTILE[5])
    (run,) = read_runs(state)
    assert (run.command, run.note) == (tuple(HOSTILE), HOSTILE[5])
    assert (run.state, run.status, run.tracer, run.kernel) == ("ended", 130, "ebpf", "6.12")
    assert (run.denials, run.lost, run.broker, run.observe) == (4, 0, True, False)


def test_a_run_is_running_until_it_finishes(state):
    writer = Writer(state, start())
    writer.append([denial(count=2)])
    assert [(run.state, run.denials) for run in read_runs(state)] == [("running", 2)]
    writer.finish(0)
    assert [run.state for run in read_runs(state)] == ["ended"]


def test_a_run_id_is_used_once(state):
    write_run(state)
    with pytest.raises(Refusal, match="already holds a run"):
        Writer(state, start())
    write_run(state, run="r2")


def test_the_state_folder_is_private_and_ignores_itself(shop, state):
    shop.commit_all()
    write_run(state, [denial()])
    assert os.stat(state).st_mode & 0o777 == 0o700
    assert shop.git("status", "--porcelain") == ""


def test_a_state_folder_may_have_any_name(tmp_path):
    state = tmp_path / "a?mode=memory#%41 \udcff"
    write_run(state, [denial()])
    assert (state / "journal.db").stat().st_size
    assert len(list(read_events(str(state)))) == 1


@pytest.mark.parametrize(
    "name", ["journal.db", "journal.db-wal", "journal.db-shm", "journal.live", ".gitignore"]
)
def test_a_planted_symlink_is_refused(tmp_path, name):
    (tmp_path / "state").mkdir()
    (tmp_path / "victim").write_text("precious")
    (tmp_path / "state" / name).symlink_to(tmp_path / "victim")
    with pytest.raises(Refusal, match="a symlink"):
        Writer(str(tmp_path / "state"), start())
    with pytest.raises(Refusal, match="a symlink"):
        read_runs(str(tmp_path / "state"))
    assert (tmp_path / "victim").read_text() == "precious"


def test_reading_makes_no_journal(shop, state):
    for command in (["tail"], ["log", "runs"], ["export"], ["log", "prune", "--keep", "0"]):
        assert shop.cli(*command).returncode == 0
    assert not os.path.exists(state)


def test_once_a_run_with_denials_has_ended_the_database_alone_holds_them(state, tmp_path):
    write_run(state, [denial()])
    (tmp_path / "journal.db").write_bytes(Path(state, "journal.db").read_bytes())
    assert verify(str(tmp_path)).rows == 3


def test_quiet_runs_leave_the_database_alone_and_the_log_short(state):
    write_run(state, [denial()])
    before = Path(state, "journal.db").read_bytes()
    write_run(state, run="quiet")
    assert Path(state, "journal.db").read_bytes() == before
    for number in range(80):
        write_run(state, run=f"quiet{number}")
        assert os.path.getsize(f"{state}/journal.db-wal") <= 1 << 20


def test_the_writer_imports_nothing_heavy():
    program = (
        "import sys, seisin_linux.journal.writer, seisin_linux.journal.render; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"json", "dataclasses", "logging"} & set(loaded)


def test_a_storm_empties_the_log_as_it_goes(state):
    """A long log is read whole at each new connection, so it must not outlast its checkpoint."""
    writer, sizes = Writer(state, start()), []
    for batch in range(24):
        assert writer.append([denial(f"{batch}-{n}-{'x' * 3000}") for n in range(250)])
        sizes.append(os.path.getsize(f"{state}/journal.db-wal"))
    writer.finish(0)
    assert sizes[-1] < max(sizes) <= 16 << 20
    assert [(run.denials, run.lost) for run in read_runs(state)] == [(6000, 0)]
    assert not verify(state).broken
