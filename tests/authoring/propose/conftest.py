import os
import shutil
import sys

import pytest

from seisin_linux.authoring.propose.registries import VARIABLES
from tests.support import need


class User:
    """An empty HOME, and a PATH that holds git and the tools that a test asks for."""

    def __init__(self, base):
        self.home, self.bin = base / "home", base / "bin"
        self.search = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        self.home.mkdir()
        self.bin.mkdir()
        self.installs("git")

    def installs(self, *names):
        for name in names:
            found = sys.executable if name == "python3" else shutil.which(name, path=self.search)
            need(found, name)
            if name == "python3":  # through a link, it would not find its environment
                (self.bin / name).write_text(f'#!/bin/sh\nexec "{found}" "$@"\n')
                (self.bin / name).chmod(0o755)
            else:
                (self.bin / name).symlink_to(found)


@pytest.fixture(autouse=True)
def user(tmp_path_factory, monkeypatch):
    user = User(tmp_path_factory.mktemp("user"))
    settings = ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "CARGO_HOME", "GRADLE_USER_HOME")
    for name in (*settings, "PIP_FIND_LINKS", *(n for names in VARIABLES.values() for n in names)):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(user.home))
    monkeypatch.setenv("PATH", str(user.bin))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return user
