import os
import socket

from tests.support import need
from tests.trace.support import traced


def test_ports_sockets_and_signals_come_from_their_tracepoints(make_tracer, base, monkeypatch):
    tracer = make_tracer()
    need(tracer.exact, "Landlock's tracepoints")
    assert tracer.sees == {"file", "network", "socket", "signal"}
    name = f"seisin-test-{os.getpid()}"
    monkeypatch.chdir(base)
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(f"\0{name}", family=socket.AF_UNIX),
        socket.create_server("foreign/daemon", family=socket.AF_UNIX),
    ):
        port = server.getsockname()[1]
        source = f"""
denied(socket.socket().connect, ('127.0.0.1', {port}))
denied(socket.socket(socket.AF_INET6).bind, ('::1', {port}))
denied(socket.socket(socket.AF_UNIX).connect, '\\0{name}')
denied(socket.socket(socket.AF_UNIX).connect, 'foreign/daemon')
denied(os.kill, os.getppid(), 0)  # it only asks whether the process is there, so it makes no event
denied(os.kill, os.getppid(), 18)
os.kill(os.getpid(), 0)
"""
        denials = traced(tracer, base, source)
    assert [(d.kind, d.action, d.syscall, d.errno, d.path) for d in denials] == [
        ("network", "connect", "connect", "EACCES", f"127.0.0.1:{port}"),
        ("network", "bind", "bind", "EACCES", f"[::1]:{port}"),
        ("socket", "connect", "connect", "EPERM", f"@{name}"),
        ("socket", "connect", "connect", "EACCES", f"{base}/foreign/daemon"),
        ("signal", "signal", "kill", "EPERM", str(os.getpid())),
    ]


def test_sys_exit_says_that_it_sees_only_files(make_tracer):
    tracer = make_tracer("sys_exit")
    assert (tracer.name, tracer.exact, tracer.sees) == ("ebpf", False, {"file"})
