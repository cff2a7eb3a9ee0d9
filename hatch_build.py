"""Compiles the C parts: as the wheel's build hook, or in place with `python hatch_build.py`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
OBJECT = "seisin_linux/trace/trace.bpf.o"
SHORTCUT = f"seisin_linux/sandbox/broker/shortcut.{os.uname().machine}.so"
RING = f"seisin_linux/trace/ring.{os.uname().machine}.so"
KEEP = f"seisin_linux/changes/keep.{os.uname().machine}.so"
WRAPPER = f"seisin_linux/git/wrapper.{os.uname().machine}.bin"
ZIG = "ziglang>=0.13,<0.16"
BPF_FLAGS = [
    "-target",
    "bpfel",
    "-mcpu=v2",
    "-O2",
    "-g",
    "-Wall",
    "-nostdinc",
    "-fno-stack-protector",
]
BPF_FLAGS += ["-fdebug-compilation-dir=.", "-c"]
PROGRAM_FLAGS = ["-O2", "-Wall", "-Wextra", "-s"]
NATIVE_FLAGS = [*PROGRAM_FLAGS, "-shared", "-fPIC"]


def find_clang() -> str | None:
    """A clang with the BPF back end, which some builds leave out."""
    clang = shutil.which("clang")
    if clang is None:
        return None
    targets = subprocess.run([clang, "-print-targets"], capture_output=True, text=True)
    return clang if "bpfel" in targets.stdout else None


def find_cc() -> str | None:
    """A C compiler that has the headers of libc and of a recent kernel."""
    for name in filter(None, map(shutil.which, ("cc", "clang"))):
        probe = [name, "-fsyntax-only", "native/shortcut.c"]
        if subprocess.run(probe, cwd=ROOT, capture_output=True).returncode == 0:
            return name
    return None


def compile_one(compiler: list[str], source: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    fresh = Path(f"{target}.{os.getpid()}{target.suffix}")  # a run may be loading the old
    if subprocess.run([*compiler, source, "-o", fresh], cwd=ROOT).returncode != 0:
        raise SystemExit(
            f"cannot compile {source}\n  fix: install clang 12 or later and libc's headers "
            f"(apt install clang libc6-dev), or: pip install '{ZIG}'"
        )
    fresh.replace(target)


def compile_all(folder: Path) -> None:
    zig = [sys.executable, "-m", "ziglang"]
    clang, cc = find_clang(), find_cc()
    bpf = [clang] if clang else [*zig, "clang"]
    compile_one([*bpf, *BPF_FLAGS], "bpf/trace.bpf.c", folder / OBJECT)
    native = [cc] if cc else [*zig, "cc", "-target", f"{os.uname().machine}-linux-gnu"]
    compile_one([*native, *NATIVE_FLAGS], "native/shortcut.c", folder / SHORTCUT)
    compile_one([*native, *NATIVE_FLAGS], "native/ring.c", folder / RING)
    compile_one([*native, *NATIVE_FLAGS], "native/keep.c", folder / KEEP)
    compile_one([*native, *PROGRAM_FLAGS], "native/git.c", folder / WRAPPER)


if __name__ == "__main__":
    compile_all(ROOT)
else:
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class CompileObject(BuildHookInterface):
        def dependencies(self) -> list[str]:
            return [] if find_clang() and find_cc() else [ZIG]

        def initialize(self, version: str, build_data: dict[str, Any]) -> None:
            if version == "editable":
                compile_all(ROOT)
            else:  # the checkout may be another user's
                self._built = tempfile.TemporaryDirectory()
                compile_all(Path(self._built.name))
                for name in (OBJECT, SHORTCUT, RING, KEEP, WRAPPER):
                    build_data["force_include"][f"{self._built.name}/{name}"] = name
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{platform}"

        def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
            if version != "editable":
                self._built.cleanup()
