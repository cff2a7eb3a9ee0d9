import csv
import io
import json
import os
import shutil

import jsonschema
import pytest
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

from seisin_linux.cli import progress
from seisin_linux.journal.export.bookmark import Bookmark
from seisin_linux.journal.export.files import GrowingFile
from seisin_linux.journal.integrity.prune import prune
from seisin_linux.journal.writer import now
from tests.journal.support import (
    HOSTILE,
    Lines,
    denial,
    json_lines,
    one_of_each_kind,
    original,
    write_many,
    write_run,
)
from tests.support import need, wait_for


def test_jq_reads_every_name_and_the_bytes_come_back(shop, state):
    need(shutil.which("jq"), "jq")
    write_run(state, [denial(name) for name in HOSTILE])
    exported = shop.cli("export").stdout
    assert exported.replace("\n", "").isprintable()
    through_jq = shop.call("jq", "-ac", ".target", input=exported).stdout
    assert [original(target) for target in json_lines(through_jq)] == HOSTILE


def test_csv_holds_no_formula_and_no_control_character(shop, state):
    names = [*HOSTILE, "+1", "-1", " =1", "\t=1", "\uff1d1"]
    write_run(state, [denial(name, comm=name, owners=("a", "b")) for name in names])
    rows = list(csv.DictReader(io.StringIO(shop.cli("export", "--format", "csv").stdout)))
    for cell in (cell for row in rows for cell in row.values()):
        assert cell.isprintable()
        assert not cell.lstrip().startswith(("=", "+", "-", "@", "\uff1d"))
    assert [original(row["target"].removeprefix("'")) for row in rows] == names
    assert list(rows[0]) == list(shop.events()[0])
    assert rows[0]["owners"] == "a b"


def test_ocsf_fits_its_published_schema(shop, state):
    odd = [denial(name + ":1", kind=kind) for name in HOSTILE for kind in ("network", "signal")]
    write_run(state, [*one_of_each_kind(), *map(denial, HOSTILE), *odd])
    records = json_lines(shop.cli("export", "--format", "ocsf").stdout)
    published = get_ocsf_schema(version=records[0]["metadata"]["version"])
    schemas, validators = OcsfJsonSchemaEmbedded(published), {}
    for record in records:
        name = schemas.lookup_class_name_from_uid(record["class_uid"])
        if name not in validators:
            schema = schemas.get_class_schema(name, record["metadata"]["profiles"])
            validators[name] = jsonschema.Draft202012Validator(schema)
        validators[name].validate(record)
        assert not validators[name].is_valid(record | {"activity_id": 77})
        activities = published["classes"][name]["attributes"]["activity_id"]["enum"]
        assert activities[str(record["activity_id"])]["caption"] in (
            record["activity_name"],
            "Other",
        )
    assert [record["type_uid"] for record in records[:12]] == [
        *(100103, 100105, 100102, 400101, 400107, 400101, 400101, 100799, 600399, 100103, 99, 99)
    ]
    assert (records[0]["disposition"], records[0]["unmapped"]["owners"]) == ("Blocked", ["backend"])
    assert [original(record["file"]["path"]) for record in records[12:21]] == HOSTILE


def test_export_tells_of_a_run_that_nobody_watched(shop, state):
    write_run(state, tracer="off")
    done = shop.cli("export")
    assert (done.stdout, "was not watching run r1" in done.stderr) == ("", True)


def follow_until(shop, text, *flags):
    """Run `export -f` until it has delivered `text` and noted so, then kill it."""
    exporter = shop.start("export", "-f", "--format", "csv", "-o", "out.csv", *flags)
    wait_for(lambda: (shop.root / "out.csv").exists() and text in shop.read("out.csv"))
    wait_for(
        lambda: all('"writing": []' in f.read_text() for f in shop.root.glob(".seisin/export*"))
    )
    exporter.kill()
    return exporter.communicate()[1]


def targets(shop):
    return [row["target"] for row in csv.DictReader(io.StringIO(shop.read("out.csv")))]


def test_follow_resumes_where_it_was_killed(shop, state):
    write_run(state, [denial("first")])
    follow_until(shop, "first", "--since", "1h")
    write_run(state, [denial("second", "r2")], "r2")
    assert "resuming" in follow_until(shop, "second", "--since", "1h")
    assert targets(shop) == ["first", "second"]
    os.remove(shop.root / "out.csv")
    follow_until(shop, "second", "--since", "1h", "--restart")
    assert targets(shop) == ["first", "second"]


