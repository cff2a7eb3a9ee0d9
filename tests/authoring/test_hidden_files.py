"""What `check`, `whose` and `explain` say of `runtime.hide`."""

import json

POLICY = """\
[runtime]
hide = ["**/.env", "*.pem", "absent"]

[roles.web]
writes = ["web/**"]

[roles.api]
writes = ["api/**"]
keys = ["api/.env"]
"""


def test_check_lists_the_matches_and_warns_of_those_that_hide_too_little_or_too_much(make_repo):
    repo = make_repo(POLICY, {"api/.env": "", "a.pem": "", ".gitignore": "*.pem\n"})
    assert json.loads(repo.cli("check", "--json").stdout)["warnings"] == []

    repo.commit_all()
    repo.write({"web/b.pem": "", "web/.env/pyvenv.cfg": ""})
    shown = repo.cli("check").stdout
    assert "Hidden\n  **/.env: api/.env, web/.env\n  *.pem: a.pem\n  absent: no match now" in shown
    assert "seisin.toml:2: runtime.hide's `**/.env` matches `api/.env`, which git tracks" in shown
    assert "hides the virtual environment `web/.env`" in shown
    assert "misses `web/b.pem`: write `**/*.pem`" in shown


def test_whose_and_explain_answer_for_the_path_that_was_named(make_repo):
    repo = make_repo(POLICY, {"api/.env": ""})
    lines = repo.cli("whose", "web/.env", "web/a.js").stdout.splitlines()
    assert lines[0].startswith("web/.env: web (hidden: ") and lines[1] == "web/a.js: web"

    reading = json.loads(repo.cli("explain", "api", "read", ".env", "--json").stdout)
    assert (reading["target"], reading["allowed"]) == (".env", False) and "`keys`" in reading["fix"]
    writing = json.loads(repo.cli("explain", "web", "write", "api/.env", "--json").stdout)
    assert writing["fix"] == '"**/.env" in runtime.hide (line 2) hides it'
