"""Ask git and the user's other tools a question. One that is missing or fails has no answer."""

import os
import subprocess
from collections.abc import Sequence

from ....policy.rules.paths import within

_SECONDS = 60
# A launcher must not download the tool that it stands for, nor a tool look for its own update.
_OFFLINE = {
    "COREPACK_ENABLE_NETWORK": "0",
    "GOTOOLCHAIN": "local",
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "YARN_ENABLE_TELEMETRY": "0",
}


def ask_git(root: str, *words: str) -> str:
    return _output(["git", "-c", "core.fsmonitor=false", *words], root, folder=root)


def ask_tool(root: str, *command: str) -> str:
    """Asked in `/`: a tool loads plugins that its folder, or one above it such as /tmp, names."""
    return _output(command, root, folder="/")


def _output(command: Sequence[str], root: str, folder: str) -> str:
    # Roles write the repository's .venv and node_modules, so no program is taken from there.
    outside = (
        entry
        for entry in os.get_exec_path()
        if os.path.isabs(entry) and not within(os.path.realpath(entry), os.path.realpath(root))
    )
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | _OFFLINE | {"PATH": ":".join(outside) or os.defpath},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout)
