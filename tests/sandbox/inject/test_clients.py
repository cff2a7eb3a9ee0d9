"""Real clients trust the run's authority with no set-up, and still trust what they did before."""

import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import pkcs12

from seisin_linux.supervisor.proxy_clients.jvm import TRUST_STORE
from seisin_linux.supervisor.proxy_clients.trust import trust
from tests.sandbox.inject.support import KEY, POLICY, Issuer, login
from tests.support import SYSTEM_PATH, need

GO = """package main
import ("io"; "net/http"; "os")
func main() {
    request, _ := http.NewRequest("GET", os.Args[1], nil)
    request.Header.Set("Authorization", os.Getenv("TOKEN"))
    answer, err := http.DefaultClient.Do(request)
    if err != nil { panic(err) }
    io.Copy(os.Stdout, answer.Body)
}"""
JAVA = """import java.net.URI; import java.net.http.*;
class Get { public static void main(String[] words) throws Exception {
    var request = HttpRequest.newBuilder(URI.create(words[0]))
        .header("Authorization", System.getenv("TOKEN")).build();
    var text = HttpResponse.BodyHandlers.ofString();
    System.out.print(HttpClient.newHttpClient().send(request, text).body());
}}"""
PYTHON = "import os, sys; login = {'Authorization': os.environ['TOKEN']}; "
URL = "https://$host/hello"
CLIENTS = {
    "curl": f'curl -fsS -H "Authorization: $TOKEN" {URL}',
    "gh": "GH_ENTERPRISE_TOKEN=$TOKEN GH_NO_UPDATE_NOTIFIER=1 gh api --hostname $host hello",
    "node": "node -e 'fetch(process.argv[1], {headers: {authorization: process.env.TOKEN}})"
    f".then(r => r.text()).then(t => process.stdout.write(t))' {URL}",
    "python3": f'/usr/bin/python3 -c "{PYTHON}import urllib.request as u; '
    f"print(u.urlopen(u.Request(sys.argv[1], headers=login)).read().decode(), end='')\" {URL}",
    "pip": f'/usr/bin/python3 -c "{PYTHON}from pip._vendor import requests; '
    f"print(requests.get(sys.argv[1], headers=login).text, end='')\" {URL}",
    "go": f"./get {URL}",
    "java": f"java -XX:TieredStopAtLevel=1 -XX:-UsePerfData Get {URL}",
}
BUILDS = {"go": "go build get.go", "java": "javac -J-XX:TieredStopAtLevel=1 Get.java"}


@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_reaches_an_opened_host_and_a_tunnelled_one(repo, api, name):
    need(shutil.which(name, path=SYSTEM_PATH), name)
    repo.write({"get.go": GO, "Get.java": JAVA})
    assert repo.call("sh", "-c", BUILDS.get(name, "")).returncode == 0
    done = repo.sh("web", f"for host in good.test bad.test; do {CLIENTS[name]}; done")
    assert done.stdout == "hellohello", done.stderr
    assert [KEY in seen for seen in api.seen] == [True, False]


def test_git_clones_with_the_key_as_its_password(repo, lab, api):
    repo.write({"../project/greeting": "hello"})
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "x"], ["update-server-info"]):
        repo.git(*words, cwd=repo.base / "project")
    shutil.copytree(repo.base / "project/.git", lab.folder / "private.git")
    script = (
        "cd $TMPDIR; git clone -q https://me:$TOKEN@good.test/private.git; cat private/greeting"
    )
    assert repo.sh("web", script).stdout == "hello" and login(KEY) in api.seen[-1]
    repo.write({"seisin.toml": POLICY.replace('["good.test"]', '["six.test"]')})
    assert "Authentication failed" in repo.sh("web", script).stderr


@pytest.mark.parametrize("kind", ["JKS", "PKCS12"])
def test_what_a_jdk_trusts_is_kept(tmp_path, kind):
    need(shutil.which("keytool"), "keytool")
    company, run = Issuer(tmp_path, "company"), Issuer(tmp_path, "run")
    for folder in ("bin", "lib/security"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bin/java").touch(0o755)
    store = ["-keystore", "lib/security/cacerts", "-storetype", kind, "-storepass", "changeit"]
    add = [
        "keytool",
        "-J-XX:TieredStopAtLevel=1",
        "-importcert",
        "-noprompt",
        "-file",
        company.file,
        *store,
    ]
    subprocess.run(add, cwd=tmp_path, check=True, capture_output=True)
    env = {"PATH": "/usr/bin", "JAVA_HOME": str(tmp_path)}
    changed = trust(run.file.read_bytes(), env, str(tmp_path), only_models=True)
    assert "SSL_CERT_FILE" in changed and "GIT_SSL_CAINFO" not in changed
    found = pkcs12.load_key_and_certificates((tmp_path / TRUST_STORE).read_bytes(), None)[2]
    subjects = {found[0].subject, found[-1].subject}
    assert {subject.rfc4514_string() for subject in subjects} == {"CN=company", "CN=run"}
