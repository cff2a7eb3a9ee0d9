import fcntl
import shutil
import subprocess

import pytest

from tests.conftest import CHECKOUT
from tests.support import need


@pytest.fixture(scope="session")
def conda_bin():
    """Gives the `bin` folder of a conda-forge package, installed once into the checkout's cache."""

    def install(package, *flags):
        need(shutil.which("micromamba"), "micromamba")
        folder = (CHECKOUT / ".cache/clients").resolve() / package.replace("=", "-")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.installed", "a") as record:
            fcntl.flock(record, fcntl.LOCK_EX)  # against other workers
            if not record.seek(0, 2):
                command = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", folder]
                subprocess.run([*command, *flags, package], check=True)
                record.write(package)
        return folder / "bin"

    return install
