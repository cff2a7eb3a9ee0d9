import pytest

from seisin_linux.trace.choice import may_load_programs, open_tracer
from tests.support import need
from tests.trace.support import furnish
from tools.guests.kernels import current


@pytest.fixture
def base(tmp_path):
    return furnish(tmp_path.resolve())


@pytest.fixture
def make_tracer(monkeypatch):
    need(may_load_programs(), "root")
    opened = []

    def make(attach="auto", ring=""):
        choice, attach = ("bcc", "auto") if attach == "bcc" else ("ebpf", attach)
        monkeypatch.setenv("SEISIN_BPF_ATTACH", attach)
        monkeypatch.setenv("SEISIN_BPF_RING", str(ring))
        opened.append(open_tracer(choice))
        return opened[-1]

    yield make
    for tracer in opened:
        tracer.close()


# Guests have no Landlock tracepoints; some have the kernel headers that BCC needs.
WAYS = ["auto", "sys_exit"] if not current() else ["auto", "bcc"][: 1 + bool(current().headers)]


@pytest.fixture(params=WAYS)
def attach(request):
    return request.param


@pytest.fixture
def tracer(make_tracer, attach):
    return make_tracer(attach)
