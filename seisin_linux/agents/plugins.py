"""Agents that load JavaScript in place of hooks.

Such an agent's folder has a `plugin.js`. It is given to the agent behind `plugins.js`, which holds
the exchange with the control socket.
"""

import os

from ..base.errors import Refusal
from .adapter import Adapter, HookEvent, Json

_MARK = "// Written by seisin-linux."


class Plugin(Adapter):
    def render(self, event: HookEvent, text: str) -> Json:
        return {"text": text}

    def wired(self, text: str | None, path: str) -> str:
        if text is not None and not text.startswith(_MARK):
            raise Refusal("this file is not ours", "give it another name", file=path)
        return source(self.name, "plugin.js")

    def unwired(self, text: str, path: str) -> str | None:
        return None if text.startswith(_MARK) else text


def source(agent: str, name: str) -> str:
    """A script of the agent's folder, made whole."""
    return _read("plugins.js") + _read(f"{agent}/{name}")


def _read(name: str) -> str:
    with open(f"{os.path.dirname(__file__)}/{name}", encoding="utf-8") as file:
        return file.read()
