"""Ask git and the user's other tools a question. One that is missing or fails has no answer."""

import os
import subprocess
import tempfile
from collections.abc import Sequence

_SECONDS = 60
# A launcher must not download the tool that it stands for, nor a tool look for its own update.
_OFFLINE = {
    "COREPACK_ENABLE_NETWORK": "0",
    "GOTOOLCHAIN": "local",
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "YARN_ENABLE_TELEMETRY": "0",
}


def ask_git(root: str, *words: str, given: str = "") -> str:
    return _output(["git", "-c", "core.fsmonitor=false", *words], root, given)


def ask_tool(*command: str) -> str:
    """From an empty folder: in a repository, a tool may load plugins that the repository names."""
    with tempfile.TemporaryDirectory(prefix="seisin-init-") as folder:
        return _output(command, folder, "")


def _output(command: Sequence[str], folder: str, given: str) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | _OFFLINE,
            input=os.fsencode(given),
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout)
