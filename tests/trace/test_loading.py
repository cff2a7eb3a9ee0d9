import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.base.errors import Refusal
from seisin_linux.trace import cache, layout, libbpf
from seisin_linux.trace.decode import Decoder
from seisin_linux.trace.settings import read_settings
from tests.support import need
from tests.trace.support import tally, traced

ACT = "denied(os.mkdir, 'foreign/new')"


@pytest.mark.parametrize(
    ("name", "value"),
    [("ATTACH", "kprobe"), ("RING", "4M"), ("RING", "0"), ("RING", "-1"), ("RING", "9" * 5000)],
    ids=lambda text: text[:8],
)
def test_a_bad_setting_is_refused_by_name(monkeypatch, name, value):
    monkeypatch.setenv(f"SEISIN_BPF_{name}", value)
    with pytest.raises(Refusal, match=f"SEISIN_BPF_{name}"):
        read_settings()


def test_the_rings_size_is_rounded_up_to_what_the_kernel_takes(monkeypatch):
    monkeypatch.setenv("SEISIN_BPF_RING", " 100000 ")
    assert read_settings().ring_bytes == 131072


def test_a_closed_tracer_holds_no_descriptor(make_tracer, attach):
    before = os.listdir("/proc/self/fd")
    make_tracer(attach).close()
    assert os.listdir("/proc/self/fd") == before


def test_fitted_programs_are_kept_and_trace_alike(make_tracer, attach, base, monkeypatch):
    monkeypatch.setenv("SEISIN_BPF_CACHE", str(base / "cache"))
    fresh = make_tracer(attach)
    (file,) = (base / "cache").iterdir()
    inode = file.stat().st_ino
    kept = make_tracer(attach)
    assert file.stat().st_ino == inode and kept.sees == fresh.sees
    for tracer in (fresh, kept):
        assert tally(traced(tracer, base, ACT), base) == {"foreign/new": 1}


@pytest.mark.parametrize("harm", ["truncate -s 999", "chmod o+w", "chown 1"])
def test_a_damaged_or_foreign_cache_is_not_used(make_tracer, base, monkeypatch, harm):
    monkeypatch.setenv("SEISIN_BPF_CACHE", str(base / "cache"))
    make_tracer()
    subprocess.run([*harm.split(), base / "cache/ebpf"], check=True)
    assert cache.load("ebpf", [libbpf.OBJECT], 4096) is None
    assert tally(traced(make_tracer(), base, ACT), base) == {"foreign/new": 1}


@pytest.mark.parametrize(
    ("ours", "other", "exact"),
    [
        ("struct path *, char *);", "struct path *);", False),
        ("u64, struct task_struct *, int);", "struct task_struct *, u64, int);", True),
    ],
)
def test_a_tracepoint_with_other_arguments_is_passed_over(
    make_tracer, base, monkeypatch, ours, other, exact
):
    need(make_tracer().exact, "Landlock's tracepoints")
    checkout = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    subprocess.run(["cp", "-r", "bpf", "native", "hatch_build.py", base], cwd=checkout, check=True)
    (base / "seisin_linux/sandbox/broker").mkdir(parents=True)
    (base / "seisin_linux/trace").mkdir(parents=True)
    (base / "bpf/core.h").write_text((base / "bpf/core.h").read_text().replace(ours, other))
    subprocess.run([sys.executable, base / "hatch_build.py"], check=True)
    monkeypatch.setattr(libbpf, "OBJECT", str(base / "seisin_linux/trace/trace.bpf.o"))
    monkeypatch.setenv("SEISIN_BPF_CACHE", "off")
    tracer = make_tracer()
    assert (tracer.exact, tracer.sees) == (exact, {"file"})
    assert tally(traced(tracer, base, ACT), base) == {"foreign/new": 1}


@st.composite
def records(draw):
    numbers = draw(st.tuples(*[st.integers(0, 2**17)] * 4, st.integers(0, 500)))
    small = draw(st.tuples(st.integers(0, 7), st.sampled_from([0, 13, 18]), st.integers(0, 1)))
    identity = layout.IDENTITY.pack(*numbers, *small, draw(st.binary(max_size=16)))
    text = b"".join(draw(st.lists(st.sampled_from([b"\0", b"/", b"..", b"\xff", b"\n\0", b"x"]))))
    length = layout.ENTRY.size - layout.RING_HEADER + len(text)
    head = (length, 0, draw(st.integers(0, 9)), draw(st.integers(0, 300)), identity)
    return layout.ENTRY.pack(*head) + text + bytes(-length % 8)


@given(st.lists(records() | st.binary(max_size=90), max_size=4))
def test_any_bytes_give_denials_or_one_kind_of_error(parts):
    try:
        denials = Decoder().decode(b"".join(parts), (5,) * layout.NO_SLOT)
    except ValueError:
        return
    assert all(denial.count > 0 and denial.path for denial in denials)


def test_libbpf_says_why_it_failed_only_when_asked(base):
    need(os.geteuid() == 0, "root")
    (base / "broken.o").write_text("no ELF")
    source = f"""
from seisin_linux.trace import choice, libbpf
libbpf.OBJECT = "{base}/broken.o"
choice.open_tracer("ebpf")"""

    def errors(**more):
        env = {"SEISIN_BPF_CACHE": "off", "SEISIN_SERVICE": f"{base}/none"} | more
        return subprocess.run([sys.executable, "-c", source], env=env, capture_output=True).stderr

    assert b"libbpf: " in errors(SEISIN_BPF_LOG="1") and b"libbpf: " not in errors()
