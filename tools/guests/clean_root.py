"""Run scripts/provision.sh twice in a clean Debian root, and validate the Vagrantfile.

    sudo .venv/bin/python -m tools.guests.clean_root [--tests]

Needs the packages debootstrap and vagrant-libvirt. It tries the last commit, and takes minutes.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.guests.debian import SUITE, SetupError, main_mirror, mirrors, output
from tools.guests.kernels import CHECKOUT

HOME = "/home/dev"
# How this machine reaches its mirrors, which the clean root must do in the same way.
NETWORK_FILES = ("/etc/hosts", "/etc/resolv.conf", "/usr/local/share/ca-certificates")
NETWORK_VARIABLES = r"(?i)(https?|no)_proxy|PIP_(CERT|INDEX_URL)"


def check(condition, claim, done=None):
    print(f"{'ok' if condition else 'FAILED'}: {claim}", flush=True)
    if not condition:
        sys.exit(done.stdout if done else 1)


def validate_vagrantfile(scratch):
    settings = {"VAGRANT_HOME": scratch, "VAGRANT_DOTFILE_PATH": f"{scratch}/machines"}
    environment = os.environ | settings | {"VAGRANT_CHECKPOINT_DISABLE": "1"}
    # libvirt's built-in test driver stands in for a hypervisor. Debian has no VirtualBox.
    environment |= {"VAGRANT_DEFAULT_PROVIDER": "libvirt", "LIBVIRT_DEFAULT_URI": "test:///default"}
    for flags, provider in ((["--ignore-provider"], "any provider"), ([], "libvirt")):
        said = output("vagrant", "validate", *flags, cwd=CHECKOUT / "vagrant", env=environment)
        check("validated successfully" in said, f"vagrant accepts the Vagrantfile for {provider}")


def bootstrap(root):
    output("debootstrap", "--variant=minbase", "--include=sudo", SUITE, root, main_mirror())
    sources = (f"deb {uri} {suite} main\n" for uri, suite in mirrors())
    (root / "etc/apt/sources.list").write_text("".join(sources))
    acquire = re.findall(r"Acquire::(?:Check|http).*\n", output("apt-config", "dump"))
    (root / "etc/apt/apt.conf.d/90host").write_text("".join(acquire))
    output("cp", "-rL", "--parents", *filter(os.path.exists, NETWORK_FILES), root)
    # Packages must not start their daemons from here.
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    output("git", "clone", "--no-hardlinks", CHECKOUT, f"{root}{HOME}/seisin-linux")
    output("chroot", root, "sh", "-c", f"useradd -d {HOME} dev && chown -R dev: {HOME}")


def inside(root, command):
    """Run a shell command in the clone, as an ordinary user, in namespaces that end with it."""
    script = (
        'mount --bind "$0" "$0"; mount --rbind /dev "$0/dev"; mount -t proc proc "$0/proc";'
        ' exec chroot --userspec=dev:dev "$0" sh -c "cd ~/seisin-linux && $1"'
    )
    environment = {k: v for k, v in os.environ.items() if re.fullmatch(NETWORK_VARIABLES, k)}
    return subprocess.run(
        ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script, root, command],
        env=environment | {"HOME": HOME, "PATH": "/usr/bin:/usr/sbin", "LANG": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def provision(root, flags):
    command = f"scripts/provision.sh {flags}"
    done = inside(root, command)
    named = done.returncode == 2 and re.search(r"fix: .*apt-get install .*python3", done.stdout)
    check(named, "with no right to sudo, it names the command", done)
    (root / "etc/sudoers.d/dev").write_text("dev ALL=(ALL) NOPASSWD: ALL\n")
    done = inside(root, command)
    check(done.returncode == 0, "the first run installs the packages and makes .venv", done)
    done = inside(root, command)
    idle = not re.search("installing|setting up", done.stdout)
    check(done.returncode == 0 and idle, "the second run finds nothing to do", done)
    done = inside(root, ".venv/bin/seisin-linux demo")
    check(done.returncode == 0 and "belongs to" in done.stdout, "the demo shows a denial", done)


def main():
    if os.geteuid() or sys.argv[1:] not in ([], ["--tests"]):
        sys.exit(__doc__)
    if not (shutil.which("debootstrap") and shutil.which("vagrant")):
        sys.exit(
            "fix: sudo apt-get install --no-install-recommends debootstrap vagrant vagrant-libvirt"
        )
    with tempfile.TemporaryDirectory(prefix="seisin-clean-root-", dir="/var/tmp") as scratch:
        try:
            validate_vagrantfile(scratch)
            bootstrap(Path(scratch, "root"))
        except SetupError as error:
            sys.exit(str(error))
        provision(Path(scratch, "root"), " ".join(sys.argv[1:]))


if __name__ == "__main__":
    main()
