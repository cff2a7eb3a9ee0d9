"""One verdict for any action: what `explain`, the control socket and the Python API all ask."""

from ..agents.servers import judge_server
from ..base.errors import Refusal
from ..base.text import quoted
from ..policy.rules.connections import judge_connect
from ..policy.rules.verdict import Rules, Verdict

ON_FILES = ("read", "write")


def judge(rules: Rules, action: str, target: str) -> Verdict:
    """For an action on a file, `target` is a real path."""
    if action in ON_FILES:
        return rules.judge("read" if action == "read" else "write", target)
    if action == "connect":
        return judge_connect(rules, target)
    if action == "mcp":
        return judge_server(rules.role, target)
    raise Refusal(f"{quoted(action)} is not an action", "use read, write, connect or mcp")