def test_an_age_does_not_skip_what_happened_while_the_export_was_down(shop, state):
    write_run(state, [denial("too old", at=5), denial("first", at=now() + 3_600_000)])
    follow_until(shop, "first", "--since", "0s")
    write_run(state, [denial("second", "r2")], "r2")
    follow_until(shop, "second", "--since", "0s")
    assert targets(shop) == ["first", "second"]


@pytest.mark.parametrize("command", [("export",), ("tail", "--run", "r1")], ids=["export", "tail"])
def test_a_reader_says_when_a_prune_overtook_it(shop, state, command):
    write_many(state, 4500)
    prune(state, keep=4400)
    assert "may be missing" not in shop.cli(*command).stderr
    stalled = shop.start(*command)
    stalled.stdout.readline()
    prune(state, keep=1)
    assert "removed rows before they were read" in stalled.communicate()[1]


def test_a_run_whose_start_was_pruned_does_not_look_like_a_quiet_one(shop, state):
    write_run(state, [denial("old", at=5)], tracer="off")
    write_run(state, [denial(run="r2")], "r2")
    prune(state, keep=2)
    assert "the start of run r1 (frontend) was pruned" in shop.cli("tail", "--run", "r1").stderr
    assert "pruned" not in shop.cli("tail", "--run", "r2").stderr


def test_mistaken_file_names_are_pointed_out(shop):
    assert "add --format html" in shop.cli("export", "-o", "report.html").stderr
    assert "name one file" in shop.cli("export", "-f", "-o", "x", "--bookmark", "./x").stderr


@pytest.mark.parametrize("fate", ["replaced", "pruned"])
def test_follow_says_when_its_place_is_gone(shop, state, fate):
    write_run(state, [denial("first")])
    follow_until(shop, "first")
    if fate == "replaced":
        os.remove(f"{state}/journal.db")
    write_run(state, [denial("second", "r2")], "r2")
    if fate == "pruned":
        prune(state, keep=1)
    assert "may be missing" in follow_until(shop, "second")
    assert targets(shop) == ["first", "second"]


def test_follow_goes_on_in_a_new_file_after_rotation_and_runs_once(shop, state):
    write_run(state, [denial("first")])
    flags = ("export", "-f", "--format", "csv", "-o", "out.csv")
    shop.start(*flags)
    wait_for(lambda: (shop.root / "out.csv").exists() and targets(shop))
    assert "already running" in shop.cli(*flags).stderr
    os.rename(shop.root / "out.csv", shop.root / "out.csv.1")
    write_run(state, [denial("second", "r2")], "r2")
    assert wait_for(lambda: (shop.root / "out.csv").exists() and targets(shop)) == ["second"]


@pytest.mark.parametrize(
    ("left", "kept"), [(b"old\nba", b"old\n"), (b"old\nbatch\nnot ours", b"old\nbatch\nnot ours")]
)
def test_only_a_batch_that_was_cut_short_is_taken_back(tmp_path, left, kept):
    out = tmp_path / "out"
    out.write_bytes(b"old\n")
    bookmark = Bookmark(str(tmp_path / "bookmark"), restart=False)
    arguments = (str(out), b"", lambda events: b"batch\n" * len(events), bookmark)
    GrowingFile(*arguments).send([denial()])
    out.write_bytes(left)
    GrowingFile(*arguments)
    bookmark.close()
    assert out.read_bytes() == kept


def test_follow_resumes_on_stdout_too(shop, state):
    write_run(state, [denial("first")])
    exporter = shop.start("export", "-f", "--bookmark", "place")
    Lines(exporter.stdout).wait("first")
    wait_for(lambda: '"seq": 3' in shop.read("place"))
    exporter.kill()
    exporter.wait()
    write_run(state, [denial("second", "r2")], "r2")
    line = shop.start("export", "-f", "--bookmark", "place").stdout.readline()
    assert json.loads(line)["target"] == "second"


def test_a_long_job_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET", 0)
    progress.Progress("exporting")(2500, 10_000)
    assert capsys.readouterr() == ("", "seisin: exporting: 25%, 2,500 of 10,000 rows\n")
