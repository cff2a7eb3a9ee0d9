"""`demo`, `check --verify`, and the policy's commands around and inside real runs."""

import json
import os

import pytest

from seisin_linux.diagnostics.verify.attempts import attempt
from seisin_linux.diagnostics.verify.probes import RuleProbe
from seisin_linux.diagnostics.verify.runner import Outcome
from tests.support import NOBODY, SHOP, SHOP_FILES, need

TEAM = """\
[keys]
dir = ".secrets"
[roles.frontend]
writes = ["src/web/**", "*.md", "package.json", "new/deep/**"]
never_writes = ["src/web/generated/**"]
keys = ["web.txt"]
network = ["example.invalid"]
local_binding = true
[roles.backend]
writes = ["src/api/**"]
private = ["notes"]
"""
FILES = {
    **SHOP_FILES,
    **dict.fromkeys([".secrets/web.txt", ".secrets/api.txt", "notes/plan", "package.json"], "text"),
}


def snapshot(folder):
    return {path: path.is_file() and path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_the_demo_shows_a_recorded_denial_with_its_owner(any_shop):
    done = any_shop.cli("demo")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "denied write src/api/prices.js: it belongs to backend" in done.stdout
    assert f"source: {'kernel' if any_shop.privileged else 'broker'}" in done.stdout
    assert not (any_shop.root / ".seisin").exists()


def test_the_demo_works_under_sudo(shop, public_bin):
    need(shop.privileged, "root")
    sudo = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid), "SUDO_USER": "nobody"}
    done = shop.call(public_bin / "seisin-linux", "demo", "--json", env=sudo)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["denial"]["source"] == "kernel"


def test_the_demo_fails_when_nothing_recorded_the_denial(shop):
    done = shop.cli("demo", "--tracer", "off")
    assert done.returncode == 2
    assert "no denial was recorded" in done.stderr


def test_verify_tries_each_kind_of_rule_and_leaves_nothing_behind(make_repo, who):
    repo = make_repo(TEAM, FILES, user=who)
    repo.commit_all()
    before = snapshot(repo.base)
    done = repo.cli("check", "frontend", "--verify", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    probes = json.loads(done.stdout)["roles"][0]["verification"]["probes"]
    assert {
        ("write", "territory: *.md", "allowed"),
        ("write", "territory: package.json", "allowed"),
        ("write", "territory: new/deep/**", "allowed"),
        ("write", "never_writes: src/web/generated/**", "denied"),
        ("write", "owned: src/api/**", "denied"),
        ("write", "protected: the policy", "denied"),
        ("write", "git", "denied"),
        ("chmod", "protected: the policy", "denied"),
        ("read", "key: web.txt", "allowed"),
        ("read", "key: .secrets", "denied"),
        ("read", "private: notes", "denied"),
        ("listen", "local_binding", "allowed"),
        ("connect", "local_ports", "denied"),
        ("fetch", "network", "denied"),
    } <= {(probe["action"], probe["rule"], probe["result"]) for probe in probes}
    assert snapshot(repo.base) == before


def test_verify_works_with_landlock_alone(shop):
    done = shop.cli("check", "backend", "--verify", "--no-broker")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "denied (owned: src/web/**)" in done.stdout


def test_verify_does_not_take_ordinary_permissions_for_enforcement(any_shop):
    (any_shop.root / "src/web").chmod(0o555)
    done = any_shop.cli("check", "backend", "--verify", "--json")
    probes = json.loads(done.stdout)["roles"][0]["verification"]["probes"]
    assert [p["result"] for p in probes if p["rule"] == "owned: src/web/**"] == ["untried"]


def test_a_probe_fails_where_nothing_confines_it(shop):
    target = str(shop.root / "src/api/new/x")
    assert Outcome(RuleProbe("write", target, False, "owned"), attempt("write", target)).failed
    assert os.listdir(shop.root / "src/api") == ["prices.js"]


@pytest.mark.parametrize(("folder", "status"), [("api", 0), ("web", 1)])
def test_the_verify_command_runs_as_the_role(make_repo, folder, status):
    repo = make_repo(SHOP + 'verify = ["touch", "src/$WHERE/made"]\n')
    done = repo.cli("check", "backend", "--verify", "--var", f"WHERE={folder}")
    assert done.returncode == status, done.stdout + done.stderr
    assert (repo.root / f"src/{folder}/made").exists() == (status == 0)


def test_inside_a_run_the_answers_are_that_runs(shop):
    script = "cd /; seisin-linux whose $0/api; seisin-linux explain frontend write $0/web/held"
    command = ("--", "sh", "-c", script, shop.root / "src")
    done = shop.cli("run", "frontend", "--deny", "src/web/held", *command)
    assert done.returncode == 1, done.stderr
    assert done.stdout.startswith("src/api: backend\ndenied: frontend may not write src/web/held")


def test_what_an_observed_run_wrote_is_allowed_once_adopted(shop):
    work = "mkdir -p out/a && echo x > out/a/b && echo x > notes.txt && sed -i s/x/y/ notes.txt"
    assert shop.sh("frontend", work).returncode != 0
    assert shop.sh("frontend", work, "--observe").returncode == 0
    added = shop.cli("init", "--from-observations", "--force")
    assert added.stdout == "frontend writes + notes.txt\nfrontend writes + out/**\n"
    assert shop.sh("frontend", f"rm -r out notes.txt && {work}").returncode == 0


def test_verify_goes_on_after_a_role_that_cannot_start(make_repo):
    repo = make_repo('[roles.keyless]\nkeys = "file://absent"\n[roles.sound]\nwrites = "src"\n')
    done = repo.cli("check", "--verify", "--json")
    keyless, sound = json.loads(done.stdout)["roles"]
    assert "key file://absent" in keyless["refusal"]["cause"] and sound["verification"]["passed"]
    assert (done.returncode, done.stderr.count("fix:")) == (2, 1)
