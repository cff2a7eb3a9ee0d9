import json
import shutil
import socket
import ssl
import subprocess

import psutil
import pytest

from seisin_linux.journal.render import timestamp
from tests.journal.support import HOSTILE, Lines, denial, one_of_each_kind, original, write_run
from tests.support import SYSTEM_PATH, need, wait_for

CONFIGURATION = """
global(workDirectory="{folder}")
module(load="imptcp")
module(load="imudp")
module(load="imuxsock" SysSock.Use="off")
module(load="mmpstrucdata")
input(type="imudp" address="127.0.0.1" port="0")
input(type="imuxsock" socket="{folder}/datagram" useSpecialParser="off" ignoreTimestamp="off"
      useSysTimeStamp="off" parseHostname="on")
input(type="imptcp" path="{folder}/stream")
input(type="imptcp" address="127.0.0.1" port="0")
template(name="parsed" type="list") {{
  constant(value="{{\\"pri\\":") property(name="pri")
  constant(value=",\\"at\\":\\"") property(name="timereported" dateFormat="rfc3339")
  constant(value="\\",\\"id\\":\\"") property(name="msgid")
  constant(value="\\",\\"text\\":\\"") property(name="msg" format="json")
  constant(value="\\",\\"data\\":") property(name="$!rfc5424-sd")
  constant(value="}}\\n")
}}
if $app-name == "seisin-linux" or $app-name == "forged" then {{
  action(type="mmpstrucdata")
  action(type="omfile" file="{folder}/received" template="parsed")
}}
"""


class Rsyslog:
    def __init__(self, folder):
        program = shutil.which("rsyslogd", path=SYSTEM_PATH)
        need(program, "rsyslogd")
        # A copy is outside the AppArmor profile that keeps the system's daemon from our folder.
        program = shutil.copy(program, folder)
        self.folder = folder
        (folder / "conf").write_text(CONFIGURATION.format(folder=folder))
        (folder / "received").touch()
        self.process = subprocess.Popen([program, "-n", "-f", folder / "conf", "-i", "NONE"])

    def url(self, transport):
        if transport in ("datagram", "stream"):
            wait_for((self.folder / transport).exists)
            return f"unix://{self.folder}/{transport}"
        listening = wait_for(lambda: psutil.Process(self.process.pid).net_connections(transport))
        return f"{transport}://127.0.0.1:{listening[0].laddr.port}"

    def received(self, count):
        wait_for(lambda: (self.folder / "received").read_bytes().count(b"\n") >= count)
        lines = (self.folder / "received").read_bytes().split(b"\n")[:-1]
        messages = [json.loads(line) for line in lines]
        return sorted(messages, key=lambda message: int(message["data"]["seisin@32473"]["seq"]))


@pytest.fixture
def rsyslog(shop):
    daemon = Rsyslog(shop.home)
    yield daemon
    daemon.process.kill()
    daemon.process.wait()


@pytest.mark.parametrize("transport", ["tcp", "udp", "datagram", "stream", "file"])
def test_rsyslog_parses_every_message(shop, state, rsyslog, transport):
    events = [*map(denial, HOSTILE), denial("\x01" * 4096, other="é" * 2000), *one_of_each_kind()]
    write_run(state, events)
    if transport == "file":
        port = int(rsyslog.url("tcp").rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as link:
            link.sendall(shop.cli("export", "--format", "syslog").stdout.encode())
    else:
        assert shop.cli("export", "--to", rsyslog.url(transport)).returncode == 0
    messages = rsyslog.received(len(events))
    fields = [message["data"]["seisin@32473"] for message in messages]
    assert [message["at"] for message in messages] == [timestamp(event.at) for event in events]
    assert [original(field["target"]) for field in fields[:9]] == HOSTILE
    assert fields[9]["truncated"] == "true"
    assert (fields[10]["owners"], fields[10]["count"]) == ("backend", "3")
    assert messages[10]["text"].startswith("frontend: denied write src/api/prices.js: it belongs")
    kinds = [(message["pri"], message["id"]) for message in messages[-4:-1]]
    assert kinds == [(108, "denied"), (109, "observed"), (107, "lost")]


def test_follow_connects_again_when_the_daemon_hung_up(shop, state):
    write_run(state, [denial("first")])
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        shop.start("export", "-f", "--to", f"tcp://127.0.0.1:{server.getsockname()[1]}")
        with server.accept()[0] as link:
            assert b'target="first"' in link.recv(9000)
        write_run(state, [denial("second", "r2")], "r2")
        with server.accept()[0] as link:
            assert b'target="second"' in link.recv(9000)


def test_a_datagram_that_was_refused_is_sent_again(shop, state):
    write_run(state, [denial("first")])
    with socket.socket(type=socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", 0))
        address = holder.getsockname()
        holder.connect(address)  # keeps the port, and refuses every other sender
        exporter = shop.start("export", "-f", "--to", f"udp://127.0.0.1:{address[1]}")
        Lines(exporter.stderr).wait("trying again")
    with socket.socket(type=socket.SOCK_DGRAM) as daemon:
        daemon.bind(address)
        daemon.settimeout(60)
        assert b'target="first"' in daemon.recv(9000)


def test_tls_needs_a_certificate_that_is_trusted(shop, state):
    need(shutil.which("openssl"), "openssl")
    write_run(state, [denial()])
    key, certificate = shop.home / "key", shop.home / "certificate"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    assert shop.call(*request.split(), "-keyout", key, "-out", certificate).returncode == 0
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.num_tickets = 0
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        flags = ("export", "--to", f"tls://127.0.0.1:{server.getsockname()[1]}")
        doubter = shop.start(*flags)
        with pytest.raises(OSError):
            context.wrap_socket(server.accept()[0], server_side=True)
        assert "cannot trust" in doubter.communicate()[1]

        shop.start(*flags, env={"SSL_CERT_FILE": str(certificate)})
        with context.wrap_socket(server.accept()[0], server_side=True) as link:
            length, message = link.recv(9000).split(b" ", 1)
    assert (int(length), message[:7]) == (len(message), b"<108>1 ")
