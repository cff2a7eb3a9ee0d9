"""The one list of kernels that the tests boot."""

import os
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = CHECKOUT / ".cache/kernels"
RESULTS = CACHE / "results"


class Guest(NamedTuple):
    name: str
    package: str  # Debian's metapackage, which follows the series' newest build
    arch: str = "amd64"
    boot: str = ""  # added to the kernel's command line
    landlock: bool = True

    @property
    def headers(self):
        """The package that BCC compiles against. Only x86-64 guests have the host's BCC."""
        return self.package.replace("image", "headers") if self.arch == "amd64" else None


GUESTS = (
    Guest("6.1", "linux-image-amd64"),
    Guest("6.12", "linux-image-6.12-amd64"),
    Guest("arm64", "linux-image-arm64", arch="arm64"),
    Guest(
        "no-landlock",
        "linux-image-amd64",
        boot="lsm=lockdown,yama,bpf lockdown=confidentiality",
        landlock=False,
    ),
)


def current():
    """The guest that this process runs in, or None on the host."""
    name = os.environ.get("SEISIN_TEST_GUEST")
    return next((guest for guest in GUESTS if guest.name == name), None)
