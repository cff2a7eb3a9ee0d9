"""The one list of kernels that the tests boot."""

import os
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = (CHECKOUT / ".cache/kernels").resolve()
RESULTS = CACHE / "results"
HOST = "host"  # stands for this machine's own kernel, beside the guests' names


class Archive(NamedTuple):
    suite: str = "bookworm"
    arch: str = "amd64"


ARM64 = Archive(arch="arm64")
LOCKDOWN = "lockdown=confidentiality"


class Guest(NamedTuple):
    name: str
    package: str  # Debian's metapackage, which follows the series' newest build
    archive: Archive = Archive()
    boot: str = ""  # added to the kernel's command line
    landlock: bool = True
    short: bool = True  # whether the short set boots it

    @property
    def headers(self):
        """The package that BCC compiles against. Only x86-64 guests have the host's BCC."""
        wanted = self.landlock and self.archive != ARM64
        return self.package.replace("image", "headers") if wanted else None


GUESTS = (
    Guest("6.1", "linux-image-amd64"),
    Guest("6.12", "linux-image-6.12-amd64"),
    Guest("arm64", "linux-image-arm64", ARM64),
    Guest("systemd", "linux-image-6.12-amd64", boot="under=systemd", short=False),
    Guest("no-landlock", "linux-image-amd64", boot=f"lsm=lockdown,yama {LOCKDOWN}", landlock=False),
    Guest("5.10", "linux-image-amd64", Archive("bullseye"), LOCKDOWN, landlock=False, short=False),
)


def current():
    """The guest that this process runs in, or None on the host."""
    name = os.environ.get("SEISIN_TEST_GUEST")
    return next((guest for guest in GUESTS if guest.name == name), None)
