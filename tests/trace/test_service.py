"""The service, and a client of it that runs as an ordinary user."""

import json
import os
import random
import select
import socket
import subprocess
import sys

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.trace.reader import Reader
from seisin_linux.trace.service import protocol
from seisin_linux.trace.service.client import RemoteProbe
from seisin_linux.trace.settings import Settings
from seisin_linux.trace.tracer import TracerGone
from tests.support import NOBODY, wait_for
from tests.trace.support import PRELUDE, drain_all, furnish, serving, tally, traced, waiting_child

CLIENT = """
import json, subprocess, sys
from seisin_linux.base.errors import Refusal
from seisin_linux.trace.choice import open_tracer
child = subprocess.Popen([sys.executable, '-BIc', sys.argv[1]], stdin=subprocess.PIPE)
try:
    tracer = open_tracer('auto')
    tracer.watch(int(sys.argv[2]) or child.pid)
except Refusal as refusal:
    child.kill()
    sys.exit(str(refusal))
child.communicate(b'g')
print(json.dumps([denial.path for denial in tracer.drain()]))
"""


@pytest.fixture
def service(workspace):
    with serving(workspace, "--runs-per-user", "2") as running:
        yield running


def connect(service, **settings):
    return Reader("ebpf", RemoteProbe(service.path, Settings(**settings)))


def as_user(make_repo, service, pid=0):
    repo = make_repo(user="user")
    furnish(repo.root)
    repo.hand_over()
    source = PRELUDE + "denied(os.mkdir, 'foreign/new')"
    return repo, repo.call(repo.python, "-c", CLIENT, source, pid, env={"SEISIN_SERVICE": service})


def test_a_user_without_root_gets_the_denials_of_their_child(make_repo, service):
    repo, done = as_user(make_repo, service.path)
    assert json.loads(done.stdout) == [f"{repo.root}/foreign/new"], done.stderr


def test_without_the_service_that_user_is_told_how_to_get_it(make_repo, workspace):
    _, done = as_user(make_repo, str(workspace / "absent"))
    assert "sudo seisin-linux service install" in done.stderr


@pytest.mark.parametrize("uid", [0, NOBODY.pw_uid], ids=["another user's", "their own"])
def test_a_process_that_the_caller_did_not_start_is_refused(make_repo, service, uid):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=uid, cwd="/") as stranger:
        _, done = as_user(make_repo, service.path, stranger.pid)
    assert "only the caller's own descendants" in done.stderr


def test_a_descendant_of_another_user_is_refused(service):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=NOBODY.pw_uid, cwd="/") as child:
        tracer = connect(service)
        with pytest.raises(Refusal, match="of the same user"):
            tracer.watch(child.pid)
    tracer.close()


def test_a_traced_process_that_becomes_another_user_is_no_longer_shown(service, base):
    (base / "foreign").chmod(0o777)
    source = "os.chdir('foreign'); denied(os.mkdir, 'before'); os.setuid(1); denied(os.mkdir, 'x')"
    tracer = connect(service)
    assert tally(traced(tracer, base, source), base) == {"foreign/before": 1}
    tracer.close()


def test_counts_and_lost_add_up_through_the_service(service, base, attach):
    tracer = connect(service, ring_bytes=4096, force_sys_exit=attach == "sys_exit")
    source = "for turn in range(3000): denied(os.mkdir, f'foreign/{turn // 3}')"
    counted, lost = tally(traced(tracer, base, source), base).total(), tracer.lost()
    assert counted > 0 and lost > 0 and counted + lost == 3000
    tracer.close()


def test_the_client_is_readable_while_records_wait_and_when_the_service_dies(service, base):
    tracer = connect(service)
    child = waiting_child(base, "denied(os.mkdir, 'foreign/new')")
    tracer.watch(child.pid)
    assert not select.select([tracer], [], [], 0)[0]
    child.communicate(b"g")
    assert select.select([tracer], [], [], 60)[0] and len(drain_all(tracer)) == 1
    assert not select.select([tracer], [], [], 0)[0]
    service.process.kill()
    assert select.select([tracer], [], [], 60)[0]
    with pytest.raises(TracerGone):
        tracer.drain()
    tracer.close()


def opens(service):
    try:
        connect(service).close()
    except Refusal:
        return False
    return True


def test_one_user_holds_only_so_many_runs(make_repo, service):
    first, second = connect(service), connect(service)
    with pytest.raises(Refusal, match="2 for one user"):
        connect(service)
    assert as_user(make_repo, service.path)[1].returncode == 0
    first.close()
    wait_for(lambda: opens(service))
    second.close()


def test_bad_requests_are_refused_and_leave_nothing_held(service):
    def descriptors():
        return len(os.listdir(f"/proc/{service.process.pid}/fd"))

    idle, chance = descriptors(), random.Random(1)
    opening = protocol.REQUEST.pack(protocol.VERSION, protocol.OPEN, 0, 4096)
    messages = [chance.randbytes(chance.choice([1, 8, 9, 60_000])) for _ in range(30)]
    messages += [
        opening + protocol.REQUEST.pack(protocol.VERSION, verb, 0, 0) for verb in (0, 1, 2, 9)
    ]
    for message in messages:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(service.path)
            socket.send_fds(client, [message], [0, 1, 2])
            replies, kind = client.makefile("rb"), protocol.DONE
            while kind == protocol.DONE:
                kind, length = protocol.REPLY.unpack(replies.read(protocol.REPLY.size))
                replies.read(length)
            assert kind == protocol.REFUSED
            replies.close()
        wait_for(lambda: descriptors() == idle)
    assert opens(service)


def test_a_second_service_is_refused_and_a_dead_ones_socket_is_taken_over(service, workspace):
    command = [sys.executable, "-m", "seisin_linux", "service", "serve", "--socket", service.path]
    second = subprocess.run(command, capture_output=True, text=True)
    assert second.returncode == 2 and "already listens" in second.stderr
    service.process.kill()
    service.process.wait()
    with pytest.raises(Refusal, match="does not answer"):
        connect(service)
    with serving(workspace, path=service.path) as successor:
        assert opens(successor)
    assert not os.path.exists(service.path)
