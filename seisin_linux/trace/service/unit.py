"""Installs the tracer service as a systemd unit, and removes it."""

import os
import stat
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ...base.errors import Refusal
from ...base.installation import PACKAGE
from ...base.text import printable
from ..settings import DEFAULT_CACHE, DEFAULT_SOCKET

NAME = "seisin-linux-tracer.service"
_UNIT = Path("etc/systemd/system", NAME)
_WANTED = Path("etc/systemd/system/multi-user.target.wants", NAME)
_PACKAGE = Path(PACKAGE).resolve()

_TEXT = """\
[Unit]
Description=eBPF tracing of seisin-linux runs for users without root

[Service]
Type=notify
ExecStart="{python}" -IB -m seisin_linux service serve --runs-per-user {runs_per_user}
Restart=on-failure
RuntimeDirectory={socket_folder} {cache_folder}
LimitNOFILE=8192
TasksMax=300
MemoryMax=4G
UMask=0077

CapabilityBoundingSet=CAP_BPF CAP_PERFMON
NoNewPrivileges=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service bpf pidfd_open
SystemCallErrorNumber=EPERM
RestrictAddressFamilies=AF_UNIX
PrivateNetwork=yes
IPAddressDeny=any
ProtectSystem=strict
ProtectHome={protect_home}
PrivateTmp=yes
PrivateDevices=yes
PrivateIPC=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
LockPersonality=yes
MemoryDenyWriteExecute=yes
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes

[Install]
WantedBy=multi-user.target
"""


def unit_text(python: str, runs_per_user: int, code: list[Path]) -> str:
    if not python.isprintable() or set(python) & set("\"'\\$"):
        cause = f"systemd cannot start a program at {printable(python)}"
        raise Refusal(cause, "install seisin-linux under a plain path, such as /opt/seisin-linux")
    in_home = any(path.is_relative_to(home) for path in code for home in ("/root", "/home"))
    return _TEXT.format(
        python=python.replace("%", "%%"),
        runs_per_user=runs_per_user,
        socket_folder=Path(DEFAULT_SOCKET).parent.name,
        cache_folder=Path(DEFAULT_CACHE).name,
        protect_home="read-only" if in_home else "yes",
    )


def install(root: Path, runs_per_user: int) -> str:
    """Write and enable the unit under `root`, and start it if that is the running system."""
    _require_systemd(root)
    code = _code()
    if (path := first_unsafe(code)) is not None:
        raise Refusal(
            f"the service would run as root from {printable(str(path))}, which others can change",
            "install a copy that only root can write: sudo python3 -m venv /opt/seisin-linux, "
            "install seisin-linux there with its pip, and run this command from that copy",
        )
    text = unit_text(sys.executable, runs_per_user, code)
    try:
        (root / _WANTED).parent.mkdir(parents=True, exist_ok=True)
        (root / _UNIT).write_text(text)
        (root / _UNIT).chmod(0o644)
        (root / _WANTED).unlink(missing_ok=True)
        (root / _WANTED).symlink_to("/" / _UNIT)
    except OSError as error:
        raise _cannot_change(error) from None
    if not _is_running_system(root):
        return f"installed and enabled {root / _UNIT}"
    _systemctl("daemon-reload")
    _systemctl("restart", NAME)
    return f"installed and started {NAME}"


def uninstall(root: Path) -> str:
    if not (root / _UNIT).exists():
        return "the tracer service is not installed"
    running = _is_running_system(root) and _has_systemd()
    if running:
        _systemctl("stop", NAME)
    try:
        (root / _WANTED).unlink(missing_ok=True)
        (root / _UNIT).unlink()
    except OSError as error:
        raise _cannot_change(error) from None
    if running:
        _systemctl("daemon-reload")
    return f"removed {root / _UNIT}"


def _code() -> list[Path]:
    """All that the service's Python may load: itself, its settings, and its import path."""
    listing = [sys.executable, "-IBc", "import sys; print(*sys.path, sep='\\n')"]
    imports = subprocess.run(listing, capture_output=True, text=True, check=True).stdout
    settings = Path(sys.prefix, "pyvenv.cfg")
    return [Path(sys.executable), settings, _PACKAGE, *map(Path, imports.splitlines())]


def first_unsafe(code: list[Path]) -> Path | None:
    """A path through which someone other than root could change `code`."""
    for top in code:
        for path in _way_to(top):
            if _others_can_write(path, sticky_is_safe=top.exists() and path != top):
                return path
        for folder, folders, files in os.walk(top):
            for path in (Path(folder, name) for name in folders + files):
                way = _way_to(path) if path.is_symlink() else [path]
                if any(_others_can_write(step, sticky_is_safe=step != path) for step in way):
                    return path
    return None


def _way_to(path: Path, links: int = 40) -> Iterator[Path]:
    """Each folder and link that resolving `path` passes, and the path itself."""
    for step in [*reversed(path.parents), path]:
        yield step
        if links and step.is_symlink():
            yield from _way_to(step.parent.resolve() / step.readlink(), links - 1)


def _others_can_write(path: Path, *, sticky_is_safe: bool) -> bool:
    try:
        status = path.lstat()
    except OSError:
        return False
    if status.st_uid != 0:
        return True
    if stat.S_ISLNK(status.st_mode) or (sticky_is_safe and status.st_mode & stat.S_ISVTX):
        return False
    return bool(status.st_mode & (0o022 if status.st_gid else 0o002))


def _is_running_system(root: Path) -> bool:
    return root.resolve() == Path("/")


def _has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")


def _require_systemd(root: Path) -> None:
    if _is_running_system(root) and not _has_systemd():
        fix = "have your init system run, as root: seisin-linux service serve"
        raise Refusal("systemd is not running here", fix)


def _systemctl(*arguments: str) -> None:
    done = subprocess.run(["systemctl", *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        cause = f"systemctl {arguments[0]} failed: {done.stderr.strip()}"
        raise Refusal(cause, f"run with sudo; for details: journalctl -u {NAME}")


def _cannot_change(error: OSError) -> Refusal:
    fix = "run with sudo" if isinstance(error, PermissionError) else "check the --root folder"
    return Refusal(f"cannot change the unit: {error.strerror}", fix, file=error.filename)
