"""Real clients through the proxy. SEISIN_TEST_DOWNLOAD_MB sizes the large download."""

import io
import json
import os
import re
import shutil
import ssl
import subprocess
import tarfile
import threading
import zipfile
import zlib
from pathlib import Path

import pytest

from tests.lab import BLOCK, Lab
from tests.sandbox.probes import denials, end, hold
from tests.support import SYSTEM_PATH, need

POLICY = """\
[roles.frontend]
writes = ["src/web/**"]
network = ["good.test"]
env = ["GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE"]
"""
FETCH = (
    "node -e 'fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))' "
    "SCHEME://HOST/hello"
)
CLIENTS = {
    "curl": "curl -fsS https://HOST/hello",
    "curl-socks": "curl -fsS --proxy socks5h://${https_proxy#http://} https://HOST/hello",
    "git": "git clone -q https://HOST/project.git $TMPDIR/c && cat $TMPDIR/c/greeting",
    "pip": "/usr/bin/python3 -m pip install -q --retries 0 --no-cache-dir --target $TMPDIR/p "
    "--disable-pip-version-check --index-url https://HOST/simple greeting "
    "&& cat $TMPDIR/p/greeting.txt",
    "npm": "cd $TMPDIR && npm install --silent --no-audit --no-update-notifier --fetch-retries 0 "
    "--cache cache --prefix . --registry https://HOST/npm/ greeting "
    "&& cat node_modules/greeting/greeting.txt",
    "node-fetch": FETCH.replace("SCHEME", "https"),
    "node-fetch-plain": FETCH.replace("SCHEME", "http"),
}


def publish_wheel(site):
    (site / "simple/greeting").mkdir(parents=True)
    with zipfile.ZipFile(site / "simple/greeting/greeting-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeting.txt", "hello")
        metadata = "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n"
        wheel.writestr("greeting-1.0.dist-info/METADATA", metadata)
        wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("greeting-1.0.dist-info/RECORD", "")


def publish_package(site):
    (site / "npm").mkdir()
    manifest = {"name": "greeting", "version": "1.0.0"}
    with tarfile.open(site / "npm/greeting.tgz", "w:gz") as archive:
        for name, text in ("package.json", json.dumps(manifest)), ("greeting.txt", "hello"):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    version = manifest | {"dist": {"tarball": "https://good.test/npm/greeting.tgz"}}
    index = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (site / "npm/greeting").write_text(json.dumps(index))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A certificate, a git repository, a Python index and an npm registry, all as plain files."""
    site = tmp_path_factory.mktemp("site")
    script = """
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -keyout key.pem -out cert.pem -subj /CN=test \
            -addext subjectAltName=DNS:good.test,DNS:bad.test
        git init -q work && printf hello > work/greeting && git -C work add greeting
        git -C work -c user.name=test -c user.email=test@example.invalid commit -qm greeting
        git clone -q --bare work project.git && git -C project.git update-server-info"""
    subprocess.run(["sh", "-ec", script], cwd=site, check=True, capture_output=True)
    publish_wheel(site)
    publish_package(site)
    return site


@pytest.fixture
def lab(site):
    with Lab(site) as lab:
        yield lab


@pytest.fixture
def repo(make_repo, who, site, lab):
    repo = make_repo(POLICY, {"ca.pem": (site / "cert.pem").read_text()}, user=who)
    trust = ("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE")
    repo.env |= dict.fromkeys(trust, str(repo.root / "ca.pem"))
    return repo


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_reaches_an_allowed_host_and_no_other(repo, lab, site, client):
    program = client.split("-")[0]
    need(program == "pip" or shutil.which(program, path=SYSTEM_PATH), program)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(site / "cert.pem", site / "key.pem")
    port = 80 if client.endswith("plain") else 443
    web = lab.web(port, tls=tls if port == 443 else None)

    allowed = repo.sh("frontend", CLIENTS[client].replace("HOST", "good.test"))
    assert (allowed.returncode, allowed.stdout) == (0, "hello"), allowed.stderr
    denied = repo.sh("frontend", CLIENTS[client].replace("HOST", "bad.test"))
    assert denied.returncode != 0
    assert not any("bad.test" in request for request in web.requests)
    assert denials(repo, "network", "source", "target") == {("proxy", f"bad.test:{port}")}


DOWNLOAD = """
import http.client, zlib
from concurrent.futures import ThreadPoolExecutor

def download(number):
    connection = http.client.HTTPConnection(os.environ['http_proxy'].removeprefix('http://'))
    if number % 2:
        connection.set_tunnel('good.test', 80)
    connection.request('GET', ('' if number % 2 else 'http://good.test') + '/blocks/BLOCKS')
    response, checksum = connection.getresponse(), 0
    while chunk := response.read(1 << 16):
        checksum = zlib.crc32(chunk, checksum)
    return checksum

told = list(ThreadPoolExecutor(STREAMS).map(download, range(STREAMS)))
"""


@pytest.mark.parametrize(
    ("streams", "blocks"),
    [(2, int(os.environ.get("SEISIN_TEST_DOWNLOAD_MB", "128"))), (200, 1)],
    ids=["large", "parallel"],
)
def test_downloads_arrive_whole_and_are_not_kept_in_memory(repo, lab, streams, blocks):
    # No answer starts before every stream is open, so they are truly parallel.
    lab.web(80).gate = threading.Barrier(streams, timeout=120).wait
    source = DOWNLOAD.replace("STREAMS", str(streams)).replace("BLOCKS", str(blocks))
    run = hold(repo, "frontend", source)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[1])
    end(run)
    checksum = 0
    for _ in range(blocks):
        checksum = zlib.crc32(BLOCK, checksum)
    assert run.told == [checksum] * streams
    print(f"the supervisor's peak memory: {peak * 1024 / 1e6:.1f} MB")
    assert peak < 100_000
