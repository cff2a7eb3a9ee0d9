import shlex
import shutil
import socket
import subprocess
import uuid

import pytest

from tests.lab import Lab
from tests.sandbox.probes import assert_allowed, assert_denied, attempt, denials, end, hold
from tests.support import SHOP, need, wait_for


@pytest.fixture
def outside(any_shop):
    """A named, an abstract and a datagram socket that belong to no run."""
    named, datagram = (str(any_shop.base / name) for name in ("daemon.sock", "log.sock"))
    abstract = f"seisin-test-{uuid.uuid4().hex}"
    with (
        socket.create_server(named, family=socket.AF_UNIX),
        socket.create_server(f"\0{abstract}", family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log,
    ):
        log.bind(datagram)
        any_shop.hand_over()
        yield named, abstract, log


def listing(*sockets):
    return f"{SHOP}\n[roles.trusted]\nunix_sockets = {list(sockets)!r}\n"


def test_sockets_from_outside_are_unreachable_unless_listed(any_shop, outside):
    named, abstract, _ = outside
    any_shop.write({"seisin.toml": listing(named, f"@{abstract}")})
    (any_shop.root / "src/web/link").symlink_to(named)
    acts = {
        "named": f"reach({named!r}, AF_UNIX)",
        "relative": "reach('../daemon.sock', AF_UNIX)",
        "linked": "reach('src/web/link', AF_UNIX)",
        "descriptor": f"reach('/proc/self/fd/%d' % os.open({named!r}, os.O_PATH), AF_UNIX)",
        "abstract": f"reach('\\0{abstract}', AF_UNIX)",
    }
    assert_denied(any_shop, "frontend", acts)
    found = denials(any_shop, "socket", "action", "target", "owners")
    assert found == {("connect", named, ()), ("connect", f"@{abstract}", ())}
    assert_allowed(any_shop, "trusted", acts)


def test_a_datagram_cannot_be_addressed_to_a_socket_outside(any_shop, outside):
    log = outside[2]
    path = log.getsockname()

    def acts(word):
        return {
            "sendto": f"socket(AF_UNIX, SOCK_DGRAM).sendto({word}, {path!r})",
            "sendmsg": f"socket(AF_UNIX, SOCK_DGRAM).sendmsg([{word}], [], 0, {path!r})",
            "pair": f"a, b = socketpair(AF_UNIX, SOCK_DGRAM); a.sendto({word}, {path!r})",
            "connect": f"s = socket(AF_UNIX, SOCK_DGRAM); s.connect({path!r}); s.send({word})",
        }

    attempt(any_shop, "frontend", acts(b"inside"))  # the errors differ by kernel
    assert_allowed(any_shop, None, acts(b"outside"))
    assert [log.recv(16) for _ in range(4)] == [b"outside"] * 4


def test_a_socket_from_outside_is_shut_even_in_the_roles_territory(any_shop):
    with socket.create_server(str(any_shop.root / "src/web/dev.sock"), family=socket.AF_UNIX):
        any_shop.hand_over()
        acts = {"connect": "reach('src/web/dev.sock', AF_UNIX)"}
        assert_denied(any_shop, "frontend", acts)
        assert_allowed(any_shop, None, acts)


def test_a_socket_of_another_namespace_is_not_taken_for_the_runs_own(any_shop, tmp_path):
    """A container's view of the host's daemon. Fresh file systems give both files one number."""
    any_shop.write({"daemon/": "", "src/web/own/": ""})
    with Lab(tmp_path) as lab:
        for folder in ("daemon", "src/web/own"):
            subprocess.run(["mount", "-t", "tmpfs", "none", any_shop.root / folder], check=True)
        with lab.far():
            path = str(any_shop.root / "daemon/sock")
            lab.keep(socket.create_server(path, family=socket.AF_UNIX))
        any_shop.hand_over()
        acts = {
            "twin": "s = listening(AF_UNIX, 'src/web/own/sock');"
            "assert os.stat('src/web/own/sock').st_ino == os.stat('daemon/sock').st_ino",
            "own": "reach('src/web/own/sock', AF_UNIX)",
            "foreign": "reach('daemon/sock', AF_UNIX)",
        }
        results = attempt(any_shop, "frontend", acts)
        assert (results["twin"], results["own"]) == ("ok", "ok")
        assert results["foreign"] in ("EACCES", "ECONNREFUSED")
        assert_allowed(any_shop, None, {"foreign": acts["foreign"]})


def test_another_runs_sockets_are_denied_with_their_owner(any_shop):
    name = f"seisin-test-{uuid.uuid4().hex}"
    setup = f"held = [listening(AF_UNIX, a) for a in ('src/api/db.sock', '\\0{name}')]"
    backend = hold(any_shop, "backend", setup)
    acts = {
        "named": "reach('src/api/db.sock', AF_UNIX)",
        "abstract": f"reach('\\0{name}', AF_UNIX)",
    }
    assert_denied(any_shop, "frontend", acts)
    found = denials(any_shop, "socket", "target", "owners")
    assert found == {("src/api/db.sock", ("backend",)), (f"@{name}", ("backend",))}
    assert_allowed(any_shop, None, acts)
    end(backend)


def test_a_socket_file_is_made_only_where_the_role_writes(any_shop):
    acts = {"bind": "listening(AF_UNIX, 'src/api/db.sock')"}
    assert_denied(any_shop, "frontend", acts)
    assert not (any_shop.root / "src/api/db.sock").exists()
    assert_allowed(any_shop, "backend", acts)


def test_a_tmux_server_outside_cannot_be_made_to_write(any_shop):
    need(shutil.which("tmux"), "tmux")
    path = str(any_shop.base / "tmux.sock")
    tmux = ["tmux", "-f", "/dev/null", "-S", path]
    foreign = any_shop.root / "src/api/planted"
    script = shlex.join([*tmux, "run-shell", f"touch {foreign}"])
    any_shop.write({"seisin.toml": listing(path)})
    started = any_shop.call(*tmux, "new-session", "-d", "cat", env={"SHELL": "/bin/sh"})
    assert started.returncode == 0, started.stderr
    try:
        assert any_shop.sh("frontend", script).returncode != 0
        assert not foreign.exists()
        assert denials(any_shop, "socket", "target") == {(path,)}
        assert any_shop.sh("trusted", script).returncode == 0
        wait_for(foreign.exists)
    finally:
        any_shop.call(*tmux, "kill-server")


ASYNCIO = """
import asyncio

async def main():
    path = os.environ['TMPDIR'] + '/echo.sock'
    server = await asyncio.start_unix_server(lambda _, writer: writer.write(b'hi'), path)
    reader, _ = await asyncio.open_unix_connection(path)
    assert await reader.readexactly(2) == b'hi'
    child = await asyncio.create_subprocess_exec('true')
    assert await child.wait() == 0

asyncio.run(main())
"""
MULTIPROCESSING = """
import multiprocessing
for method in ('fork', 'forkserver'):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
with multiprocessing.Manager() as manager:
    assert manager.list([1])[0] == 1
"""


def test_a_runs_own_sockets_work_and_leave_no_event(any_shop):
    acts = {
        "socketpair": "a, b = socketpair(); a.sendall(b'x'); assert b.recv(1) == b'x'",
        "descriptors": "r, w = os.pipe(); send_fds(a, [b'x'], [w]); "
        "os.write(recv_fds(b, 1, 1)[1][0], b'y'); assert os.read(r, 1) == b'y'",
        "datagram pair": "a, b = socketpair(AF_UNIX, SOCK_DGRAM); a.sendmsg([b'x']); b.recv(1)",
        "named": "s = listening(AF_UNIX, 'src/web/a.sock'); reach('src/web/a.sock', AF_UNIX)",
        "abstract": "s = listening(AF_UNIX, ''); reach(s.getsockname(), AF_UNIX)",
        "interfaces": "assert if_nameindex()",
        "asyncio": ASYNCIO,
        "multiprocessing": MULTIPROCESSING,
    }
    assert_allowed(any_shop, "frontend", acts)
    assert [event for event in any_shop.events() if event["reason"] != "harmless"] == []
