"""Registries for npm, Python, cargo, Go and Maven, as static files that a web server can serve.

Each has the packages `greeting` and `farewell`.
"""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from importlib import metadata

HOST = "good.test"
URL = f"https://{HOST}"
WORDS = {"greeting": "hello", "farewell": "goodbye"}
PYTEST_AND_ITS_NEEDS = ("pytest", "iniconfig", "packaging", "pluggy", "pygments")
# Published packages often carry their authors' settings, under names that are protected elsewhere.
STRAYS = {
    ".claude/settings.json": "{}",
    ".vscode/settings.json": "{}",
    "CLAUDE.md": "",
    ".envrc": "",
}


def publish(site, tools):
    for name, word in WORDS.items():
        _npm(site / "npm", name, word)
        _wheel(site / "simple", name, word)
        _crate(site / "cargo", name, word)
        _go_module(site / "go", name, word)
    _wheel(site / "simple", "colorama", "")  # a lock file names what pytest needs on Windows
    for name in PYTEST_AND_ITS_NEEDS:
        _wheel_of_installed(site / "simple", metadata.distribution(name))
    installed = [str(path) for path in tools.glob("python/lib/*/site-packages")]
    _wheel_of_installed(
        site / "simple", *metadata.distributions(name="poetry-core", path=installed)
    )
    (site / "maven").symlink_to("/usr/share/maven-repo")


def certify(folder):
    """Make an authority, `ca.pem`, and with it the registry's `server.pem` and `server.key`."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    script = f"""
        {request} -subj /CN=authority -addext keyUsage=keyCertSign -keyout ca.key -out ca.pem
        {request} -subj /CN={HOST} -CA ca.pem -CAkey ca.key -keyout server.key -out server.pem \
            -addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE"""
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)


def _put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def _tarball(top, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size, member.mode = len(text), 0o755 if text.startswith("#!") else 0o644
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def _zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def _npm(folder, name, word):
    manifest = {"name": name, "version": "1.0.0", "bin": {name: "cli.js"}}
    files = {
        "package.json": json.dumps(manifest),
        "index.js": f"module.exports = '{word}';\n",
        "cli.js": "#!/usr/bin/env node\nconsole.log(require('./index.js'));\n",
    }
    data = _tarball("package", files | STRAYS)
    _put(folder / f"-/{name}-1.0.0.tgz", data)
    dist = {
        "tarball": f"{URL}/npm/-/{name}-1.0.0.tgz",
        "shasum": hashlib.sha1(data).hexdigest(),
        "integrity": f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}",
    }
    index = {
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": manifest | {"dist": dist}},
        "time": dict.fromkeys(("created", "modified", "1.0.0"), "2020-01-01T00:00:00.000Z"),
    }
    _put(folder / name, json.dumps(index))


def _wheel(folder, name, word):
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}/__init__.py": f"WORD = '{word}'\n\ndef main():\n    print(WORD)\n",
        **{f"{name}/{stray}": text for stray, text in STRAYS.items()},
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    _put(folder / name / f"{name}-1.0-py3-none-any.whl", _zipped(files))


def _wheel_of_installed(folder, package):
    files = {
        str(file): file.read_binary()
        for file in package.files
        if not {"..", "__pycache__"} & set(file.parts)
        and file.name not in ("INSTALLER", "REQUESTED")
    }
    record = next(path for path in files if path.endswith(".dist-info/RECORD"))
    files[record] = "".join(f"{path},,\n" for path in files)
    name = package.name.lower()
    wheel = f"{name.replace('-', '_')}-{package.version}-py3-none-any.whl"
    _put(folder / name / wheel, _zipped(files))


def _crate(folder, name, word):
    files = {
        "Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": f'pub const WORD: &str = "{word}";\n',
    }
    data = _tarball(f"{name}-1.0.0", files | STRAYS)
    _put(folder / f"crates/{name}/1.0.0/download", data)
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    entry["cksum"] = hashlib.sha256(data).hexdigest()
    _put(folder / name[:2] / name[2:4] / name, json.dumps(entry))
    _put(folder / "config.json", json.dumps({"dl": f"{URL}/cargo/crates"}))


def _go_module(folder, name, word):
    module = f"{HOST}/{name}"
    files = {
        "go.mod": f"module {module}\n\ngo 1.19\n",
        "word.go": f'package {name}\n\nconst Word = "{word}"\n',
    }
    versions = folder / module / "@v"
    _put(versions / "list", "v1.0.0\n")
    _put(versions / "v1.0.0.info", '{"Version": "v1.0.0"}')
    _put(versions / "v1.0.0.mod", files["go.mod"])
    inside = {f"{module}@v1.0.0/{path}": text for path, text in (files | STRAYS).items()}
    _put(versions / "v1.0.0.zip", _zipped(inside))
