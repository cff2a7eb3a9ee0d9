"""Playwright drives a headless Chromium against another role's server."""

import shutil

import pytest

from tests.profiles.days import alerts
from tests.profiles.projects import PORT, Project
from tests.support import need

POLICY = f"""\
[runtime]
isolate = "credentials"

[roles.qa]
writes = ["e2e/**"]
profiles = ["node", "browser"]
local_ports = [{PORT}]

[roles.api]
writes = ["api/**"]
local_binding = true
"""
SERVER = f"""\
const form = '<form method=post><input name=user><input name=word type=password><button>Log in';
require('http').createServer((request, reply) => {{
  reply.setHeader('Content-Type', 'text/html');
  reply.end(request.method === 'POST' ? '<h1>Welcome</h1>' : form);
}}).listen({PORT}, '127.0.0.1', () => console.log('ready'));
"""
LOGIN = f"""\
const [library, executablePath, ...visits] = process.argv.slice(2);
(async () => {{
  const browser = await require(library).chromium.launch({{ executablePath }});
  const page = await browser.newPage();
  await page.goto('http://localhost:{PORT}/');
  await page.fill('[name=user]', 'ada');
  await page.fill('[name=word]', 'made-up');
  await page.click('button');
  console.log(await page.textContent('h1'));
  await page.screenshot({{ path: 'e2e/welcome.png' }});
  for (const url of visits) await page.goto(url).catch(() => {{}});
  await browser.close();
}})();
"""
PROJECT = Project(
    profiles=(), files={"api/server.js": SERVER, "e2e/login.js": LOGIN}, home={}, steps={}
)


@pytest.fixture
def log_in(checkout, tool_folder):
    chromium = shutil.which("chromium")
    need(chromium, "chromium")
    repo = checkout(PROJECT, POLICY)
    server = repo.start("run", "api", "--", "node", "api/server.js")
    assert server.stdout.readline() == "ready\n"
    return repo, ["node", "e2e/login.js", tool_folder / "node_modules/playwright-core", chromium]


@pytest.mark.parametrize("home", ["empty", "used"])
def test_logging_in_makes_no_alert(log_in, home):
    repo, command = log_in
    if home == "used":
        assert repo.call(*command).stdout == "Welcome\n"
    done = repo.cli("run", "qa", "--", *command)
    assert done.stdout == "Welcome\n", done.stderr
    assert (repo.root / "e2e/welcome.png").stat().st_size
    assert not alerts(repo), "\n".join(alerts(repo))


def test_a_page_on_an_unlisted_host_still_alerts(log_in):
    repo, command = log_in
    assert repo.cli("run", "qa", "--", *command, "https://bad.test/").stdout == "Welcome\n"
    assert {e["target"] for e in repo.events() if e["reason"] != "harmless"} == {"bad.test:443"}
