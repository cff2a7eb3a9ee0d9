"""Boot each kernel in QEMU and run the end-to-end tests there."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.kernels import qemu, suites
from tests.kernels.debian import SetupError
from tests.kernels.guests import CACHE, CHECKOUT, GUESTS, RESULTS

EXAMPLES = """examples:
  python -m tests.kernels --short
  python -m tests.kernels --only 6.1 -- pytest tests/e2e -k truncate
  python -m tests.kernels --only arm64 -- seisin-linux doctor
"""


def parse():
    parser = argparse.ArgumentParser(
        prog="python -m tests.kernels",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names = [guest.name for guest in GUESTS]
    parser.add_argument("--short", action="store_true", help="run the short set, as CI does")
    parser.add_argument("--only", action="append", choices=names, help="boot only this guest")
    parser.add_argument("--timeout", type=int, default=7200, help="seconds for each guest")
    parser.add_argument("command", nargs="*", help="run this as root instead of the tests")
    return parser.parse_args()


def compile_on_host():
    """Leave bytecode for all that the tests import: emulated, compiling it takes minutes."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    for arguments in (
        ("compileall", "-q", "seisin_linux"),
        ("seisin_linux", "doctor", "--help"),
        ("pytest", "--collect-only", "tests/e2e", "tests/kernels", "tests/kernels/guest"),
    ):
        argv = [sys.executable, "-m", *arguments]
        subprocess.run(argv, cwd=CHECKOUT, env=environment, capture_output=True)


def run(guest, options):
    environment = {"CI": os.environ["CI"]} if "CI" in os.environ else {}
    if options.command:
        CACHE.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="command-", dir=CACHE))
        status = qemu.boot(guest, options.command, folder, options.timeout, environment)
        shutil.rmtree(folder)
        return status
    folder = RESULTS / ("short" if options.short else "whole") / guest.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = suites.pytest_command(guest, options.short, f"{qemu.RESULTS_INSIDE}/junit.xml")
    return qemu.boot(guest, command, folder, options.timeout, environment)


def main():
    options = parse()
    compile_on_host()
    outcomes = []
    names = options.only or [guest.name for guest in GUESTS if guest.short or not options.short]
    for guest in (guest for guest in GUESTS if guest.name in names):
        print(f"kernels: booting {guest.name}", flush=True)
        start = time.monotonic()
        try:
            status = run(guest, options)
        except SetupError as error:
            print(f"kernels: {error}", file=sys.stderr)
            status = 2
        except FileNotFoundError as error:
            sys.exit(f"kernels: {error}\n  fix: scripts/provision.sh --tests")
        outcomes.append((guest.name, status, time.monotonic() - start))
    for name, status, seconds in outcomes:
        print(f"kernels: {name} {f'FAILED ({status})' if status else 'passed'} in {seconds:.0f} s")
    return int(any(status for _, status, _ in outcomes))


if __name__ == "__main__":
    sys.exit(main())
