"""The product as users get it: built, installed elsewhere, and used on a real project."""

import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support import need

CHECKOUT = Path(__file__).resolve().parents[2]
UV = str(Path(sys.executable).parent / "uv")

pytestmark = pytest.mark.timeout(1200)


def call(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so that one lacking a source fails here."""
    folder = tmp_path_factory.mktemp("dist")
    call(UV, "build", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def shows_a_kernel_denial(repo, command):
    need(os.geteuid() == 0, "root")
    done = repo.call(command, "demo", cwd="/", env={"PATH": "/usr/bin:/bin"})
    output = done.stdout + done.stderr
    assert done.returncode == 0, output
    assert "tracer ebpf" in output and "belongs to backend" in output


def test_the_wheel_holds_what_is_built_and_no_test(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"seisin_linux/trace/trace.bpf.o", "seisin_linux/profiles/baseline.toml"} <= set(names)
    assert not [name for name in names if name.startswith("tests/")]


def test_a_wheel_installed_with_uv_tool_traces(wheel, shop):
    env = os.environ | {"UV_TOOL_DIR": f"{shop.base}/tools", "UV_TOOL_BIN_DIR": f"{shop.base}/bin"}
    call(UV, "tool", "install", "--python", os.path.realpath(sys.executable), wheel, env=env)
    shows_a_kernel_denial(shop, shop.base / "bin/seisin-linux")


def test_a_git_url_installed_with_pipx_traces(shop):
    env = os.environ | {"PIPX_HOME": f"{shop.base}/pipx", "PIPX_BIN_DIR": f"{shop.base}/bin"}
    env["PIPX_MAN_DIR"] = f"{shop.base}/man"
    python = os.path.realpath(sys.executable)
    pipx = [UV, "tool", "run", "--python", python, "pipx"]
    call(*pipx, "install", "--python", python, f"git+file://{CHECKOUT}", env=env)
    shows_a_kernel_denial(shop, shop.base / "bin/seisin-linux")


def test_init_proposes_roles_for_a_real_project_whose_tests_pass_confined(make_repo, tmp_path):
    fetch = ["download", "--no-deps", "--no-binary", "toolz", "--dest", tmp_path, "toolz==1.0.0"]
    call(sys.executable, "-m", "pip", *fetch)
    with tarfile.open(next(tmp_path.glob("toolz-*.tar.gz"))) as source:
        members = (member for member in source if member.isfile())
        files = {m.name.partition("/")[2]: source.extractfile(m).read() for m in members}
    repo = make_repo(None, files)
    assert repo.cli("init").returncode == 0
    assert repo.cli("whose", "toolz/itertoolz.py").stdout.split()[-1] == "toolz"
    done = repo.cli("run", "toolz", "--", repo.python, "-m", "pytest", "-q", "toolz/tests")
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr
    assert [event for event in repo.events() if event["reason"] != "harmless"] == []
    assert repo.sh("toolz", "echo x >> tlz/__init__.py").returncode != 0
