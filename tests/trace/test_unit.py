import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import seisin_linux
from seisin_linux.policy.rules.profiles import SHIPPED
from seisin_linux.trace.service.unit import NAME, first_unsafe
from tests.support import NOBODY, need


def install_copy(repo, venv):
    subprocess.run([repo.python, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    subprocess.run(["cp", "-r", Path(seisin_linux.__file__).parent, packages], check=True)
    subprocess.run(["cp", "-r", SHIPPED, packages / "seisin_linux"], check=True)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    need(first_unsafe([Path(sysconfig.get_path("purelib"))]) is None, "a checkout that root owns")
    return packages


@pytest.fixture
def installation(make_repo):
    """A virtual environment that only root can write, holding a copy of the package."""
    repo = make_repo(user="root")
    venv = repo.base / "with space and %n"
    packages = install_copy(repo, venv)

    def service(*arguments):
        python = venv / "bin/python"
        return repo.call(python, "-Bm", "seisin_linux", "service", *arguments, "--root", repo.home)

    return service, packages, repo.home / "etc/systemd/system"


def test_the_unit_is_installed_accepted_by_systemd_and_removed(installation):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    service, _, units = installation
    for _ in range(2):
        done = service("install")
        assert done.returncode == 0, done.stderr
    assert (units / "multi-user.target.wants" / NAME).is_symlink()
    for check in (["verify"], ["security", "--offline=true", "--threshold=25"]):
        done = subprocess.run(["systemd-analyze", *check, units / NAME], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b""), done.stdout
    assert service("uninstall").returncode == 0
    assert [path.name for path in units.rglob("*")] == ["multi-user.target.wants"]
    assert "not installed" in service("uninstall").stderr


def test_code_that_a_user_can_change_is_not_installed_to_run_as_root(installation):
    service, packages, units = installation
    os.chown(packages / "seisin_linux/trace/ring.py", NOBODY.pw_uid, -1)
    done = service("install")
    assert done.returncode == 2 and "ring.py, which others can change" in done.stderr
    assert not units.exists()


@pytest.mark.parametrize(
    ("change", "culprit"),
    [
        ("true", None),
        ("chmod o+w lib/module.py", "lib/module.py"),
        ("chgrp 1 lib && chmod g+w lib", "lib"),
        ("chmod 1777 lib", "lib"),
        ("chmod 1777 .", None),
        ("chown 1 .", "."),
        ("mkdir -m 777 open && touch open/x && ln -s ../open/x lib/link.py", "lib/link.py"),
    ],
)
def test_each_way_to_change_the_code_is_found(make_repo, change, culprit):
    repo = make_repo(user="root", files={"lib/module.py": ""})
    assert repo.call("sh", "-c", change).returncode == 0
    assert first_unsafe([repo.root / "lib"]) == (culprit and repo.root / culprit)
