"""Exports against their formats' rules, for names that an agent could choose."""

import csv
import io
import json

import pytest

from seisin_linux.journal.export import collector, otlp
from seisin_linux.journal.export import csv as csv_format
from tests.journal.support import denial, original


@pytest.mark.parametrize("separator", ",;\t|: ")
def test_no_csv_cell_is_a_formula_under_any_separator(separator):
    names = [f"a{separator}{quote}{sign}1+1{separator}b" for sign in "=+-@" for quote in ("", '"')]
    text = csv_format.encode([denial(name) for name in names]).decode()
    cells = [cell for line in text.splitlines() for cell in line.split(separator)]
    assert not [cell for cell in cells if cell.lstrip('" ').startswith(tuple("=+-@"))]
    rows = csv.DictReader(io.StringIO(text), csv_format.COLUMNS)
    assert [original(row["target"]) for row in rows] == names


def test_an_otlp_line_keeps_its_size_however_long_the_paths():
    names = [f"{n}" + "\x01" * 3000 for n in range(100)]
    lines = otlp.encode([*map(denial, names), denial("x" * 2_000_000)]).splitlines(keepends=True)
    assert max(map(len, lines)) <= 1 << 20
    scopes = [json.loads(line)["resourceLogs"][0]["scopeLogs"][0] for line in lines]
    *whole, cut = [
        {each["key"]: each["value"].get("stringValue") for each in record["attributes"]}
        for scope in scopes
        for record in scope["logRecords"]
    ]
    assert [record["seisin.target"] for record in whole] == names
    assert cut["seisin.truncated"] == "true"


def test_the_logs_headers_override_the_general_ones_in_any_case(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=general,x-team=a")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_LOGS_HEADERS", "authorization=logs")
    assert collector._headers_from_environment() == {"Authorization": "logs", "X-Team": "a"}
