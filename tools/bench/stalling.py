"""What calls that take long cost the supervisor, and the run's other calls."""

import subprocess
import time

import psutil

from tests.support import SHOP
from tools.bench.arena import wrapped
from tools.bench.sampling import Row, output_of
from tools.bench.working import US, WITH_AN_EXCEPTION

SECONDS = 5
WAITERS = "for n in $(seq 50); do mkfifo src/web/$n; true > src/web/$n & done; echo; read end"
WILDCARD = SHOP.replace('web/**"]', 'web/**"]\nnever_writes = ["**/*.lock"]')
RENAME = """
import os, time
start = time.perf_counter()
if not (child := os.fork()):
    os.rename("src/web/large", "src/web/moved")
    os._exit(0)
longest = 0
while not os.waitpid(child, os.WNOHANG)[0]:
    before = time.perf_counter()
    open("src/web/other", "w").close()
    longest = max(longest, time.perf_counter() - before)
    time.sleep(0.01)
assert os.path.isdir("src/web/moved")
print(longest, time.perf_counter() - start)
"""


def fifos(arena, rounds):
    """Only an open that the broker does itself waits there, so the FIFOs are opened to write."""
    repo = arena.repo(WITH_AN_EXCEPTION, {"src/web/shut/": ""})
    run = repo.start("run", "frontend", "--", "sh", "-c", WAITERS, stdin=subprocess.PIPE)
    run.stdout.readline()
    time.sleep(SECONDS)
    supervisor = psutil.Process(run.pid)
    assert supervisor.num_threads() > 50
    supervisor.cpu_percent()
    time.sleep(SECONDS)
    load = supervisor.cpu_percent()
    run.communicate("\n")
    figure = f"{load:.1f}% of a core"
    yield Row("50 processes that have waited 5 s on FIFOs", figure, "no polling", load == 0)


def renaming(arena, rounds):
    files = {f"src/web/large/d{n // 100}/f{n}.js": "" for n in range(100_000)}
    repo = arena.repo(WILDCARD, files)
    repo.call("sync")
    argv = wrapped(repo, US, [repo.python, "-Bc", RENAME])
    longest, whole = map(float, output_of(repo, argv).split())
    yield Row(
        "the longest other call, while 100,000 files are renamed under a wildcard exception",
        f"{longest * 1000:.0f} ms, in a rename of {whole:.1f} s",
        "under 100 ms",
        longest < 0.1,
    )
