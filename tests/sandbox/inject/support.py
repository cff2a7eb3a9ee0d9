"""An HTTPS server with an authority of its own, which notes what it gets and can echo it."""

import base64
import gzip
import hashlib
import ssl
import subprocess
import threading

from tests.lab import FAR, Handler

KEY = "made-up-4f9a1c7e2b8d6035a1b2c3d4e5"
OTHER_KEY = "made-up-other-0a1b2c3d4e5f60718293"
POLICY = f"""\
[roles.web]
writes = ["src/web/**"]
network = ["*.test", "{FAR}"]
keys = ["TOKEN=file://keys.env#TOKEN"]
key_mode = "inject"
inject_hosts.TOKEN = ["good.test"]
"""
FILES = {"src/web/": "", "keys.env": f"TOKEN={KEY}\nOTHER={OTHER_KEY}\n"}
NAMES = f"DNS:good.test,DNS:bad.test,DNS:six.test,IP:{FAR}"
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Issuer:
    """Made with the openssl command, so that it shares no code with the run's authority."""

    def __init__(self, folder, name="issuer"):
        self.folder, self.name = folder, name
        self.file = folder / f"{name}.pem"
        self._request(name, "-addext", "keyUsage=keyCertSign")
        self.file.chmod(0o644)

    def _request(self, name, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        command = ["openssl", "req", "-x509", *key, *files, *more]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def serving(self, names=NAMES):
        signer = ["-CA", self.file, "-CAkey", f"{self.name}.key"]
        limits = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        self._request("server", *signer, *limits)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "server.pem", self.folder / "server.key")
        return context


class Api(Handler):
    """The last name of the path says how it answers. Below /private it demands a login."""

    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self._read_body()
        self.seen = f"{self.requestline}\n{self.headers}".encode("latin-1") + self.body
        self.server.seen.append(self.seen.decode("latin-1"))
        self.server.clients.add(self.client_address)
        last = self.path.partition("?")[0].rpartition("/")[2]
        if answer := getattr(self, f"answer_{last}", None):
            answer()
        elif self.path.startswith("/private") and self.headers["Authorization"] != login(KEY):
            self._answer(401, b"", **{"WWW-Authenticate": 'Basic realm="test"'})
        else:
            super().do_GET()

    do_POST = do_PUT = do_DELETE = do_GET

    def _read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def _answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def answer_echo(self):
        self._answer(200, self.seen, Echo=self.headers["Authorization"])

    def answer_zipped(self):
        self._answer(200, gzip.compress(self.seen), **{"Content-Encoding": "gzip"})

    def answer_away(self):
        self._answer(307, b"", Location=f"https://bad.test/echo?key={KEY}")

    def answer_stream(self):
        """Its second event waits until someone asks for /proceed."""
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"9\r\ndata: 1\n\n\r\n")
        self.server.proceed.acquire()
        self.wfile.write(b"9\r\ndata: 2\n\n\r\n0\r\n\r\n")

    def answer_proceed(self):
        self.server.proceed.release()
        self._answer(200, b"")

    def answer_socket(self):
        """A WebSocket that answers one message with it and the login, in two fragments."""
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + _WEBSOCKET_GUID).encode())
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest.digest()).decode())
        self.end_headers()
        size, mask = self.rfile.read(2)[1] & 0x7F, self.rfile.read(4)
        message = bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(size)))
        reply = message + b" " + self.headers["Authorization"].encode()
        self.wfile.write(bytes([0x01, len(reply) - 9]) + reply[:-9] + b"\x80\x09" + reply[-9:])
        self.wfile.write(b"\x88\x00")
        self.rfile.read(6)
        self.close_connection = True


def login(password):
    return f"Basic {base64.b64encode(f'me:{password}'.encode()).decode()}"


def serve(lab, port, tls=None):
    server = lab.web(port, tls=tls)
    server.seen, server.clients, server.proceed = [], set(), threading.Semaphore(0)
    server.RequestHandlerClass = lambda *arguments: Api(*arguments, directory=lab.folder)
    return server


def incidents(repo):
    proxied = (event for event in repo.events() if event["source"] == "proxy")
    return [(e["verdict"], e["reason"], e["target"], e["other"]) for e in proxied]
