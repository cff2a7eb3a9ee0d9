"""A damaged record is refused or counted, and never ends a command with a traceback."""

import json

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.changes import history
from seisin_linux.changes.store import Header, Store
from tools.fuzz.state import NOTHING, RECORD, note


def record_of(folder, **files):
    files["header"] = json.dumps(Header("run", "web", str(folder), 1, 2)._asdict()).encode()
    (folder / "record").mkdir()
    for name, content in files.items():
        (folder / "record" / name).write_bytes(content)
    return Store(str(folder)).open("record")


def test_a_damaged_note_counts_as_a_write_that_was_not_noted(tmp_path):
    (tmp_path / "a").touch()
    notes = bytes(8) + note("b\0c", NOTHING, 0) + note("a", NOTHING, 0)
    changes = history.report(record_of(tmp_path, notes=notes)).changes
    assert [(each.path, each.kind) for each in changes] == [("a", "added"), (".", "unknown")]


@pytest.mark.parametrize(("old", "new"), [(b'"old"', b'"../x"'), (b"src/", b"../"), (b"9", b"[]")])
def test_damaged_entries_are_refused(tmp_path, old, new):
    record = record_of(tmp_path, end=RECORD["end"], entries=RECORD["entries"])
    assert history.report(record).changes
    (tmp_path / "record/entries").write_bytes(RECORD["entries"].replace(old, new))
    with pytest.raises(Refusal, match="is damaged"):
        history.report(record)
