import pytest

from seisin_linux.trace.tracer import may_load_programs, open_tracer
from tests.support import need
from tests.trace.support import furnish


@pytest.fixture
def base(tmp_path):
    return furnish(tmp_path.resolve())


@pytest.fixture
def make_tracer(monkeypatch):
    need(may_load_programs(), "root")
    opened = []

    def make(attach="auto", ring="", choice="ebpf"):
        monkeypatch.setenv("SEISIN_BPF_ATTACH", attach)
        monkeypatch.setenv("SEISIN_BPF_RING", str(ring))
        opened.append(open_tracer(choice))
        return opened[-1]

    yield make
    for tracer in opened:
        tracer.close()


@pytest.fixture(params=["auto", "sys_exit"])
def attach(request):
    return request.param


@pytest.fixture
def tracer(make_tracer, attach):
    return make_tracer(attach)
