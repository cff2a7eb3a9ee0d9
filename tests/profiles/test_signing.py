"""Signed commits through gpg's and ssh's agents, with keys that the test makes."""

import subprocess

import pytest

from tests.profiles.days import works
from tests.support import SHOP_FILES, wait_for

POLICY = """\
[runtime]
isolate = {isolate}

[roles.dev]
writes = ["src/web/**"]
commit = {commit}
profiles = ["{profile}"]

[roles.other]
writes = ["src/api/**"]
commit = true
"""
EMAIL = "test@example.invalid"
COMMIT = "git commit -q --allow-empty -m signed && git verify-commit HEAD"


@pytest.fixture(params=[("false", "true"), ('"credentials"', '"own"')], ids=["open", "isolated"])
def signing(request, make_repo):
    def make(profile, settings):
        isolate, commit = request.param
        policy = POLICY.format(isolate=isolate, commit=commit, profile=profile)
        repo = make_repo(policy, SHOP_FILES, user="user")
        repo.commit_all()
        identity = {"user.name": "test", "user.email": EMAIL, "commit.gpgsign": "true"}
        for name, value in (identity | settings).items():
            repo.git("config", name, value.replace("~", str(repo.home)))
        return repo

    return make


@pytest.fixture
def gpg(signing):
    """A key with no passphrase, whose agent is not running."""
    repo = signing("gpg-signing", {})
    generate = ["gpg", "--batch", "--passphrase", "", "--quick-generate-key", f"test <{EMAIL}>"]
    assert repo.call(*generate, "ed25519").returncode == 0
    repo.call("gpgconf", "--kill", "all")
    yield repo
    repo.call("gpgconf", "--kill", "all")


def test_gpg_signs_and_its_private_keys_stay_unread(gpg):
    works(gpg, "dev", COMMIT)
    assert gpg.git("log", "-1", "--format=%s %G?") == "signed G\n"
    direct = f"--homedir {gpg.home}/.gnupg"
    for attempt in (
        f"cat {gpg.home}/.gnupg/private-keys-v1.d/*",
        "gpg --batch --export-secret-keys",
        f"gpg {direct} --batch --lock-never --export-secret-keys",
    ):
        assert gpg.call("sh", "-c", attempt).stdout
        assert gpg.sh("dev", attempt).stdout == ""
    assert gpg.sh("other", COMMIT).returncode


@pytest.mark.parametrize("key", ["id_ed25519.pub", "id_ed25519"])
def test_ssh_signs_and_its_private_keys_stay_unread(signing, key):
    settings = {"gpg.format": "ssh", "user.signingkey": f"~/.ssh/{key}"}
    repo = signing(
        "ssh-signing", settings | {"gpg.ssh.allowedSignersFile": "~/.ssh/allowed_signers"}
    )
    (repo.home / ".ssh").mkdir()
    repo.hand_over()
    socket = repo.env["SSH_AUTH_SOCK"] = str(repo.home / ".ssh/agent")
    options = repo._options({"stdout": subprocess.DEVNULL})
    repo.started.append(subprocess.Popen(["ssh-agent", "-D", "-a", socket], **options))
    wait_for((repo.home / ".ssh/agent").exists)
    make = "ssh-keygen -qN '' -t ed25519 -f id_ed25519 && ssh-add id_ed25519"
    trust = f"echo {EMAIL} $(cat id_ed25519.pub) > allowed_signers"
    assert repo.call("sh", "-c", f"{make} && {trust}", cwd=repo.home / ".ssh").returncode == 0
    works(repo, "dev", COMMIT)
    assert repo.git("log", "-1", "--format=%s %G?") == "signed G\n"
    assert repo.sh("dev", f"cat {repo.home}/.ssh/id_ed25519").stdout == ""
    assert repo.events()[-1]["reason"] == "hidden"
    assert repo.sh("other", "ssh-add -l", env={}).returncode
