"""Boots one guest, with no network, and runs one command in it."""

import platform
import shlex
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from tools.guests import images
from tools.guests.debian import SetupError, cached
from tools.guests.kernels import ARM64, CHECKOUT

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
RESULTS_INSIDE = "/run/results"
# These models emulate faster than `max`, whose vector and pointer-signing instructions are slow.
EMULATED_CPU = {"amd64": "Nehalem", "arm64": "cortex-a72"}


def boot(guest, command, results, seconds, environment, label):
    """Return the command's status. The guest sees the folder `results` as RESULTS_INSIDE."""
    _write_job(guest, command, results, environment)
    with tempfile.TemporaryDirectory() as scratch:
        argv = [
            *_machine(guest, accelerated=_kvm_works(guest)),
            *("-initrd", images.write_initramfs(guest, Path(scratch))),
            *("-device", "virtio-rng-pci"),
            *_share("host", "/", ",readonly=on"),
            *_share("results", results),
            *("-serial", "stdio"),
        ]
        relay(argv, seconds, label)
    if not (results / "status").exists():
        raise SetupError(f"the guest stopped early, or was still running after {seconds} s")
    return int((results / "status").read_text())


def relay(argv, seconds, label, **options):
    """Run a program for at most `seconds`, and print its lines behind `label`."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(argv, text=True, errors="replace", **pipes, **options) as process:
        (timer := threading.Timer(seconds, process.kill)).start()
        for line in process.stdout:
            print(label + line, end="", flush=True)
        timer.cancel()
    return process.returncode


def _write_job(guest, command, results, environment):
    foreign = guest.archive == ARM64
    settings = {
        "root": images.arm64_root() if foreign else "/",
        "headers": images.headers(guest) if guest.headers else "",
        "checkout": CHECKOUT,
    }
    (results / "settings").write_text("\n".join(_assignments(settings)))
    environment = environment | {
        "PATH": f"{images.ARM64_VENV if foreign else sys.prefix}/bin:{SYSTEM_PATH}",
        "HOME": "/root",
        "LANG": "C.UTF-8",
        "SEISIN_TEST_GUEST": guest.name,
    }
    lines = [
        f"export {' '.join(_assignments(environment))}",
        f"cd {shlex.quote(str(CHECKOUT))}",
        # Through a pipe, so that the command sees no terminal, as in CI.
        f"{{ {shlex.join(command)}; echo $? >/run/status; }} </dev/null 2>&1 | cat",
        'exit "$(cat /run/status)"',
    ]
    if foreign:
        paths = shlex.join([str(CHECKOUT), f"{sys.prefix}/{images.SITE_PACKAGES}"])
        lines.insert(
            0, f"printf '%s\\n' {paths} >{images.ARM64_VENV}/{images.SITE_PACKAGES}/checkout.pth"
        )
    (results / "job").write_text("\n".join(lines) + "\n")


def _assignments(values):
    return [f"{name}={shlex.quote(str(value))}" for name, value in values.items()]


def _machine(guest, accelerated):
    if guest.archive == ARM64:
        program, console = ["qemu-system-aarch64", "-machine", "virt"], "ttyAMA0"
    else:
        program, console = ["qemu-system-x86_64"], "ttyS0"
    # The self-tests and mitigations only cost time in a guest that is thrown away.
    line = f"console={console} loglevel=2 panic=-1 mitigations=off cryptomgr.notests no_timer_check"
    return [
        *program,
        *("-accel", "kvm" if accelerated else "tcg"),
        *("-cpu", "host" if accelerated else EMULATED_CPU[guest.archive.arch]),
        # Emulated processors wait for each other so much that a second one slows a guest down.
        *("-smp", "2" if accelerated else "1"),
        *("-m", "3G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-kernel", next(images.kernel(guest).glob("boot/vmlinuz-*"))),
        *("-append", f"{line} init_on_alloc=0 {guest.boot}"),
    ]


def _share(tag, path, options=""):
    settings = f"mount_tag={tag},security_model=none,multidevs=remap{options}"
    return "-virtfs", f"local,path={_escape(path)},{settings}"


def _escape(path):
    return str(path).replace(",", ",,")


def _kvm_works(guest):
    """Found by booting: some nested hypervisors offer a /dev/kvm under which a kernel hangs."""
    if (guest.archive.arch, platform.machine()) != ("amd64", "x86_64"):
        return False

    def probe(folder):
        # With no root to mount, a kernel that boots panics at once, and QEMU exits.
        try:
            done = subprocess.run(_machine(guest, True), capture_output=True, timeout=5)
        except subprocess.TimeoutExpired:
            return
        if done.returncode == 0:
            (folder / "works").touch()

    images.kernel(guest)
    host_boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return (cached(f"kvm-{host_boot}", probe) / "works").exists()
