"""The plan and the filter are values, so they are tested for every ABI on any machine."""

import re
import struct
from pathlib import Path

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.linux.features import Features
from seisin_linux.linux.syscalls import AUDIT_ARCH, numbers
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.sandbox import seccomp
from seisin_linux.sandbox.plan import Mode, make_plan
from tests.support import SHOP, need

ALONE = Mode(broker=False)


@pytest.fixture
def plan_of(make_repo, monkeypatch):
    def make(policy=SHOP, features=Features(11), mode=Mode(), **more):  # noqa: B008
        repo = make_repo(policy)
        monkeypatch.setenv("HOME", str(repo.home))
        rules = rules_for(load_policy(str(repo.root / "seisin.toml")), "frontend", **more)
        plan = make_plan(rules, features, mode)
        inside = [rules.display(p) for p in plan.writable if p.startswith(str(repo.root))]
        return plan, inside

    return make


@pytest.mark.parametrize(
    ("rules", "floor", "by"),
    [
        ('writes = ["src/web/**"]', ["src/web"], ["Landlock"]),
        ('writes = ["src", "src/web"]', ["src"], ["Landlock", "Landlock"]),
        ('writes = ["src/web/", "*.md"]', ["src/web"], ["Landlock", "broker"]),
        ('writes = ["missing/**", "absent"]', ["missing"], ["Landlock", "broker"]),
        ('writes = ["src/**"]\nnever_writes = ["**/*.lock"]', [], ["broker", "broker"]),
        ('writes = ["src/**"]\nnever_writes = ["docs"]', ["src"], ["Landlock", "Landlock"]),
        ('writes = ["**"]', [], ["broker"]),
    ],
)
def test_the_floor_holds_only_folders_without_exceptions(plan_of, rules, floor, by):
    plan, inside = plan_of(f"[roles.frontend]\n{rules}\n")
    assert (inside, [ruling.by for ruling in plan.rulings]) == (floor, by)


def test_a_live_run_leaves_its_territory_to_the_broker(plan_of):
    assert plan_of(mode=Mode(live=True))[1] == []


def test_only_moves_the_floor_down(plan_of):
    assert plan_of(only=["src/web/part/**"])[1] == ["src/web/part"]


@pytest.mark.parametrize(
    ("abi", "handled"),
    [(1, (0x1FFF, 0, 0)), (2, (0x3FFF, 0, 0)), (6, (0xFFFF, 3, 3)), (11, (0x1FFFF, 15, 3))],
)
def test_every_right_of_an_abi_is_handled(abi, handled):
    assert Features(abi).handled == handled


def test_what_an_old_abi_lacks_is_stated(plan_of):
    old, new = (" ".join(plan_of(features=Features(abi), mode=ALONE)[0].limits) for abi in (2, 11))
    assert all(word in old and word not in new for word in ("truncate", "signals", "Unix sockets"))


def test_hosts_are_refused_where_the_broker_cannot_reach_a_socket(plan_of):
    blocked = Features(6, getfd=False)
    assert not plan_of(features=blocked)[0].network
    with pytest.raises(Refusal, match="pidfd_getfd"):
        plan_of('[network]\nallow = ["example.com"]\n' + SHOP, blocked)


@pytest.mark.parametrize(
    ("machine", "header"),
    [("x86_64", "x86_64-linux-gnu/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")],
)
def test_call_numbers_are_those_of_the_kernels_headers(machine, header):
    path = Path("/usr/include", header)
    need(path.exists(), "the kernel's headers")
    theirs = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", path.read_text()))
    ours = {name: str(n) for name, n in numbers(machine).items() if n <= 450}
    assert ours == {name: theirs.get(name) for name in ours}


@pytest.mark.parametrize("machine", AUDIT_ARCH)
@pytest.mark.parametrize("abi", [1, 2, 6, 11])
@pytest.mark.parametrize("mode", [Mode(), ALONE])
def test_no_jump_leaves_the_filter(plan_of, machine, abi, mode):
    plan, _ = plan_of(features=Features(abi, machine), mode=mode)
    program = list(struct.iter_unpack("HBBI", seccomp.assemble(seccomp.table_for(plan), machine)))
    assert all(
        at + max(true, false) < len(program) for at, (_, true, false, _) in enumerate(program)
    )
    assert any(value == seccomp.NOTIFY for *_, value in program) == mode.broker
