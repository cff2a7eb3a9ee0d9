"""Boot each kernel in QEMU and run the end-to-end tests there."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.guests import qemu, suites
from tools.guests.debian import SetupError
from tools.guests.kernels import CHECKOUT, GUESTS, HOST, RESULTS

EXAMPLES = """examples:
  python -m tools.guests --short
  python -m tools.guests --only 6.1 -- pytest tests/sandbox -k truncate
  python -m tools.guests --only arm64 -- seisin-linux doctor
"""
BY_NAME = {guest.name: guest for guest in GUESTS} | {HOST: None}
C_LIBRARIES = {"ring": "trace", "shortcut": "sandbox/broker", "keep": "changes"}
ARM64_LIBC = "/usr/aarch64-linux-gnu"  # from libc6-dev-arm64-cross


def parse():
    parser = argparse.ArgumentParser(
        prog="python -m tools.guests",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--short", action="store_true", help="run the short set, as CI does")
    parser.add_argument("--only", action="append", choices=BY_NAME, help="use only this kernel")
    parser.add_argument("--jobs", type=int, default=min(cores, 3), help="guests at a time")
    parser.add_argument("--timeout", type=int, help="seconds for each guest (short: 900; 7200)")
    parser.add_argument("command", nargs="*", help="run this as root instead of the tests")
    options = parser.parse_args()
    options.timeout = options.timeout or (900 if options.short else 7200)
    short = [guest.name for guest in GUESTS if guest.short]
    options.only = list(dict.fromkeys(options.only or (short if options.short else BY_NAME)))
    return options


def compile_for_arm64():
    """The arm64 guest has no compiler."""
    flags = ["--target=aarch64-linux-gnu", f"--sysroot={ARM64_LIBC}", "-fuse-ld=lld", "-nostdlib"]
    flags += ["-O2", "-Wall", "-Wextra", "-shared", "-fPIC", f"{ARM64_LIBC}/lib/libc.so.6"]
    for name, package in C_LIBRARIES.items():
        target = CHECKOUT / f"seisin_linux/{package}/{name}.aarch64.so"
        subprocess.run(["clang", *flags, CHECKOUT / f"native/{name}.c", "-o", target], check=True)


def compile_on_host():
    """Leave bytecode for all that the tests import: emulated, compiling it takes minutes."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    for arguments in (
        ("-m", "compileall", "-q", "seisin_linux"),
        ("-c", "import h11, idna, landlock, psutil, pyroute2, rich.console, typer"),
        ("-m", "pytest", "--collect-only", *suites.files()),
    ):
        argv = [sys.executable, *arguments]
        subprocess.run(argv, cwd=CHECKOUT, env=environment, capture_output=True)


def run(name, options, folder):
    guest = BY_NAME[name]
    tests = ["pytest", "-v", "--no-header", *suites.arguments_for(guest, options.short)]
    command = options.command or tests
    environment = suites.environment_for(guest, options.short) | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # the others only take time to import
        "PYTEST_PLUGINS": "pytest_timeout,tools.guests.record",
        "SEISIN_TEST_RESULTS": f"{qemu.RESULTS_INSIDE if guest else folder}/tests.jsonl",
        "CI": os.environ.get("CI", ""),
    }
    label = f"{name}| " if len(options.only) > 1 else ""
    if guest:
        return qemu.boot(guest, command, folder, options.timeout, environment, label)
    environment |= {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}
    return qemu.relay(command, options.timeout, label, cwd=CHECKOUT, env=os.environ | environment)


def run_and_keep(name, options):
    """Returns the status and the seconds. The whole set replaces a kernel's results; others add."""
    print(f"kernels: starting {name}", flush=True)
    start = time.monotonic()
    RESULTS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=RESULTS) as folder:
        try:
            status = run(name, options, Path(folder))
        except SetupError as error:
            print(f"kernels: {name}: {error}", file=sys.stderr)
            status = 2
        if (noted := Path(folder, "tests.jsonl")).exists():
            mode = "a" if options.short or options.command else "w"
            with open(RESULTS / f"{name}.jsonl", mode) as kept:
                kept.write(noted.read_text())
    return status, time.monotonic() - start


def main():
    options = parse()
    compile_on_host()
    if "arm64" in options.only:
        compile_for_arm64()
    try:
        with ThreadPoolExecutor(max(1, options.jobs)) as pool:
            outcomes = list(pool.map(lambda name: run_and_keep(name, options), options.only))
    except FileNotFoundError as error:
        sys.exit(f"kernels: {error}\n  fix: scripts/provision.sh --tests")
    for name, (status, seconds) in zip(options.only, outcomes, strict=True):
        print(f"kernels: {name} {f'FAILED ({status})' if status else 'passed'} in {seconds:.0f} s")
    return int(any(status for status, _ in outcomes))


if __name__ == "__main__":
    sys.exit(main())
