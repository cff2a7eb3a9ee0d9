"""What real installs cost, offline, from caches that were filled outside any run."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

from tools.bench.arena import CACHE
from tools.bench.sampling import Comparison, timed_inside
from tools.bench.writing import both_rows, in_both, territories

PNPM = CACHE / "node_modules/.bin/pnpm"
UV = Path(sys.executable).with_name("uv")
NODE_PACKAGES = {"express": "4.21.2", "lodash": "4.17.21", "rxjs": "7.8.1"}
MANIFESTS = {
    "package.json": json.dumps({"name": "site", "private": True, "dependencies": NODE_PACKAGES}),
    "pyproject.toml": '[project]\nname = "site"\nversion = "1"\nrequires-python = ">=3.11"\n'
    'dependencies = ["requests==2.32.3", "rich==13.9.4", "sympy==1.13.3"]\n',
}
QUIET_NPM = "--cache $CACHES/npm --no-audit --no-fund --no-update-notifier"
QUIET_PNPM = "--store-dir $CACHES/pnpm --cache-dir $CACHES/pnpm-cache --config.update-notifier=0"
UV_SYNC = f"{UV} sync -p {sys.executable} --cache-dir $CACHES/uv"
# Each: what fills the cache and writes the lock file, and what is measured.
INSTALLS = {
    "python -m venv": ("true", "python -m venv venv"),
    "npm ci": (
        f"npm install --no-omit-lockfile-registry-resolved {QUIET_NPM}",
        f"npm ci --offline {QUIET_NPM}",
    ),
    "pnpm install": (
        f"{PNPM} install {QUIET_PNPM}",
        f"{PNPM} install --offline --frozen-lockfile {QUIET_PNPM}",
    ),
    "uv sync": (UV_SYNC, f"{UV_SYNC} --offline --frozen"),
}


def installing(arena, rounds):
    repos, numbers = territories(arena), itertools.count()
    for repo in repos:
        repo.write({f"../project/{name}": text for name, text in MANIFESTS.items()})
        repo.env["PATH"] += f":{os.environ['PATH']}"  # Node may lie anywhere
    for name, (fill, install) in INSTALLS.items():
        for repo in repos:
            script = f"{fill}; rm -rf node_modules .venv"
            env = os.environ | {"CACHES": str(repo.root / "src/web/caches")}
            options = {"cwd": repo.base / "project", "env": env, "capture_output": True}
            subprocess.run(["sh", "-ec", script], check=True, **options)

        def command(install=install):
            folder = f"src/web/site{next(numbers)}"
            prepare = f"CACHES=$PWD/src/web/caches; cp -r ../project {folder}; cd {folder}"
            return ["sh", "-ec", f'export {prepare}; exec "$@"', "sh", *timed_inside(install)]

        samples = in_both(repos, command, max(3, rounds // 2), ("sandlock",))
        yield Comparison(f"`{name}`", "ms", samples, plotted=False)
        yield from both_rows(f"`{name}`", samples, (1.1, 1.2))
