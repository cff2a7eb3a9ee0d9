"""Steady work for a long time, while one process's memory and descriptors are sampled.

python -m tools.bench.soak [MINUTES] [FLAGS…]         one run, and its supervisor
python -m tools.bench.soak team [MINUTES] [FLAGS…]    roles that hand off, and their team
"""

import itertools
import json
import math
import os
import signal
import sys
import tempfile
import time
from collections import Counter

import psutil

from tests.support import SHOP
from tools.bench.arena import Arena

# Served and continued calls, temporary names, distinct denials, the control socket and the proxy.
WORK = """
n=0; echo 0 > NOTES.md
while :; do
    n=$((n + 1))
    mkdir src/web/$n && echo x > src/web/$n/a && chmod 600 src/web/$n/a && rm -r src/web/$n
    sed -i s/^/x/ NOTES.md && echo > NOTES.md
    for k in 1 2 3 4 5 6 7 8 9; do true > src/api/$n-$k; done
    chmod 0 src/api
    if [ $((n % 10)) = 0 ]; then
        curl -s http://h$n.invalid/
        echo '{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {}}' | seisin-linux hook claude
    fi
    sleep 0.5
done > /dev/null 2>&1
"""  # noqa: E501

ROLES = 12  # so that each stays below its limit of handoffs in an hour
PAUSE = 30  # seconds between two tasks
# A task is handed to the next role. Every other role hands a part of it on, and waits for that.
AGENT = f"""\
set -e
me=$1 next=$((($1 + 1) % {ROLES}))
cat > /dev/null
echo "count = $(date +%s%N)" > r$me/count.py
git commit -qam "Count in r$me"
if [ "$2" = task ]; then
    touch r$next/count.py || seisin-linux handoff r$next/count.py --reason "from $$"
elif [ "$SEISIN_HANDOFF" ]; then
    if [ $((me % 2)) = 1 ]; then
        seisin-linux handoff r$next/count.py --wait --reason "a part, from $$"
    fi
    seisin-linux handoffs done "$SEISIN_HANDOFF" --note counted
fi
"""
ROLE = """\
[roles.r{0}]
writes = ["r{0}/**"]
commit = "own"
agent = ["sh", "agent.sh", "{0}"]
accepts = ["r{1}"]
"""
TESTED = 'test = ["true"]\n'  # for one role only: a proof with tests costs seconds


def sample(pid, minutes, wait=time.sleep):
    process = psutil.Process(pid)
    print("minute  resident MB  of it heap  descriptors  threads  CPU s  with all runs")
    for minute in range(1, math.ceil(minutes) + 1):
        wait(60 * min(1, minutes))
        memory, times = process.memory_info(), process.cpu_times()
        sizes = f"{memory.rss / 1e6:11.1f}  {(memory.rss - memory.shared) / 1e6:10.1f}"
        counts = f"{process.num_fds():11}  {process.num_threads():7}"
        used = f"{sum(times[:2]):5.0f}  {sum(times[:4]) + sum(os.times()[2:4]):13.0f}"
        print(f"{minute:6}  {sizes}  {counts}  {used}", flush=True)


def one_run(arena, minutes, flags):
    repo = arena.repo(SHOP.replace('web/**"', 'web/**", "*.md"'))
    run = repo.start("run", "frontend", "--quiet", *flags, "--", "sh", "-c", WORK)
    sample(run.pid, minutes)
    run.terminate()
    run.communicate()
    print(repo.cli("log", "runs").stdout, repo.cli("log", "verify").stdout)
    repo.close()


def team(arena, minutes, flags):
    policy = "".join(ROLE.format(n, (n - 1) % ROLES) for n in range(ROLES)) + TESTED
    files = {f"r{n}/count.py": "count = 0\n" for n in range(ROLES)}
    repo = arena.repo(policy, files | {"agent.sh": AGENT})
    repo.commit_all()
    repo.git("config", "user.name", "test")
    repo.git("config", "user.email", "test@example.invalid")
    senders = (str(5 * turn % ROLES) for turn in itertools.count())

    def give_tasks(seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 1:
            due, me = time.monotonic() + min(PAUSE, left), next(senders)
            done = repo.cli("run", f"r{me}", "--", "sh", "agent.sh", me, "task")
            if done.returncode:
                print(done.stderr, file=sys.stderr)
            time.sleep(max(0, due - time.monotonic()))

    with open(repo.base / "progress", "w") as progress:
        budget = ("--max-runs", 100_000, "--max-time", f"{math.ceil(minutes) + 10}m")
        working = repo.start("team", "--json", *budget, *flags, stderr=progress)
    try:
        sample(working.pid, minutes, give_tasks)
    finally:
        working.send_signal(signal.SIGTERM)
    summary = json.loads(working.communicate()[0])
    print("runs:", dict(Counter(f"{run['purpose']} {run['outcome']}" for run in summary["runs"])))
    print("handoffs:", dict(Counter(handoff["status"] for handoff in summary["handoffs"])))
    print("findings:", dict(Counter(finding["verdict"] for finding in summary["findings"])))
    print(*summary["problems"], repo.cli("log", "verify").stdout, sep="\n")
    repo.close()


def main(words):
    soak = team if words[:1] == ["team"] else one_run
    minutes, *flags = words[soak is team :] or ["60"]
    with tempfile.TemporaryDirectory(prefix="seisin-soak-", dir="/var/tmp") as folder:
        soak(Arena(folder), float(minutes), flags)


if __name__ == "__main__":
    main(sys.argv[1:])
