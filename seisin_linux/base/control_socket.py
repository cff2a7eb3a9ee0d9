"""Sends one message from inside a run to its control socket. Every hook call loads this.

A message is one line of words that ends with the length of a body, and then that body. The
server sends its answer and closes the connection.
"""

import os
import socket

from .variables import CONTROL_SOCKET

PATIENCE = 50  # seconds; the agents give up on our hook at 60


def exchange(words: str, body: bytes) -> bytes:
    """Raises OSError if the control socket cannot be reached."""
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        connection.connect(os.environ.get(CONTROL_SOCKET, ""))
        connection.settimeout(PATIENCE)
        connection.sendall(f"{words} {len(body)}\n".encode() + body)
        return b"".join(iter(lambda: connection.recv(65536), b""))
    finally:
        connection.close()
