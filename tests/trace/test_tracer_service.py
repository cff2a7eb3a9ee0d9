import subprocess

import pytest

from tests.support import wait_for
from tests.trace.support import serving


@pytest.fixture
def service(workspace):
    with serving(workspace) as running:
        yield running


@pytest.fixture
def repo(make_repo, service):
    made = make_repo(user="user")
    made.env["SEISIN_SERVICE"] = service.path
    return made


@pytest.mark.parametrize("flags", [(), ("--no-broker",)], ids=["broker", "no-broker"])
def test_a_user_without_root_gets_events_from_the_kernel(repo, flags):
    done = repo.sh("frontend", "mkdir src/web/mine; mkdir src/api/theirs", *flags)
    assert "tracer ebpf" in done.stderr and (repo.root / "src/web/mine").is_dir()
    found = [(e["source"], e["target"], e["owners"], e["comm"]) for e in repo.events()]
    assert found == [("kernel", "src/api/theirs", ["backend"], "mkdir")]


def test_without_the_service_a_named_ebpf_tracer_stops_the_launch(repo, service):
    service.process.terminate()
    service.process.wait()
    done = repo.sh("frontend", "mkdir src/web/started", "--tracer", "ebpf")
    assert done.returncode == 2 and "service install" in done.stderr
    assert not (repo.root / "src/web/started").exists()


@pytest.mark.parametrize("flags", [(), ("--no-broker",)], ids=["broker", "no-broker"])
def test_the_services_death_is_a_gap_and_loosens_nothing(repo, service, flags):
    script = "mkdir src/api/before; echo; read line; mkdir src/api/after"
    run = repo.start("run", "frontend", *flags, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    run.stdout.readline()
    wait_for(repo.events)
    service.process.kill()
    service.process.wait()
    run.communicate("go\n")
    assert run.returncode == 1 and not (repo.root / "src/api/after").exists()
    first, gap, *_ = repo.events()
    assert (first["source"], first["target"]) == ("kernel", "src/api/before")
    assert (gap["kind"], gap["reason"]) == ("lost", "unwatched")
