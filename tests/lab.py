"""Two network namespaces of the test's own, a cable between them, and a hosts file to match.

The test's thread moves into the near one, so all that it starts is there too.
"""

import contextlib
import ctypes
import os
import socket
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.support import SYSTEM_PATH, need

NEAR, FAR, FAR6 = "198.51.100.1", "198.51.100.2", "2001:db8::2"
HOSTS = f"""\
127.0.0.1 localhost loop.test {socket.gethostname()}
::1 localhost
{FAR} good.test bad.test
{FAR6} six.test
{NEAR} self.test
"""
BLOCK = bytes(range(251)) * 4000
_CLONE_FS, _CLONE_NEWNS, _CLONE_NEWNET = 0x200, 0x20000, 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _shell(script):
    subprocess.run(["sh", "-ec", script], check=True, env={"PATH": SYSTEM_PATH})


class Handler(SimpleHTTPRequestHandler):
    """Serves a folder, `/hello`, and `/blocks/N`: N times BLOCK."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append(f"{self.headers['Host']} {self.path}")
        if self.path.endswith("/hello"):
            self._send(b"hello", 1)
        elif self.path.startswith("/blocks/"):
            self.server.gate()
            self._send(BLOCK, int(self.path.rpartition("/")[2]))
        else:
            super().do_GET()

    def _send(self, data, times):
        self.send_response(200)
        self.send_header("Content-Length", len(data) * times)
        self.end_headers()
        for _ in range(times):
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Lab:
    def __init__(self, folder):
        need(os.geteuid() == 0, "root, to make network namespaces")
        self.folder = folder
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        with self._stack:
            self._stack.callback(self._leave, self._hold("net"), self._hold("mnt"), os.getcwd())
            _checked(_libc.unshare(_CLONE_NEWNS | _CLONE_NEWNET))
            self._far = self._hold("net")
            _checked(_libc.unshare(_CLONE_NEWNET))
            self._near = self._hold("net")
            self._wire()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _hold(self, kind):
        fd = os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)
        self._stack.callback(os.close, fd)
        return fd

    def _leave(self, network, mounts, cwd):
        _checked(_libc.unshare(_CLONE_FS))
        _checked(_libc.setns(network, 0))
        _checked(_libc.setns(mounts, 0))
        os.chdir(cwd)

    def _wire(self):
        for name, text in ("hosts", HOSTS), ("resolv.conf", f"nameserver {FAR}\n"):
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o644)
        _shell(f"""
            mount --make-rprivate /
            mount --bind {self.folder}/hosts /etc/hosts
            test ! -e /etc/resolv.conf || mount --bind {self.folder}/resolv.conf /etc/resolv.conf
            ip link set lo up
            ip link add near up type veth peer name far netns /proc/{os.getpid()}/fd/{self._far}
            ip address add {NEAR}/24 dev near
            ip address add 2001:db8::1/64 dev near nodad""")
        with self.far():
            _shell(f"""
                ip link set far up
                ip address add {FAR}/24 dev far
                ip address add {FAR6}/64 dev far nodad""")

    @contextlib.contextmanager
    def far(self):
        """Sockets made inside this block belong to the other machine."""
        _checked(_libc.setns(self._far, 0))
        try:
            yield
        finally:
            _checked(_libc.setns(self._near, 0))

    def keep(self, closable):
        return self._stack.enter_context(closable)

    def web(self, port, *, far=True, tls=None):
        """A web server on every address of one machine. It notes what it is asked in `requests`."""
        with self.far() if far else contextlib.nullcontext():
            listener = socket.create_server(
                ("::", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=512
            )

        def handler(*arguments):
            return Handler(*arguments, directory=self.folder)

        server = self.keep(ThreadingHTTPServer(("", port), handler, bind_and_activate=False))
        server.socket.close()
        server.socket = tls.wrap_socket(listener, server_side=True) if tls else listener
        server.requests, server.gate = [], lambda: None
        server.handle_error = lambda *_: None  # clients that only knock
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self._stack.callback(server.shutdown)
        return server
