"""Debian's packages, fetched from the host's mirror by a private apt, and only unpacked."""

import fcntl
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tools.guests.kernels import CACHE, Archive

SUITE = Archive().suite
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class SetupError(Exception):
    """The machine lacks something that the guests need."""


def output(*argv, **options):
    done = subprocess.run([str(a) for a in argv], capture_output=True, text=True, **options)
    if done.returncode:
        raise SetupError(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def cached(name, build):
    """The folder `name` in the cache, filled by `build` once, and whole or not at all."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"kernels: preparing {name}", flush=True)
            partial = CACHE / f".{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder


@functools.cache
def mirrors():
    """The host's own sources for the suite, as (address, suite) pairs."""
    fields = ("--format", "$(REPO_URI) $(RELEASE)", "Origin: Debian", "Identifier: Packages")
    pairs = {
        tuple(line.split()) for line in output("apt-get", "indextargets", *fields).splitlines()
    }
    found = sorted(pair for pair in pairs if pair[1] in (SUITE, f"{SUITE}-security"))
    if not found:
        raise SetupError(
            "the guests share this machine's programs, so it must be Debian 12, with package"
            " lists: run `sudo apt-get update`, or use the machine in vagrant/"
        )
    return found


def main_mirror():
    return next(uri for uri, suite in mirrors() if suite == SUITE)


def _apt_options(folder, archive):
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State": folder,
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "APT::Architecture": archive.arch,
        "APT::Architectures": archive.arch,
        "Acquire::Languages": "none",
        "Acquire::Retries": "3",
        "Debug::NoLocking": "true",
    }
    return [f"-o{name}={value}" for name, value in settings.items()]


def apt(archive, program, *arguments, **options):
    def update(folder):
        for part in ("lists/partial", "archives/partial"):
            (folder / part).mkdir(parents=True)
        (folder / "status").touch()
        sources = mirrors() if archive.suite == SUITE else [(main_mirror(), archive.suite)]
        lines = (f"deb [signed-by={KEYRING}] {uri} {suite} main\n" for uri, suite in sources)
        (folder / "sources.list").write_text("".join(lines))
        # The host's hooks would refresh the host's own caches.
        hooks = folder / "apt.conf"
        hooks.write_text("#clear APT::Update;\n")
        output("apt-get", "-c", hooks, *_apt_options(folder, archive), "update", "--error-on=any")

    settings = _apt_options(cached(f"apt-{archive.suite}-{archive.arch}", update), archive)
    return output(program, *settings, *arguments, **options)


def depends(archive, package, prefix):
    """The direct dependencies of `package` whose names start with `prefix`."""
    return re.findall(rf"Depends: ({prefix}\S+)", apt(archive, "apt-cache", "depends", package))


def closure(archive, packages):
    """`packages` and all that they need."""
    plan = apt(archive, "apt-get", "install", "--simulate", "--no-install-recommends", *packages)
    return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)


def unpack(archive, packages, root, *selection):
    """Unpack the packages under `root`. `selection` goes to tar."""
    with tempfile.TemporaryDirectory(dir=CACHE) as downloads:
        try:
            apt(archive, "apt-get", "download", *packages, cwd=downloads)
        except SetupError as error:
            raise SetupError(
                f"{error}  fix: if the package lists are old, remove {CACHE}"
            ) from None
        for package in sorted(Path(downloads).iterdir()):
            reader = ["dpkg-deb", "--fsys-tarfile", package]
            with subprocess.Popen(reader, stdout=subprocess.PIPE) as files:
                flags = ("--keep-directory-symlink", "--no-same-owner", "--wildcards")
                output("tar", "-xC", root, *flags, *selection, stdin=files.stdout)


def merge_usr(root):
    for name in ("bin", "sbin", "lib"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
