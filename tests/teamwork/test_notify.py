"""`[notify]`, against a receiver on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import SHOP, SHOP_FILES
from tests.team.support import role

SECRET = "/hooks/made-up-secret"
TABLES = '[keys]\ndir = ".secrets"\n[notify]\n{}\n'


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.posts.append((self.path, body))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.server.posts.append((self.path, None))
        self.send_error(404)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def notifying(make_repo, receiver):
    def make(settings='url_file = ".secrets/hook"', roles=SHOP):
        files = {".secrets/hook": f"\ufeff{receiver.url}\r\n", "hook": receiver.url}
        return make_repo(TABLES.format(settings) + roles, SHOP_FILES | files)

    return make


def bodies(receiver):
    assert all(path == SECRET for path, _ in receiver.posts)
    return [body for _, body in receiver.posts]


def test_a_read_only_run_posts_nothing(notifying, receiver):
    repo, hand_over = notifying(), "seisin-linux handoff src/api/prices.js --reason {}"
    for flags, posts in ((["--read-only"], 0), ([], 1)):
        repo.sh("frontend", hand_over.format(posts), "--state-dir", f"../{posts}", *flags)
        assert len(bodies(receiver)) == posts


def test_each_new_request_is_posted_once_with_the_command_that_grants_it(notifying, receiver):
    repo = notifying()
    for _ in range(2):
        repo.sh("frontend", "echo > src/web/own; for n in 1 2; do echo > src/api/prices.js; done")
    (body,) = bodies(receiver)
    assert "frontend was denied write src/api/prices.js, which belongs to backend" in body
    assert body.endswith(f"grant {json.loads(repo.cli('requests', '--json').stdout)[0]['id']}")


def test_a_files_name_stays_text_in_each_format(notifying, receiver):
    repo = notifying('url_file = "hook2"\nformat = "slack"')
    repo.write({".secrets/hook2": receiver.url})
    repo.sh("frontend", "echo > 'src/api/<!channel>'")
    repo.sh("frontend", "echo > 'src/api/a\nb'", env={"SEISIN_NOTIFY_FORMAT": "json"})
    slack, plain = map(json.loads, bodies(receiver))
    assert "src/api/&lt;!channel&gt;" in slack["text"]
    assert (plain["role"], plain["target"], plain["owners"]) == (
        "frontend",
        "src/api/a\nb",
        ["backend"],
    )
    assert "\n" not in plain["text"]


@pytest.mark.parametrize("status", [302, 500])
def test_a_failure_is_told_without_the_url_and_tried_by_the_next_run(shop, receiver, status):
    receiver.status, env = status, {"SEISIN_NOTIFY_URL": receiver.url}
    done = shop.sh("frontend", "env; echo > src/api/a", env=env)
    assert f"the receiver answered {status}" in done.stderr
    assert SECRET not in done.stderr + done.stdout
    receiver.status = 200
    shop.sh("frontend", "echo > src/api/a", env=env)
    assert len(bodies(receiver)) == 2


def test_a_storm_of_requests_is_cut_short_and_says_so(notifying, receiver):
    notifying().sh("frontend", "for n in $(seq 40); do echo > src/api/$n.js; done")
    assert len(bodies(receiver)) == 21 and "more than 20" in bodies(receiver)[-1]


@pytest.mark.parametrize(
    ("owner", "told"),
    [(None, ["nobody will take it"]), ("exit 1", ["backend's run failed"]), ("done", [])],
)
def test_a_handoff_is_posted_only_if_nobody_will_take_it(notifying, receiver, owner, told):
    script = 'seisin-linux handoffs done "$SEISIN_HANDOFF"' if owner == "done" else owner
    send = "seisin-linux handoff src/api/prices.js --reason wrong --wait"
    repo = notifying(
        roles=role("frontend", "src/web", send) + role("backend", "src/api", script, ["frontend"])
    )
    repo.cli("team", "--until-idle", "--task", "frontend=go")
    assert len(bodies(receiver)) == len(told)
    assert all(words in body for words, body in zip(told, bodies(receiver), strict=True))


@pytest.mark.parametrize(("flags", "posts"), [((), 0), (("--read-only",), 1)])
def test_an_owner_that_only_reads_will_not_take_a_handoff(notifying, receiver, flags, posts):
    repo = notifying()
    repo.start("run", "backend", *flags, "--", "sh", "-c", "echo; sleep 600").stdout.readline()
    repo.sh("frontend", "seisin-linux handoff src/api/prices.js --reason wrong")
    assert len(bodies(receiver)) == posts


def test_without_a_team_a_handoff_to_an_idle_owner_is_posted(notifying, receiver):
    notifying().sh("frontend", "seisin-linux handoff src/api/prices.js --reason wrong")
    (body,) = bodies(receiver)
    assert "frontend handed src/api/prices.js to backend; nobody will take it" in body


@pytest.mark.parametrize(
    ("settings", "keys", "cause"),
    [
        (f'url = "http://127.0.0.1:9{SECRET}"', "", "is a secret"),
        ('url_file = "hook"', "", "every role can read it"),
        ('url_file = ".secrets/hook"', 'keys = ["hook"]\n', "it is a key of backend"),
        ('url_file = ".secrets/missing"', "", "cannot read it"),
        ('format = "xml"', "", "xml"),
    ],
)
def test_a_url_that_a_role_could_read_starts_no_run(notifying, settings, keys, cause):
    repo = notifying(settings, SHOP + keys)
    for done in (repo.sh("frontend", "echo started"), repo.cli("check")):
        said = done.stdout + done.stderr
        assert done.returncode == 2 and cause in said and "seisin.toml:4" in said
        assert SECRET not in said and "started" not in said
    assert repo.cli("whose", "src/api/prices.js").returncode == 0, "the policy still loads"
