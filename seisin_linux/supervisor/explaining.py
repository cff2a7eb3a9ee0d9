"""One verdict for any action: what `explain`, the desk and the Python API all ask."""

from ..agents.servers import judge_server
from ..policy.errors import Refusal
from ..policy.hosts import judge_connect
from ..policy.table import quoted
from ..policy.verdict import Rules, Verdict

ON_FILES = ("read", "write")


def judge(rules: Rules, action: str, target: str) -> Verdict:
    """For an action on a file, `target` is a real path."""
    if action in ON_FILES:
        return rules.judge(action, target)
    if action == "connect":
        return judge_connect(rules, target)
    if action == "mcp":
        return judge_server(rules.role, target)
    raise Refusal(f"{quoted(action)} is not an action", "use read, write, connect or mcp")
