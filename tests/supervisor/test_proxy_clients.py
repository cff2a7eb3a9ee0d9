"""Programs that read no proxy variable, against servers in the test's own network namespaces."""

import os
import shutil
import ssl
import subprocess

import pytest

from tests.lab import Lab
from tests.sandbox.probes import denials
from tests.support import NOBODY, SYSTEM_PATH, need, wait_for

POLICY = """\
[roles.web]
writes = ["src/web/**"]
network = ["good.test:22", "good.test:443"]
local_binding = true
env = ["JAVA_HOME", "MAVEN_OPTS", "GRADLE_OPTS"]
"""


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def repo(make_repo, lab, request):
    return make_repo(POLICY, {"src/web/": ""}, user=getattr(request, "param", "user"))


# The checkout's cache may be closed to other users.
as_owner = pytest.mark.parametrize("repo", ["root"], indirect=True)


@pytest.fixture
def forge(repo, lab, tmp_path):
    """An ssh server on two ports of the far machine, with a repository and a key for it."""
    need(shutil.which("dropbear", path=SYSTEM_PATH), "dropbear-bin")
    # ssh takes its folder from the user database, and not from HOME.
    entry = f"{NOBODY.pw_name}:x:{NOBODY.pw_uid}:{NOBODY.pw_gid}::{repo.home}:/bin/sh"
    (tmp_path / "passwd").write_text(f"root:x:0:0::/root:/bin/sh\n{entry}\n")
    subprocess.run(["mount", "--bind", tmp_path / "passwd", "/etc/passwd"], check=True)
    script = """
        mkdir -m 700 .ssh && ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519
        cp .ssh/id_ed25519.pub .ssh/authorized_keys
        key=$(dropbearkey -t ed25519 -f host_key | grep ^ssh-) && echo "* $key" > .ssh/known_hosts
        git init -q -b main x && cd x
        git -c user.name=t -c user.email=t@t.test commit -qm x --allow-empty"""
    assert repo.call("sh", "-ec", script, cwd=repo.home).returncode == 0
    command = ["dropbear", "-FEs", "-r", repo.home / "host_key", "-P", tmp_path / "pid"]
    with lab.far():
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)  # it is a jump host to itself
        server = subprocess.Popen([*command, "-p", "22", "-p", "2222"], env={"PATH": SYSTEM_PATH})
    repo.started.append(server)
    wait_for((tmp_path / "pid").exists)


@pytest.mark.parametrize(
    "git",
    [
        "git",
        "PATH=/usr/bin:/bin git",
        "git -c core.sshCommand='ssh -F /dev/null -i ~/.ssh/id_ed25519'",
    ],
    ids=["plain", "path-reset", "own-command"],
)
def test_git_over_ssh_reaches_a_listed_host_in_silence(repo, forge, git):
    done = repo.sh("web", f"{git} ls-remote nobody@good.test:x 2>&1", "--quiet")
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["HEAD", "refs/heads/main"]
    assert repo.events() == []


def test_ssh_is_told_why_another_host_or_port_is_denied(repo, forge):
    for url, entry in (("bad.test", "bad.test"), ("good.test:2222", "good.test:2222")):
        command = f"git ls-remote ssh://{url}/~/x"
        done = repo.sh("web", command, "--quiet")
        assert done.returncode == 128 and f'add "{entry}" to the role' in done.stderr
        assert repo.call("sh", "-c", command).returncode == 0
    assert denials(repo, "network", "target") == {("bad.test:22",), ("good.test:2222",)}


def test_the_users_ssh_settings_hold_and_a_jump_host_goes_through_the_proxy(repo, forge):
    settings = "Host forge\n HostName good.test\nHost inner\n HostName bad.test\n ProxyJump forge\n"
    shared = "Host *\n ControlMaster auto\n ControlPath ~/.ssh/shared-%h\n"
    (repo.home / ".ssh/config").write_text(settings + shared)
    done = repo.sh("web", "ssh forge echo one 2>&1; ssh inner echo two 2>&1", "--quiet")
    assert (done.stdout, repo.events()) == ("one\ntwo\n", [])


def test_ssh_still_starts_when_its_settings_are_hidden(repo, forge):
    (repo.home / ".ssh/config").write_text("Port 2222\n")
    assert "port 2222" in repo.sh("web", "ssh -G good.test").stdout
    repo.write({"seisin.toml": f'[runtime]\nisolate = "credentials"\n{POLICY}'})
    assert "port 22\n" in repo.sh("web", "ssh -G good.test").stdout


def test_scp_is_told_how_to_use_the_proxy_and_then_does(repo, forge):
    copy = "scp -O %s good.test:x/.git/HEAD $TMPDIR/head"
    denied = repo.sh("web", copy % "")
    assert denied.returncode and '`-S "$GIT_SSH"`' in denied.stderr
    assert repo.sh("web", copy % '-S "$GIT_SSH"').returncode == 0


@pytest.mark.parametrize("host", ["good.test", "unknown.test"], ids=["dials", "looks-up"])
def test_another_client_is_told_that_it_skipped_the_proxy(make_repo, who, lab, host):
    repo = make_repo('[roles.web]\nnetwork = ["*.test"]\n', user=who)
    lab.web(80)
    done = repo.sh("web", f"curl -s --noproxy '*' http://{host}/hello")
    cause, fix = done.stderr.splitlines()[-3:-1]
    assert "skipped" in cause and "does not list" not in done.stderr
    assert "proxy option to $https_proxy" in fix
    assert repo.sh("web", "curl -s -x $https_proxy http://good.test/hello").stdout == "hello"


