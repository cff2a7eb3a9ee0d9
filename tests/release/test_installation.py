"""The product as users get it: built, installed elsewhere, and used on a real project."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.release import pages
from tests.support import need

CHECKOUT = Path(__file__).resolve().parents[2]
UV = str(Path(sys.executable).parent / "uv")
PIPX_FOLDERS = {"HOME": "pipx", "BIN_DIR": "bin", "MAN_DIR": "man"}
AGENT = """\
#!/bin/sh
touch "frontend/by-$SEISIN_ROLE" "backend/by-$SEISIN_ROLE"
until [ -e frontend/by-frontend ] && [ -e backend/by-backend ]; do sleep 0.1; done
"""

pytestmark = pytest.mark.timeout(1200)


def call(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def files_of(*folders):
    listed = call("git", "ls-files", "-zco", "--exclude-standard", *folders, cwd=CHECKOUT)
    return [name for name in listed.split("\0") if (CHECKOUT / name).is_file()]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A fresh copy, in which nothing is built."""
    folder = tmp_path_factory.mktemp("checkout")
    call("cp", "--parents", "-t", folder, *files_of(), cwd=CHECKOUT)
    return folder


def make(target, folder):
    """With the environment that the tests run in, in place of a new one."""
    env = os.environ | {"UV_PYTHON": sys.executable}
    call("make", "-o", "setup-tests", f"BIN={Path(UV).parent}", target, cwd=folder, env=env)


@pytest.fixture(scope="module")
def wheel(checkout):
    """uv builds it from the sdist, so one that lacks a source fails here."""
    make("dist", checkout)
    return next(checkout.glob("dist/*.whl"))


def shows_a_kernel_denial(repo, command):
    need(os.geteuid() == 0, "root")
    done = repo.call(command, "demo", cwd="/", env={"PATH": "/usr/bin:/bin"})
    output = done.stdout + done.stderr
    assert done.returncode == 0, output
    assert "tracer ebpf" in output and "belongs to backend" in output


def test_the_wheel_holds_every_file_of_the_package_what_is_built_and_no_test(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    data = [f"seisin_linux/{name}" for name in files_of("bpf", "profiles")]
    shortcut = f"seisin_linux/sandbox/broker/shortcut.{os.uname().machine}.so"
    ring = f"seisin_linux/trace/ring.{os.uname().machine}.so"
    wanted = {*files_of("seisin_linux"), *data, "seisin_linux/trace/trace.bpf.o", shortcut, ring}
    wanted.add(f"seisin_linux/changes/keep.{os.uname().machine}.so")
    wanted.add(f"seisin_linux/git/wrapper.{os.uname().machine}.bin")
    outside = {name.partition("/")[2] for name in names if not name.startswith("seisin_linux/")}
    assert {name for name in names if name.startswith("seisin_linux/")} == wanted
    assert {"data/share/man/man1/seisin-linux.1", "licenses/LICENSE"} <= outside
    assert not [name for name in names if name.startswith("tests/")]


def test_the_sdist_holds_the_checkout_and_nothing_built(wheel):
    with tarfile.open(next(wheel.parent.glob("*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert "man/seisin-linux.1" in names
    assert names == {*files_of(), "PKG-INFO"}


def test_the_wheel_offers_the_trials_extra(wheel):
    (found,) = importlib.metadata.distributions(path=[str(wheel)])
    extra = [each for each in found.requires if "trials" in each]
    assert [re.match(r"\w+", each)[0] for each in extra] == ["matplotlib", "scipy"]


def test_the_lock_is_current_and_names_no_registry(checkout):
    make("lock", checkout)
    old, new = ((folder / "requirements.lock").read_text() for folder in (CHECKOUT, checkout))
    assert re.findall(r"(?m)^\w\S+", old) == re.findall(r"(?m)^\w\S+", new)
    assert "://" not in old + new


def test_the_c_parts_compile_in_place(checkout):
    call(sys.executable, "hatch_build.py", cwd=checkout)
    built = [path for path in checkout.rglob("*") if path.suffix in (".o", ".so", ".bin")]
    assert [path.read_bytes()[:4] for path in built] == [b"\x7fELF"] * 5


def test_a_wheel_installed_with_uv_tool_traces(wheel, shop):
    env = os.environ | {"UV_TOOL_DIR": f"{shop.base}/tools", "UV_TOOL_BIN_DIR": f"{shop.base}/bin"}
    call(UV, "tool", "install", "--python", os.path.realpath(sys.executable), wheel, env=env)
    shows_a_kernel_denial(shop, shop.base / "bin/seisin-linux")


def test_the_oldest_dependencies_that_we_name_will_do(wheel, shop):
    venv = shop.base / "oldest"
    call(UV, "venv", "--python", os.path.realpath(sys.executable), venv)
    install = [UV, "pip", "install", "--python", venv, "--resolution", "lowest-direct"]
    call(*install, "-r", CHECKOUT / "pyproject.toml", wheel)
    shows_a_kernel_denial(shop, venv / "bin/seisin-linux")
    shop.sh("frontend", "touch src/api/new")
    for command, text in (("--help", "export"), ("tail", "backend"), ("check", "frontend")):
        assert text in shop.call(venv / "bin/seisin-linux", command).stdout


LACKING = """
import ast, importlib, pathlib, sys, seisin_linux
for path in pathlib.Path(seisin_linux.__file__).parent.rglob("*.py"):
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    imported = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    for node in nodes:
        module = isinstance(node, ast.Attribute) and getattr(node.value, "id", None)
        if module in imported & sys.stdlib_module_names:
            if not hasattr(importlib.import_module(module), node.attr):
                print(path, module, node.attr)
"""
DAY = """
echo new > src/web/cart.js; echo new > src/api/prices.js
seisin-linux whose src/api/prices.js; seisin-linux tail; exit 3
"""


@pytest.mark.parametrize("version", ["system", "3.11", "3.12", "3.14", "3.15"])
def test_the_wheel_works_on_the_system_s_python_and_conda_forge_s(wheel, make_repo, version):
    """conda-forge builds against an old C library, so its `os` lacks some calls."""
    repo = make_repo(user="user")
    python, venv = os.path.realpath(sys.executable), repo.base / "venv"
    if version != "system":
        need(shutil.which("micromamba"), "micromamba")
        prefix = repo.base / "conda"
        call("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}")
        python = prefix / "bin/python"
    call(UV, "venv", "--python", python, venv)
    call(UV, "pip", "install", "--python", venv, wheel)
    repo.command = str(venv / "bin/seisin-linux")
    assert call(venv / "bin/python", "-Ic", LACKING) == ""
    shows_a_kernel_denial(make_repo(), repo.command)

    done = repo.sh("frontend", DAY, env={"PYTHONWARNINGS": "error::DeprecationWarning"})
    assert done.returncode == 3, done.stderr
    assert "seisin: denied write src/api/prices.js: it belongs to backend" in done.stderr
    assert "backend" in done.stdout and repo.read("src/web/cart.js") == "new\n"
    denied = [event for event in repo.events() if event["reason"] != "harmless"]
    assert [(e["target"], e["owners"]) for e in denied] == [("src/api/prices.js", ["backend"])]
    for command in ("check", "log verify", "log runs", "log prune --keep 0"):
        done = repo.cli(*command.split())
        assert done.returncode == 0, done.stderr


def pipx(base, *arguments):
    env = os.environ | {f"PIPX_{name}": f"{base}/{folder}" for name, folder in PIPX_FOLDERS.items()}
    python = os.path.realpath(sys.executable)
    call(UV, "tool", "run", "--python", python, "pipx", *arguments, env=env)


def pipx_install(source, base):
    pipx(base, "install", "--python", os.path.realpath(sys.executable), source)


def test_a_git_url_installed_with_pipx_traces_and_takes_the_trials_extra(shop):
    pipx_install(f"git+file://{CHECKOUT}", shop.base)
    shows_a_kernel_denial(shop, shop.base / "bin/seisin-linux")

    (inject,) = (text for text in pages.spans("docs/trials.md") if text.startswith("pipx "))
    trial = [shop.base / "bin/seisin-linux", "trial", "shop", "--agent", "claude", "-n", "0"]
    assert "matplotlib" in shop.call(*trial).stderr
    pipx(shop.base, *inject.split()[1:])
    assert "matplotlib" not in shop.call(*trial).stderr


def test_a_newcomer_has_two_roles_running_within_five_commands(checkout, make_repo):
    """The README's lines as they stand. Each agent is a script that waits for the other."""
    (block,) = (text for text in pages.blocks("README.md", "sh") if text.startswith("pipx "))
    install, enter, init, *runs = (shown.command for shown in pages.in_block(block))
    assert (install.split()[:2], enter.split()[0], len(runs)) == (["pipx", "install"], "cd", 2)

    repo = make_repo(None, {"frontend/cart.js": "", "backend/prices.py": ""})
    repo.commit_all()
    before = {path: path.lstat().st_mtime_ns for path in checkout.rglob("*")}
    pipx_install(checkout, repo.base)
    assert {path: path.lstat().st_mtime_ns for path in checkout.rglob("*")} == before
    assert (repo.base / "man/man1/seisin-linux.1").read_text().startswith('.\\"')
    repo.env["PATH"] = f"{repo.base}/bin:/usr/bin:/bin"
    for line in runs:
        agent = repo.base / "bin" / line.split()[-1]
        agent.write_text(AGENT)
        agent.chmod(0o755)

    assert repo.call("sh", "-c", init).returncode == 0
    with ThreadPoolExecutor() as pool:
        front, back = pool.map(lambda line: repo.call("sh", "-c", line, timeout=120), runs)
    assert (front.returncode, back.returncode) == (0, 0), front.stderr + back.stderr
    assert "backend/by-frontend: it belongs to backend" in front.stderr
    assert "frontend/by-backend: it belongs to frontend" in back.stderr
    made = sorted(str(path.relative_to(repo.root)) for path in repo.root.glob("*/by-*"))
    assert made == ["backend/by-backend", "frontend/by-frontend"]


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


def test_the_pictures_are_made_from_real_runs(checkout):
    need(shutil.which("chromium"), "Chromium")
    shutil.rmtree(checkout / "docs/images")
    call(sys.executable, checkout / "scripts/pictures.py")
    for name in ("watch.png", "report.png"):
        assert (checkout / "docs/images" / name).read_bytes().startswith(b"\x89PNG")
