import os
import ssl
import subprocess
from pathlib import Path

import pytest

from tests.conftest import CHECKOUT
from tests.lab import Lab
from tests.profiles import registry, tools
from tests.support import NOBODY, need


@pytest.fixture(scope="session")
def tool_folder(workspace):
    """The installed tools, copied where `nobody` can run them if need be."""
    need(os.geteuid() == 0, "root, to make network namespaces")
    folder = (CHECKOUT / ".cache/toolchains").resolve()
    tools.install(folder)
    if subprocess.run(["test", "-x", folder / "bin/bun"], user=NOBODY.pw_uid, cwd="/").returncode:
        if subprocess.run(["cp", "-al", folder, workspace], capture_output=True).returncode:
            subprocess.run(["cp", "-af", folder, workspace], check=True)
        return workspace / folder.name
    return folder


@pytest.fixture(scope="session")
def site(workspace, tool_folder):
    folder = workspace / "registry"
    folder.mkdir()
    registry.publish(folder, tool_folder)
    registry.certify(folder)
    return folder


@pytest.fixture
def served(site):
    """The registry, on the only other machine of a network of the test's own."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(site / "server.pem", site / "server.key")
    with Lab(site) as lab:
        yield lab.web(443, tls=tls), lab.web(80)


def _move_home(repo):
    """The JVM asks /etc/passwd for HOME. The mount is seen only in the lab's own namespace."""
    passwd = repo.base / "passwd"
    passwd.write_text(Path("/etc/passwd").read_text().replace(NOBODY.pw_dir, str(repo.home)))
    subprocess.run(["mount", "--bind", passwd, "/etc/passwd"], check=True)


@pytest.fixture
def checkout(make_repo, tool_folder, site, served):
    """A project as an ordinary user has just cloned it. HOME holds only the tools' settings."""

    def make(project, policy=None):
        repo = make_repo(None, {}, user="user")
        repo.root.rmdir()
        repo.root = repo.home / "code/shop"
        repo.write(project.files | ({"seisin.toml": policy} if policy else {}))
        identity = "[user]\nname = test\nemail = test@example.invalid\n"
        settings = project.home | {".config/git/config": identity}
        repo.write({str(repo.home / name): text for name, text in settings.items()})
        folders = [tool_folder / name for name in (*project.path, "bin", "conda/bin")]
        repo.env["PATH"] = ":".join([*map(str, folders), repo.env["PATH"]])
        trusting = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")
        repo.env |= dict.fromkeys(trusting, str(site / "ca.pem"))
        repo.commit_all()
        _move_home(repo)
        return repo

    return make
