import json

import pytest

import seisin_linux

POLICY = """\
[keys]
dir = ".secrets"

[roles.web]
writes = ["src/web/**"]

[roles.api]
keys = ["stripe.txt", "live/db.txt", "later.txt", "MAIL=file://config/mail.env"]
"""
FILES = dict.fromkeys([".secrets/stripe.txt", ".secrets/live/db.txt", "config/mail.env"], "secret")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("stripe.txt", ".secrets/stripe.txt"),
        ("db.txt", ".secrets/live/db.txt"),
        ("later.txt", ".secrets/later.txt"),
        ("mail.env", "config/mail.env"),
        ("MAIL", "config/mail.env"),
    ],
)
def test_another_roles_key_is_known_by_its_bare_name_however_one_asks(make_repo, name, file):
    repo = make_repo(POLICY, FILES)
    said = json.loads(repo.cli("explain", "web", "read", name, "--json").stdout)
    assert (said["target"], said["allowed"], said["reason"]) == (file, False, "key")
    verdict = seisin_linux.verdict(
        seisin_linux.load_policy(repo.root / "seisin.toml"), "web", "read", name
    )
    assert (verdict.allowed, verdict.reason, verdict.owners) == (False, "key", ("api",))


def test_inside_a_run_a_key_is_known_and_a_path_starts_at_the_current_folder(make_repo):
    repo = make_repo(POLICY, FILES | {"src/web/": ""})
    script = "cd src/web; seisin-linux explain web read db.txt; seisin-linux explain web write a.js"
    output = repo.sh("web", script).stdout
    assert "may not read .secrets/live/db.txt: it is a key" in output
    assert "may write src/web/a.js" in output


def test_a_file_that_shares_a_keys_name_is_judged_as_itself(make_repo):
    repo = make_repo(POLICY, FILES | {"stripe.txt": "notes"})
    done = repo.cli("explain", "web", "read", "stripe.txt")
    assert done.returncode == 0 and "is denied: .secrets/stripe.txt" in done.stdout