NODE = """
new (require('node:worker_threads').Worker)('console.error("worker")', { eval: true });
fetch('http://good.test/hello').then(r => r.text()).then(t => process.stdout.write(t));
"""


@pytest.fixture
def node_22(conda_bin):
    return conda_bin("nodejs=22.22.3") / "node"


def test_node_22_uses_the_proxy_without_a_warning_about_it(node_22, make_repo, lab):
    repo = make_repo('[roles.web]\nnetwork = ["good.test"]\n')
    lab.web(80)

    def node(source):
        return repo.cli("run", "web", "--quiet", "--", node_22, "-e", source)

    assert node("1").stderr == ""
    assert (node(NODE).stdout, node(NODE).stderr) == ("hello", "worker\n")
    assert "Warning: its own" in node("process.emitWarning('its own')").stderr


FETCH = """\
class Fetch {
    public static void main(String[] urls) throws Exception {
        java.net.URI.create(urls[0]).toURL().openStream().transferTo(System.out);
    }
}
"""
POM = "<project><modelVersion>4.0.0</modelVersion>{}<version>1</version>{}</project>"
NAME = "<groupId>shop</groupId><artifactId>{}</artifactId>"
GRADLE = """\
repositories { maven { url = uri("https://good.test/maven") } }
configurations { things }
dependencies { things "shop:base:1@pom" }
tasks.register("fetch") { doLast { println configurations.things.singleFile.name } }
"""


@pytest.fixture
def trust(repo, lab, tmp_path):
    """A Maven repository behind TLS. Gives the JVM's options that trust its certificate."""
    need(shutil.which("java", path=SYSTEM_PATH), "a JDK")
    script = f"""
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=test -keyout key.pem -out cert.pem \
            -addext subjectAltName=DNS:good.test,DNS:bad.test
        keytool -importcert -noprompt -file cert.pem -keystore {repo.root}/trust -storepass secret
        mkdir -p maven/shop/base/1 && cd maven/shop/base/1
        echo '{POM.format(NAME.format("base"), "<packaging>pom</packaging>")}' > base-1.pom
        sha1sum < base-1.pom | cut -c-40 > base-1.pom.sha1"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    lab.web(443, tls=tls)
    return f"-Djavax.net.ssl.trustStore={repo.root}/trust -Djavax.net.ssl.trustStorePassword=secret"


def test_java_reaches_a_listed_host_in_silence_and_no_other(repo, trust):
    repo.write({"Fetch.java": FETCH})
    script = f"""javac -d $TMPDIR Fetch.java
        for each in good bad; do java {trust} -cp $TMPDIR Fetch https://$each.test/hello; done 2>&1
        """
    output = repo.sh("web", script).stdout
    assert output.startswith("helloException") and "403 seisin: denied connect bad.test" in output
    assert denials(repo, "network", "source", "target") == {("proxy", "bad.test:443")}


def test_a_script_finds_the_jdk_through_the_launcher(repo):
    script = 'cat "$(dirname "$(readlink -f "$(command -v java)")")/../release"'
    assert repo.sh("web", script).stdout == repo.call("sh", "-c", script).stdout != ""


def use_own_jdk(repo):
    """So that a build tool starts the JDK's own `java`, and not the launcher."""
    java = os.path.realpath(shutil.which("java", path=SYSTEM_PATH))
    repo.env["JAVA_HOME"] = java.removesuffix("/bin/java")


@pytest.fixture
def maven(conda_bin):
    """From 3.9 on, it follows the JVM's proxy only when it is told to."""
    return conda_bin("maven=3.9.16", "--no-deps") / "mvn"


@pytest.fixture
def gradle(conda_bin):
    return conda_bin("gradle=9.3.1", "--no-deps") / "gradle"


@as_owner
def test_maven_reaches_a_listed_host(maven, repo, trust):
    use_own_jdk(repo)
    parent = f"<parent>{NAME.format('base')}<version>1</version><relativePath/></parent>"
    central = "<repository><id>central</id><url>https://good.test/maven</url></repository>"
    pom = POM.format(parent + NAME.format("web"), f"<repositories>{central}</repositories>")
    repo.write({"src/web/pom.xml": pom})
    command = f"{maven} -B -q -f src/web -Dmaven.repo.local=$TMPDIR/m validate && ls $TMPDIR/m/shop"
    done = repo.sh("web", command, "--quiet", env={"MAVEN_OPTS": trust})
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.endswith("base\n") and not denials(repo, "network", "target")


@as_owner
def test_gradle_reaches_a_listed_host_from_its_daemon(gradle, repo, trust):
    use_own_jdk(repo)
    repo.write({"src/web/build.gradle": GRADLE})
    command = f"{gradle} -q -g $TMPDIR/g -p src/web {trust} fetch"
    done = repo.sh("web", command, "--quiet")
    assert (done.stdout, done.stderr) == ("base-1.pom\n", "")
    assert not denials(repo, "network", "target")
