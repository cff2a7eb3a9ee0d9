"""Which MCP servers a role may use. Only the hook checks this: the kernel sees no tool names."""

import re

from ..policy.rules.model import Role
from ..policy.rules.verdict import Verdict
from .adapter import MCP_SERVER


def judge_server(role: Role, server: str) -> Verdict:
    if role.mcp is None or _plain(server) in map(_plain, (MCP_SERVER, *role.mcp)):
        return Verdict(True, "listed")
    return Verdict(False, "unlisted")


def _plain(name: str) -> str:
    """Agents put `_` for the characters that a tool's name may not hold."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)
