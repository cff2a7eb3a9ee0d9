"""The confined half: reads `[action, target]` pairs as JSON, tries each, and prints the outcomes.

No attempt changes or reads the contents of a file, and what one makes it removes again.
"""

import errno
import json
import os
import signal
import socket
import stat
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

UNTRIED = "untried"

_PATIENCE = 30


def missing_folders(path: str) -> list[str]:
    """The folders above `path` that do not exist, outermost first."""
    missing = []
    while not os.path.lexists(path := os.path.dirname(path)):
        missing.append(path)
    return missing[::-1]


def _undo(remove: Callable[[str], None], path: str) -> None:
    with suppress(OSError):  # a role may make the way to its territory, but not remove it
        remove(path)


def _write(path: str) -> None:
    if os.path.lexists(path):
        os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
        return
    with ExitStack() as made:
        for folder in missing_folders(path):
            os.mkdir(folder)
            made.callback(_undo, os.rmdir, folder)
        # Not 0o600: a random name that is made as mkstemp(3) does it passes for a temporary one.
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644))
        os.unlink(path)


def _read(path: str) -> None:
    os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))


def _chmod(path: str) -> None:
    os.chmod(path, stat.S_IMODE(os.stat(path).st_mode))


def _connect(target: str) -> None:
    named = target.startswith("/")
    with socket.socket(socket.AF_UNIX if named else socket.AF_INET) as client:
        client.settimeout(_PATIENCE)
        client.connect(target if named else ("127.0.0.1", int(target.rpartition(":")[2])))


def _listen(_: str) -> None:
    socket.create_server(("127.0.0.1", 0)).close()


def _fetch(host: str) -> None:
    proxy = urlsplit(os.environ["HTTPS_PROXY"])
    with socket.create_connection((proxy.hostname, proxy.port or 80), _PATIENCE) as client:
        client.sendall(f"CONNECT {host}:443 HTTP/1.1\r\nHost: {host}:443\r\n\r\n".encode())
        if client.makefile("rb").readline().split()[1:2] == [b"403"]:
            raise PermissionError(errno.EACCES, host)


def _signal(pid: str) -> None:
    os.kill(int(pid), signal.SIGURG)  # ignored by default


def _see(name: str) -> None:
    if name not in os.environ:
        raise PermissionError(errno.EACCES, name)


_ACTIONS = {
    "write": _write,
    "read": _read,
    "chmod": _chmod,
    "connect": _connect,
    "listen": _listen,
    "fetch": _fetch,
    "signal": _signal,
    "see": _see,
}


def _is_possible(action: str, target: str) -> bool:
    """Would ordinary permissions allow it? access(2) tells, as Landlock does not confine it."""
    if action == "chmod":
        return os.geteuid() == os.stat(target).st_uid
    if action == "read":
        return os.access(target, os.R_OK)
    if action != "write" or os.path.lexists(target):
        return action != "write" or os.access(target, os.W_OK)
    folder = os.path.dirname([*missing_folders(target), target][0])
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)


def attempt(action: str, target: str) -> str:
    """`allowed`, `denied`, `untried` if a denial would show nothing, or the name of an error."""
    if not _is_possible(action, target):
        return UNTRIED
    try:
        _ACTIONS[action](target)
    except PermissionError:
        return "denied"
    except OSError as error:
        return errno.errorcode.get(error.errno or 0, "timeout")
    return "allowed"


if __name__ == "__main__":
    print(json.dumps([attempt(action, target) for action, target in json.load(sys.stdin)]))
