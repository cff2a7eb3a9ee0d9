"""The real tools at pinned versions, installed once into the checkout's cache."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import need

NPM = (
    *("pnpm@12.30.1", "pnpm10@npm:pnpm@10.34.10", "bun@1.5.0", "turbo@2.11.14"),
    *("yarn@1.22.22", "yarn4@npm:@yarnpkg/cli-dist@4.19.0", "playwright-core@1.66.1"),
    "prettier@3.10.3",
)
PYPI = ("uv==0.13.15", "ruff==0.17.8", "poetry==2.5.3", "pre-commit==4.7.0", "prek==0.6.1")
CONDA = (
    *("rust=1.96.0", f"rust-std-{platform.machine()}-unknown-linux-gnu=1.96.0"),
    *("go=1.26.3", "gradle=9.3.1"),
)
# Several versions of one tool have the same name, so each of these is put on PATH by itself.
LINKS = {
    "pnpm10/pnpm": "node_modules/pnpm10/bin/pnpm.cjs",
    "yarn4/yarn": "node_modules/yarn4/bin/yarn.js",
    "bin/yarn": "node_modules/yarn/bin/yarn.js",
    "bin/pnpm": "node_modules/pnpm/pnpm",
    "bin/bun": "node_modules/bun/bin/bun.exe",
    **{f"bin/{name}": f"node_modules/.bin/{name}" for name in ("turbo", "prettier")},
    **{f"bin/{name}": f"python/bin/{name}" for name in ("uv", "ruff", "prek")},
}
MODULES = {"poetry": "poetry", "pre-commit": "pre_commit"}


def install(folder):
    wanted = " ".join((*NPM, *PYPI, *CONDA))
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "installed", "a+") as record:
        fcntl.flock(record, fcntl.LOCK_EX)  # against other workers
        record.seek(0)
        if record.read() != wanted:
            _download(folder)
            _link(folder)
            record.truncate(0)
            record.write(wanted)


def _download(folder):
    need(shutil.which("npm") and shutil.which("micromamba"), "npm and micromamba")
    uv, python = Path(sys.executable).with_name("uv"), folder / "python"
    conda = ["micromamba", "create", "-qy", "-c", "conda-forge", "--no-deps"]
    for command in (
        [
            "npm",
            "install",
            "--prefix",
            folder,
            "--no-audit",
            "--no-fund",
            "--no-package-lock",
            *NPM,
        ],
        [uv, "venv", "-q", "--clear", "--python", "/usr/bin/python3", python],
        [uv, "pip", "install", "-q", "--compile-bytecode", "--python", python, *PYPI],
        [*conda, "-p", folder / "conda", *CONDA],
    ):
        subprocess.run(command, check=True, umask=0o022)


def _link(folder):
    """Nothing here names the folder, so it can be copied to where every user can read it."""
    for name, target in LINKS.items():
        link = folder / name
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(f"../{target}")
        os.chmod(link, 0o755)
    for name, module in MODULES.items():
        script = folder / "bin" / name
        script.write_text(f'#!/bin/sh\nexec "${{0%/*}}/../python/bin/python" -m {module} "$@"\n')
        script.chmod(0o755)
