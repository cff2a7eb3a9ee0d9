"""What a guest boots from: its kernel, an initramfs, its headers, and a root for arm64."""

import importlib.metadata
import lzma
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tools.guests.debian import cached, closure, depends, merge_usr, output, unpack
from tools.guests.kernels import ARM64

MODULES = (
    *("virtio_pci", "virtio-rng", "9pnet_virtio", "9p", "overlay"),
    *("unix_diag", "tcp_diag", "udp_diag", "dummy", "veth"),
)
ARM64_PACKAGES = (
    *("base-files", "bash", "busybox-static", "coreutils", "dash", "findutils", "git", "grep"),
    *("iproute2", "libbpf1", "libc-bin", "mount", "nodejs", "python3", "sed", "util-linux"),
)
# The pure-Python packages are the host's; these have compiled parts.
ARM64_WHEELS = (
    "hypothesis",
    *("psutil", "pydantic-core", "rpds-py", "tree-sitter", "tree-sitter-javascript"),
    *("tree-sitter-python", "tree-sitter-typescript"),
)
ARM64_VENV = "/opt/venv"
SITE_PACKAGES = "lib/python3.11/site-packages"


def kernel(guest):
    """A folder that holds boot/vmlinuz-*, the modules and a static busybox."""

    def build(root):
        image = depends(guest.archive, guest.package, "linux-image-")
        unwanted = [f"--exclude=*/kernel/{name}" for name in ("drivers/gpu", "sound")]
        unpack(guest.archive, [*image, "busybox-static"], root, *unwanted)
        _keep_modules(root)

    return cached(f"{guest.package}-{guest.archive.suite}", build)


def _keep_modules(root):
    """Leave only MODULES and what they depend on, numbered in the order to load them."""
    files = {_module_name(path.name): path for path in root.rglob("*.ko*") if path.is_file()}
    ordered = {}

    def add(name):
        # A module with no file is built in.
        if name in files and name not in ordered:
            data = files[name].read_bytes()
            data = lzma.decompress(data) if files[name].suffix == ".xz" else data
            for needed in re.search(rb"depends=([^\0]*)", data)[1].decode().split(","):
                add(_module_name(needed))
            ordered[name] = data

    for name in MODULES:
        add(_module_name(name))
    (root / "modules").mkdir()
    for index, (name, data) in enumerate(ordered.items()):
        (root / f"modules/{index:02}-{name}.ko").write_bytes(data)
    for folder in ("lib", "usr"):
        shutil.rmtree(root / folder, ignore_errors=True)


def _module_name(file_name):
    return file_name.partition(".")[0].replace("-", "_")


def write_initramfs(guest, folder):
    """Write `folder`/initramfs from the guest's modules and the script `init`."""
    root = kernel(guest)
    with open(folder / "initramfs", "wb") as archive:
        modules = sorted(f"modules/{path.name}" for path in (root / "modules").iterdir())
        # The kernel unpacks concatenated archives one after another.
        parts = {root: ["bin", "bin/busybox", "modules", *modules], Path(__file__).parent: ["init"]}
        for source, names in parts.items():
            pack = ["cpio", "--quiet", "--create", "--format=newc", "--owner=0:0"]
            names = "\n".join(names).encode()
            subprocess.run(pack, input=names, stdout=archive, cwd=source, check=True)
    return folder / "initramfs"


def headers(guest):
    """A layer to lay over the root, with the kernel's headers where BCC looks for them."""

    def build(root):
        merge_usr(root)
        (package,) = depends(guest.archive, guest.headers, "linux-headers-")
        unpack(guest.archive, [package, *depends(guest.archive, package, "linux-headers-")], root)

    return cached(guest.headers, build)


def arm64_root():
    """Debian for arm64, with a virtual environment that holds the compiled packages."""

    def build(root):
        merge_usr(root)
        unwanted = [f"--exclude=./usr/share/{name}" for name in ("doc", "locale", "man")]
        unpack(ARM64, closure(ARM64, ARM64_PACKAGES), root, *unwanted)
        # The packages' own scripts cannot run here, and would have made these.
        (root / "etc/passwd").write_text(
            "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/sh\n"
        )
        (root / "etc/group").write_text("root:x:0:\ntty:x:5:\nnogroup:x:65534:\n")
        (root / "etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
        library = root / "usr/lib/python3.11"
        output("/usr/bin/python3", "-m", "compileall", "-q", "-s", root, "-p", "/", library)
        _make_venv(root / ARM64_VENV.lstrip("/"))

    return cached("root-arm64", build)


def _make_venv(venv):
    packages = venv / SITE_PACKAGES
    packages.mkdir(parents=True)
    (venv / "bin").mkdir()
    (venv / "pyvenv.cfg").write_text("home = /usr/bin\n")
    for name in ("python", "python3"):
        (venv / "bin" / name).symlink_to("/usr/bin/python3")
    for name in ("seisin-linux", "pytest"):
        body = (Path(sys.prefix) / "bin" / name).read_text().partition("\n")[2]
        (venv / "bin" / name).write_text(f"#!{ARM64_VENV}/bin/python\n{body}")
        (venv / "bin" / name).chmod(0o755)
    pins = [f"{name}=={importlib.metadata.version(name)}" for name in ARM64_WHEELS]
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_28", "_2_34")]
    flags = ("--no-deps", "--only-binary=:all:", *platforms, "--target", packages)
    output(*_pip(), "install", *flags, *pins)


def _pip():
    """The pip that python3-venv brings: an environment made by uv has none of its own."""
    return "/usr/bin/python3", next(Path("/usr/share/python-wheels").glob("pip-*.whl")) / "pip"
