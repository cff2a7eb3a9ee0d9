import pytest

from tests.lab import Lab
from tests.sandbox.inject.support import FILES, POLICY, Issuer, serve


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def repo(make_repo, lab):
    return make_repo(POLICY, FILES, user="user")


@pytest.fixture
def issuer(repo):
    issuer = Issuer(repo.base)
    repo.env["SSL_CERT_FILE"] = str(issuer.file)
    return issuer


@pytest.fixture
def api(lab, issuer):
    return serve(lab, 443, issuer.serving())
