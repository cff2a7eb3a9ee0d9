import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from seisin_linux.base.errors import Refusal
from seisin_linux.journal.export import retry
from seisin_linux.journal.export.job import ExportJob, export
from seisin_linux.journal.query import Filter
from tests.journal.support import HOSTILE, denial, one_of_each_kind, original, write_many, write_run
from tests.support import wait_for

HANG_UP = (0, {}, b"")


def records(bodies):
    """Read by the official types, which refuse any field that they do not know."""
    requests = (Parse(body, ExportLogsServiceRequest()) for body in bodies)
    return [r for request in requests for r in request.resource_logs[0].scope_logs[0].log_records]


def attribute(record, name):
    return next(pair.value for pair in record.attributes if pair.key == name)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers, answer = server.script.pop(0) if server.script else (200, {}, b"{}")
        server.requests.append((self.path, self.headers, body))
        server.accepted += [body] * (status == 200)
        self.close_connection = not status
        if status:
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(answer)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.accepted = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(retry, "sleep", asked.append)
    return asked


def send(state, collector):
    return export(ExportJob(state, Filter(), to=collector.url), print, lambda *_: None)


def test_the_official_types_read_the_file(shop, state):
    events = [*map(denial, HOSTILE), *one_of_each_kind()]
    write_run(state, events)
    found = records(shop.cli("export", "--format", "otlp").stdout.splitlines())
    assert [r.time_unix_nano for r in found] == [event.at * 10**6 for event in events]
    assert [original(attribute(r, "seisin.target").string_value) for r in found[:9]] == HOSTILE
    assert attribute(found[0], "seisin.owners").array_value.values[0].string_value == "backend"
    assert [r.severity_text for r in found[-4:]] == ["WARN", "INFO", "ERROR", "ERROR"]
    assert attribute(found[-2], "seisin.count").int_value == 17


def test_a_collector_gets_every_event_with_the_headers_of_the_environment(shop, state, collector):
    write_many(state, 1200)
    env = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20made-up, x-team = a"}
    assert shop.cli("export", "--format", "otlp", "--to", collector.url, env=env).returncode == 0
    sent = [attribute(r, "seisin.seq").int_value for r in records(collector.accepted)]
    assert sent == list(range(2, 1202))
    path, headers, _ = collector.requests[0]
    assert (path, headers["Content-Type"]) == ("/v1/logs", "application/json")
    assert (headers["Authorization"], headers["x-team"]) == ("Bearer made-up", "a")


def test_the_same_request_is_sent_again_after_what_the_spec_calls_retryable(
    state, collector, waits
):
    write_run(state, [denial()])
    busy = [(429, {"Retry-After": "40"}, b""), (502, {}, b""), (503, {"Retry-After": "x"}, b"")]
    collector.script = [*busy, (504, {}, b""), HANG_UP]
    assert send(state, collector) == 0
    assert [body for _, _, body in collector.requests] == collector.accepted * 6
    assert waits[0] == 40
    assert 0.25 <= waits[1] <= 0.75 < 2 <= waits[4] <= 6


def test_a_collector_that_stays_away_ends_the_export_with_an_error(state, collector, waits):
    write_run(state, [denial()])
    collector.script = [HANG_UP] * 9
    with pytest.raises(Refusal, match="after 6 tries"):
        send(state, collector)


@pytest.mark.parametrize("status", [301, 400, 401, 500])
def test_other_answers_are_not_retried(state, collector, status):
    write_run(state, [denial()])
    collector.script = [(status, {}, b"no\x1b[2J")]
    with pytest.raises(Refusal, match=rf"HTTP {status} no\\x1b"):
        send(state, collector)
    assert len(collector.requests) == 1


def test_a_partial_success_is_a_finding_and_is_not_retried(shop, state, collector):
    write_many(state, 3)
    answer = b'{"partialSuccess": {"rejectedLogRecords": "2", "errorMessage": "too old"}}'
    collector.script = [(200, {}, answer)]
    done = shop.cli("export", "--to", collector.url)
    assert (done.returncode, len(collector.requests)) == (1, 1)
    assert "rejected 2 of the events: too old" in done.stderr


def test_follow_sends_again_only_what_was_not_accepted(shop, state, collector):
    write_run(state, [denial("first")])
    exporter = shop.start("export", "-f", "--to", collector.url)
    wait_for(lambda: collector.accepted)
    collector.script = [(400, {}, b"")]
    write_run(state, [denial("second", "r2")], "r2")
    assert exporter.wait(60) == 2
    shop.start("export", "-f", "--to", collector.url)
    wait_for(lambda: len(collector.accepted) == 2)
    found = records(collector.accepted)
    assert [attribute(r, "seisin.target").string_value for r in found] == ["first", "second"]
