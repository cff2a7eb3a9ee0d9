import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import NOBODY, SHOP, SHOP_FILES, Repo, need
from tests.thorough import is_thorough

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

CHECKOUT = Path(__file__).resolve().parent.parent


def pytest_configure():
    """A shell starts a background job with these ignored, and every run would inherit that."""
    usual = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGQUIT: signal.SIG_DFL,
        signal.SIGHUP: signal.SIG_DFL,
    }
    for number, handler in usual.items():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if is_thorough(item.nodeid):
            item.add_marker("thorough")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def workspace():
    """A folder that every user can enter and that is not shared scratch, unlike `tmp_path`."""
    folder = Path(tempfile.mkdtemp(prefix="seisin-tests-", dir="/var/tmp"))
    folder.chmod(0o755)
    yield folder
    subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def public_bin(workspace):
    """The `bin` of an installation that `nobody` can run, copied if the checkout is closed."""
    own = Path(sys.executable).parent
    probe = ["test", "-r", CHECKOUT / "pyproject.toml", "-a", "-x", sys.executable]
    if subprocess.run(probe, user=NOBODY.pw_uid, cwd="/").returncode == 0:
        return own
    copy = workspace / "installation"
    copy.mkdir()
    parts = [CHECKOUT / "seisin_linux", CHECKOUT / "profiles", CHECKOUT / "bpf"]
    subprocess.run(["cp", "-a", *parts, copy], check=True)
    subprocess.run(["cp", "-a", sys.prefix, copy / ".venv"], check=True)
    for file in [copy / ".venv/bin/seisin-linux", *copy.glob(".venv/lib/*/*/*seisin_linux*.pth")]:
        text = file.read_text().replace(sys.prefix, str(copy / ".venv"))
        file.write_text(text.replace(str(CHECKOUT), str(copy)))
    return copy / ".venv/bin"


@pytest.fixture
def make_repo(workspace, request):
    """Make a repository. `user="user"` runs everything in it without root."""
    made = []

    def make(policy=SHOP, files=SHOP_FILES, user=None, under=None):
        base = tempfile.mkdtemp(dir=under or workspace)
        os.chmod(base, 0o755)
        if user == "user" and os.geteuid() == 0:
            repo = Repo(base, NOBODY, request.getfixturevalue("public_bin"))
        else:
            need(user != "root" or os.geteuid() == 0, "root")
            repo = Repo(base)
        made.append(repo)
        repo.write(files if policy is None else {"seisin.toml": policy, **files})
        return repo

    yield make
    for repo in made:
        repo.close()
        shutil.rmtree(repo.base, ignore_errors=True)


@pytest.fixture(params=["root", "user"])
def who(request):
    """Runs a test twice; pass it to `make_repo` as `user`."""
    return request.param


@pytest.fixture
def shop(make_repo):
    return make_repo()


@pytest.fixture
def any_shop(make_repo, who):
    """The shop, once as root and once as an ordinary user."""
    return make_repo(user=who)
