"""The repositories that are measured, and the ways to run a command in them."""

import compileall
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support import NOBODY, SHOP, Repo

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = CHECKOUT / ".cache/bench"
NPM_PEERS = ["@anthropic-ai/sandbox-runtime@0.0.78", "@landstrip/landstrip-linux-x64@0.19.2"]
PNPM = "pnpm@10.34.10"
PYPI_PEERS = ["sandlock==0.9.0", "nono-py==0.16.0"]
PEERS = ["bubblewrap", "srt", "landstrip", "sandlock", "nono"]
LANDSTRIP = CACHE / "node_modules/@landstrip/landstrip-linux-x64/bin/landstrip"

SANDLOCK = """
import os, sys
from sandlock import Sandbox
writable, denied, *argv = sys.argv[1:]
box = Sandbox(fs_readable=["/"], fs_writable=writable.split(":"), fs_denied=[denied] if denied else [], cwd=os.getcwd())
done = box.run(argv)
sys.stdout.buffer.write(done.stdout); sys.stderr.buffer.write(done.stderr); sys.exit(done.exit_code)
"""  # noqa: E501
NONO = """
import os, sys
from nono_py import AccessMode, CapabilitySet, sandboxed_exec
writable, _, *argv = sys.argv[1:]
caps = CapabilitySet()
caps.allow_path("/", AccessMode.READ)
for path in writable.split(":"):
    (caps.allow_path if os.path.isdir(path) else caps.allow_file)(path, AccessMode.READ_WRITE)
caps.block_network()
done = sandboxed_exec(caps, argv, cwd=os.getcwd(), env=list(os.environ.items()))
sys.stdout.buffer.write(done.stdout); sys.stderr.buffer.write(done.stderr); sys.exit(done.exit_code)
"""


def install_peers():
    """A peer that does not install shows as missing."""
    CACHE.mkdir(parents=True, exist_ok=True)
    uv = Path(sys.executable).with_name("uv")
    steps = {
        CACHE / "node_modules/pnpm": [
            "npm",
            "install",
            "--silent",
            "--no-package-lock",
            "--prefix",
            CACHE,
            *NPM_PEERS,
            PNPM,
        ],
        CACHE / "py/sandlock": [
            uv,
            "pip",
            "install",
            "-q",
            "-p",
            sys.executable,
            "--target",
            CACHE / "py",
            *PYPI_PEERS,
        ],
        Path("/usr/bin/bwrap"): ["apt-get", "install", "-y", "-qq", "bubblewrap"],
        Path("/usr/bin/socat"): ["apt-get", "install", "-y", "-qq", "socat"],
    }
    for made, command in steps.items():
        if not made.exists() and shutil.which(command[0]):
            subprocess.run(command, stdout=subprocess.DEVNULL)
    compileall.compile_dir(CACHE / "py", quiet=2)


def source_of(package, version, inner=""):
    """The files of a source package, or of one folder in it."""
    archive = CACHE / f"{package}-{version}.tar.gz"
    if not archive.exists():
        fetch = ["download", "-q", "--no-deps", "--no-binary", package, "--dest", CACHE]
        subprocess.run([sys.executable, "-m", "pip", *fetch, f"{package}=={version}"], check=True)
    prefix = f"{package}-{version}/{inner}"
    with tarfile.open(archive) as source:
        wanted = (m for m in source if m.isfile() and m.name.startswith(prefix))
        return {m.name.removeprefix(prefix): source.extractfile(m).read() for m in wanted}


def many_files(count, under="src/web/many"):
    return {f"{under}/d{n // 100}/f{n}.js": f"export const n = {n};\n" * 20 for n in range(count)}


def write_archive(repo, count=20_000):
    with tarfile.open(repo.root / "files.tar", "w") as archive:
        for name, text in many_files(count, "package").items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


class Arena:
    def __init__(self, folder):
        self.folder = Path(folder)
        self._made = 0

    def repo(self, policy=SHOP, files=None, user=False):
        self._made += 1
        repo = Repo(self.folder / str(self._made), NOBODY if user else None)
        repo.write(
            {"seisin.toml": policy, "src/web/": "", "src/api/": "", "../tmp/": ""} | (files or {})
        )
        repo.env |= {"TMPDIR": str(repo.base / "tmp"), "PYTHONPATH": str(CACHE / "py")}
        return repo

    def compile(self, name):
        target = self.folder / name
        source = Path(__file__).with_name(f"{name}.c")
        subprocess.run(["cc", "-O2", "-o", target, source], check=True)
        return str(target)


def wrapped(repo, contender, argv, denied=""):
    """`argv` under one contender: all readable, src/web writable but for `denied`, no network."""
    writable = [str(repo.root / "src/web"), repo.env["TMPDIR"]]
    denied = denied and str(repo.root / denied)
    if contender == "unconfined":
        return argv
    if contender.startswith("seisin-linux"):
        return [repo.command, "run", "frontend", "--quiet", *contender.split()[1:], "--", *argv]
    if contender == "bubblewrap":
        binds = [word for path in writable for word in ("--bind", path, path)]
        binds += ["--ro-bind", denied, denied] if denied else []
        return ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", *binds, "--unshare-net", *argv]
    if contender in ("sandlock", "nono"):
        source = SANDLOCK if contender == "sandlock" else NONO
        return [repo.python, "-c", source, ":".join([*writable, "/dev/null"]), denied, *argv]
    files = {
        "denyRead": [],
        "allowWrite": [*writable, "/dev/null"],
        "denyWrite": [denied] if denied else [],
    }
    settings = repo.base / "settings.json"
    network = {"allowedDomains": [], "deniedDomains": []} if contender == "srt" else {}
    settings.write_text(json.dumps({"network": network, "filesystem": files}))
    if contender == "srt":
        return [CACHE / "node_modules/.bin/srt", "--settings", settings, "--", *argv]
    return [LANDSTRIP, "run", "--policy", settings, "--", *argv]


def machine():
    with open("/proc/cpuinfo") as info:
        model = next((line.partition(": ")[2].strip() for line in info if "model name" in line), "")
    kernel = os.uname().release.partition("-")[0]
    return f"{os.cpu_count()} cores of {model}, Linux {kernel}, Python {sys.version.split()[0]}"
