"""ssh's ProxyCommand, run as a script inside the run: `tunnel.py PROXY_PORT HOST PORT`.

It asks the proxy for a tunnel, and hands the connected socket to ssh on stdout (ProxyUseFdpass).
"""

import socket
import sys


def main(proxy_port: str, host: str, port: str) -> str | None:
    """Returns what went wrong."""
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    with socket.socket() as proxy:
        proxy.connect(("127.0.0.1", int(proxy_port)))
        proxy.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
        # Unbuffered, as the server's greeting follows the head and is for ssh to read.
        with proxy.makefile("rb", buffering=0) as reply:
            status = reply.readline()
            while reply.readline().strip():
                pass
            if not status.startswith(b"HTTP/1.1 200 "):
                return reply.read().decode(errors="replace").rstrip()
        socket.send_fds(socket.socket(fileno=sys.stdout.fileno()), [b"\0"], [proxy.fileno()])
    return None


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except OSError as error:
        sys.exit(f"seisin: cannot reach the run's proxy: {error.strerror}")
