"""One long run with steady work and denials: `python -m tools.bench.soak [MINUTES] [FLAGS…]`."""

import math
import sys
import tempfile
import time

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


def main(minutes="60", *flags):
    with tempfile.TemporaryDirectory(prefix="seisin-soak-", dir="/var/tmp") as folder:
        repo = Arena(folder).repo(SHOP.replace('web/**"', 'web/**", "*.md"'))
        run = repo.start("run", "frontend", "--quiet", *flags, "--", "sh", "-c", WORK)
        supervisor = psutil.Process(run.pid)
        print("minute  resident MB  of it heap  descriptors  threads")
        for minute in range(1, math.ceil(float(minutes)) + 1):
            time.sleep(60 * min(1, float(minutes)))
            memory = supervisor.memory_info()
            sizes = f"{memory.rss / 1e6:11.1f}  {(memory.rss - memory.shared) / 1e6:10.1f}"
            counts = f"{supervisor.num_fds():11}  {supervisor.num_threads():7}"
            print(f"{minute:6}  {sizes}  {counts}", flush=True)
        run.terminate()
        run.communicate()
        print(repo.cli("log", "runs").stdout, repo.cli("log", "verify").stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
