"""Python's idea of the shared memory and of the call numbers, held to what a compiler says."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from seisin_linux.trace import layout
from seisin_linux.trace.calls import CALLS, MACHINE, call_names
from tests.support import need

HEADER = Path(__file__).parents[2] / "bpf/event.h"
TYPES = """
#include <stddef.h>
#include <stdint.h>
typedef uint8_t u8; typedef uint32_t u32; typedef uint64_t u64;
"""


@pytest.fixture
def run_c(tmp_path):
    need(shutil.which("cc"), "a C compiler")

    def run(head, body):
        source = f"#include <stdio.h>\n{head}\nint main(void) {{ {body} }}"
        subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "a"], input=source.encode(), check=True)
        return subprocess.run([tmp_path / "a"], capture_output=True, check=True).stdout

    return run


def values(run_c, head, expressions):
    body = "".join(f'printf("%ld ", (long)({text}));' for text in expressions.values())
    return dict(zip(expressions, map(int, run_c(head, body).split()), strict=True))


def test_every_constant_offset_and_size_is_the_headers(run_c):
    ours = {name: value for name, value in vars(layout).items() if isinstance(value, int)}
    del ours["RING_HEADER"]  # the kernel's own

    def in_c(name):
        if size := re.fullmatch(r"(\w+)_BYTES", name):
            return f"sizeof(struct {size[1].lower()})"
        return f"offsetof(struct shared, {name[7:].lower()})" if "SHARED_" in name else name

    assert values(run_c, f'{TYPES}#include "{HEADER}"', {n: in_c(n) for n in ours}) == ours


def test_a_record_and_a_call_read_back_as_c_wrote_them(run_c):
    body = """
    struct record r = {.time = 1, .folded = 2, .slot = 3, .pid = 4, .tid = 5, .access = 6,
        .flags = 7, .syscall = 8, .type = 9, .error = 10, .nested = 11, .comm = "sixteen  letters"};
    struct call c = {.style = 1, .flags = 2, .dirfd = 3, .path = 4, .dirfd2 = 5, .path2 = 6};
    fwrite(&r, sizeof r, 1, stdout); fwrite(&c, sizeof c, 1, stdout);
    """
    written = run_c(f'{TYPES}#include "{HEADER}"', body)
    record, call = written[: -layout.CALL.size], written[-layout.CALL.size :]
    _, *head, identity = layout.ENTRY.unpack(bytes(layout.RING_HEADER) + record)
    assert [*head, *layout.IDENTITY.unpack(identity)] == [*range(1, 12), b"sixteen  letters"]
    assert layout.CALL.unpack(call) == (1, 2, 3, 4, 5, 6)


@pytest.mark.parametrize(
    ("machine", "head"),
    [
        (MACHINE, "#include <asm/unistd.h>"),
        ("aarch64", "#define __ARCH_WANT_RENAMEAT\n#include <asm-generic/unistd.h>"),
    ],
)
def test_call_numbers_are_the_kernels(run_c, machine, head):
    absent = "".join(f"\n#ifndef __NR_{n}\n#define __NR_{n} -1\n#endif" for n in CALLS)
    theirs = values(run_c, head + absent, {name: f"__NR_{name}" for name in CALLS})
    assert call_names(machine) == {number: name for name, number in theirs.items() if number >= 0}
