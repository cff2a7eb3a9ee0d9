"""Compiles the eBPF object: as the wheel's build hook, or in place with `python hatch_build.py`."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
OBJECT = "seisin_linux/trace/trace.bpf.o"
ZIG = "ziglang>=0.13,<0.16"
FLAGS = ["-target", "bpfel", "-mcpu=v2", "-O2", "-g", "-Wall", "-nostdinc", "-fno-stack-protector"]


def find_clang() -> str | None:
    """A clang with the BPF back end, which some builds leave out."""
    clang = shutil.which("clang")
    if clang is None:
        return None
    targets = subprocess.run([clang, "-print-targets"], capture_output=True, text=True)
    return clang if "bpfel" in targets.stdout else None


def compile_object(target: Path) -> None:
    clang = find_clang()
    compiler = [clang] if clang else [sys.executable, "-m", "ziglang", "clang"]
    fresh = target.with_name(f"{os.getpid()}.{target.name}")  # a run may be loading the old one
    source = ["-fdebug-compilation-dir=.", "-c", "bpf/trace.bpf.c", "-o", str(fresh)]
    if subprocess.run([*compiler, *FLAGS, *source], cwd=ROOT).returncode != 0:
        raise SystemExit(
            "cannot compile bpf/trace.bpf.c\n"
            f"  fix: install clang 12 or later (apt install clang), or: pip install '{ZIG}'"
        )
    fresh.replace(target)


if __name__ == "__main__":
    compile_object(ROOT / OBJECT)
else:
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class CompileObject(BuildHookInterface):
        def dependencies(self) -> list[str]:
            return [] if find_clang() else [ZIG]

        def initialize(self, version: str, build_data: dict[str, Any]) -> None:
            compile_object(ROOT / OBJECT)
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["artifacts"].append(f"/{OBJECT}")
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{platform}"
