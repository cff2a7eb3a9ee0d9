"""Time an agent's stop hook after a compensation, in a repository of 200,000 files.

python -m tools.compensation.stop [FOLDER]

A FOLDER is kept, so that a second measurement need not fill it again.
"""

import json
import shlex
import sys
import tempfile
import time

from tests.compensation.shop import DIVIDED, FILES, POLICY
from tests.support import Repo
from tools.bench.arena import many_files

HALF = 100_000


def hook(event, **fields):
    payload = json.dumps({"hook_event_name": event, "session_id": str(time.time()), **fields})
    return f"echo {shlex.quote(payload)} | seisin-linux hook claude"


def measure(folder):
    repo = Repo(folder)
    if not (repo.root / "seisin.toml").exists():
        repo.write(many_files(HALF, "web/many") | many_files(HALF, "api/many"))
    repo.write({"seisin.toml": POLICY, **FILES})
    if repo.call("git", "rev-parse", "HEAD").returncode:
        repo.commit_all()
    steps = (
        hook("SessionStart") + " > /dev/null",
        hook("PreToolUse", tool_name="Bash", tool_input={"command": "true"}, cwd=str(repo.root)),
        f"printf %s {shlex.quote(DIVIDED['web/cart.py'])} > web/cart.py",
        "start=$(date +%s%N)",
        hook("Stop"),
        'echo "the stop hook took $((($(date +%s%N) - start) / 1000000)) ms"',
    )
    done = repo.sh("frontend", "\n".join(steps))
    print(done.stdout, done.stderr, sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        measure(sys.argv[1] if sys.argv[1:] else scratch)
