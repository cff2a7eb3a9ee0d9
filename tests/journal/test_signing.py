"""Heads that `ssh-keygen -Y` signs and checks."""

import json
import shutil

import pytest

from tests.journal.support import denial, write_run

CHECK = ("log", "verify", "--signed-head", "head.sig", "--signers", "signers")


@pytest.fixture
def signed(shop, state):
    for name in ("auditor", "stranger"):
        shop.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name)
    shop.write({"signers": f"auditor@example.invalid {shop.read('auditor.pub')}"})
    write_run(state, [denial("a"), denial("b")])
    sign(shop, "auditor")
    return shop


def sign(shop, key):
    done = shop.cli("log", "verify", "--sign", key)
    assert done.returncode == 0 and "the chain holds" in done.stderr
    shop.write({"head.sig": done.stdout})


def checked(shop):
    done = shop.cli(*CHECK, "--json")
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["ok"] else 1)
    return found["signer"], found["broken"] and found["broken"]["problem"]


def test_a_signed_head_holds_while_the_journal_grows(signed):
    signed.sh("frontend", "echo > src/api/c")
    assert checked(signed) == ("auditor@example.invalid", None)
    assert "signed by auditor@example.invalid" in signed.cli(*CHECK).stdout


def test_ssh_keygen_alone_can_check_it(signed):
    script = """tail -n +2 head.sig > signature; head -n 1 head.sig | ssh-keygen -Y verify \
        -n seisin-linux-journal -f signers -I auditor@example.invalid -s signature"""
    assert signed.call("sh", "-ec", script).returncode == 0


def test_a_rewritten_journal_cannot_get_a_head_that_passes(signed, state):
    signature = signed.read("head.sig").partition("\n")[2]
    shutil.rmtree(state)
    write_run(state, [denial("a"), denial("innocent")])
    assert checked(signed) == ("auditor@example.invalid", "rewritten")
    sign(signed, "stranger")
    assert checked(signed) == (None, "signature")
    signed.write({"head.sig": signed.read("head.sig").partition("\n")[0] + "\n" + signature})
    assert checked(signed) == (None, "signature")


def test_a_broken_chain_is_not_signed(signed):
    signed.call("sqlite3", ".seisin/journal.db", "UPDATE entries SET target = 'x' WHERE seq = 2")
    done = signed.cli("log", "verify", "--sign", "auditor")
    assert done.returncode == 1 and "SIGNATURE" not in done.stdout


def test_a_signed_head_that_went_through_mail_still_checks(signed):
    signed.write({"head.sig": "\ufeff\n" + signed.read("head.sig").replace("\n", " \r\n")})
    assert checked(signed) == ("auditor@example.invalid", None)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--sign missing", "cannot sign with it"),
        ("--signed-head head.sig", "go together"),
        ("--signed-head signers --signers signers", "signers:1: this is not a signed head"),
        ("--signed-head head.sig --signers missing", "missing: cannot read it"),
        ("--signed-head head.sig --signers signers --head 1:a", "each name a head"),
    ],
)
def test_bad_input_is_refused(signed, flags, cause):
    done = signed.cli("log", "verify", *flags.split())
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr
