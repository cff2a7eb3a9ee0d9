from tests.profiles.projects import PORT, Project, serving
from tests.profiles.registry import URL

INDEX = f"{URL}/simple"
IGNORED = ".venv\n__pycache__\ndist\n*.egg-info\n*.db\n*.db-*\n.pytest_cache\n.ruff_cache\n"
LIB = "from greeting import WORD\n\nword   =   WORD\n"
APP = """\
import sqlite3

from {module} import {name}   as   word


def stored(path):
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE IF NOT EXISTS words (word)")
        database.execute("INSERT INTO words VALUES (?)", [word])
        return database.execute("SELECT word FROM words").fetchone()[0]
"""
SERVER = f"""\
from wsgiref.simple_server import make_server

from app import stored


def answer(_, start):
    start("200 OK", [])
    return [stored("shop.db").encode()]


make_server("127.0.0.1", {PORT}, answer).serve_forever()
"""
TEST = """\
from app import stored


def test_stored(tmp_path):
    assert stored(tmp_path / "a.db") == "hello"
"""
BACKENDS = {
    "uv": '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n',
    "other": '[build-system]\nrequires = ["poetry-core"]\n'
    'build-backend = "poetry.core.masonry.api"\n',
}
SOURCE = f'[[tool.poetry.source]]\nname = "own"\nurl = "{INDEX}"\n'
HOMES = {
    "uv": {".config/uv/uv.toml": f'[[index]]\nurl = "{INDEX}"\ndefault = true\n'},
    "pip": {".config/pip/pip.conf": f"[global]\nindex-url = {INDEX}\n"},
    "poetry": {},
}


def _manifest(name, needs):
    head = f'[project]\nname = "{name}"\nversion = "1.0"\nrequires-python = ">=3.11"\n'
    return f"{head}dependencies = {needs}\n"


def _steps(tool, app, workspace):
    if tool == "uv":
        package = "--package app"
        return {
            "install": "uv sync --all-packages && uv run greeting | grep hello",
            "build": "uv build --all-packages",
            "test": "uv run pytest -q",
            "serve": serving("uv run python -m app"),
            "add": f"uv add {package} farewell",
        }
    if tool == "poetry":
        return {
            "install": f"cd ./{app} && poetry install && poetry run greeting | grep hello",
            "build": f"cd ./{app} && poetry build",
            "test": f"cd ./{app} && poetry run pytest -q",
            "add": f"cd ./{app} && poetry add farewell",
        }
    packages = f"-e packages/lib -e {app}" if workspace else "-e ."
    return {
        "install": f"/usr/bin/python3 -m venv .venv && .venv/bin/pip install {packages}",
        "test": ".venv/bin/greeting | grep hello && .venv/bin/pytest -q",
        "add": ".venv/bin/pip install farewell",
    }


def project(tool, workspace):
    app = "packages/app/" * workspace
    tail = BACKENDS.get(tool, BACKENDS["other"]) + SOURCE * (tool == "poetry")
    files = {
        ".gitignore": IGNORED,
        f"{app}src/app/__init__.py": APP.format(module="greeting", name="WORD"),
        f"{app}src/app/__main__.py": SERVER,
        f"{app}tests/test_app.py": TEST,
        "pyproject.toml": _manifest("app", ["greeting", "pytest"]) + tail,
    }
    if workspace:
        sibling = {
            "uv": "[tool.uv.sources]\nlib = { workspace = true }\n",
            "poetry": '[tool.poetry.dependencies]\nlib = { path = "../lib", develop = true }\n',
        }
        members = '[tool.uv.workspace]\nmembers = ["packages/*"]\n' * (tool == "uv")
        files |= {
            "pyproject.toml": _manifest("shop", []) + members,
            f"{app}pyproject.toml": _manifest("app", ["lib", "pytest"])
            + tail
            + sibling.get(tool, ""),
            f"{app}src/app/__init__.py": APP.format(module="lib", name="word"),
            "packages/lib/pyproject.toml": _manifest("lib", ["greeting"]) + tail,
            "packages/lib/src/lib/__init__.py": LIB,
        }
    source = f"{app}src/app/__init__.py"
    return Project(
        profiles=("python",),
        files=files,
        home=HOMES[tool],
        steps=_steps(tool, app, workspace) | {"format": f"ruff format {source}"},
        app=app.rstrip("/"),
        source=source,
        sibling="packages/lib/src/lib/__init__.py" * workspace,
        manifests=("pyproject.toml", "uv.lock", "poetry.lock"),
    )
