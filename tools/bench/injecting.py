"""What an injected key costs: on a kept connection, before a stream's first event, in memory."""

import json
import re
import statistics
import subprocess
from functools import partial
from pathlib import Path

from tests.lab import BLOCK, Lab
from tests.sandbox.inject.support import FILES, POLICY, Issuer, serve
from tests.support import SHOP
from tools.bench.sampling import Row, interleave, output_of, ratio_row, spread, wall_ms

CLIENT = """
import http.client, json, os, statistics, time
def connect():
    if "https_proxy" not in os.environ:
        return http.client.HTTPSConnection("good.test")
    connection = http.client.HTTPSConnection(os.environ["https_proxy"].removeprefix("http://"))
    connection.set_tunnel("good.test")
    return connection
one, other, login = connect(), connect(), {"Authorization": os.environ.get("TOKEN", "none")}
def first_bytes(path):
    start = time.perf_counter()
    one.request("POST", path, b"x" * 1000, login)
    answer = one.getresponse()
    answer.read1()
    took = (time.perf_counter() - start) * 1000
    if path == "/stream":
        other.request("GET", "/proceed")
        other.getresponse().read()
    answer.read()
    return took
print(json.dumps({p: statistics.median(first_bytes(p) for _ in range(100)) for p in ("/hello", "/stream")}))
"""  # noqa: E501
GIGABYTE = 10**9


def injecting(arena, rounds):
    repo = arena.repo(POLICY, FILES)
    issuer = Issuer(repo.base)
    repo.env["SSL_CERT_FILE"] = str(issuer.file)
    with Lab(repo.base) as lab:
        serve(lab, 443, issuer.serving())
        yield from _delays(repo, rounds)
        yield _download(repo)
    yield from _launches(arena, repo, rounds)


def _in_a_run(repo, *argv, role="web"):
    return [repo.command, "run", role, "--quiet", "--", *argv]


def _delays(repo, rounds):
    def medians(argv):
        return json.loads(output_of(repo, argv))

    client = [repo.python, "-Bc", CLIENT]
    ways = {"direct": client, "injected": _in_a_run(repo, *client)}
    samples = interleave({name: partial(medians, argv) for name, argv in ways.items()}, rounds)
    for path, what, limit in ("/hello", "a request", 2), ("/stream", "a stream's first event", 5):
        pairs = zip(samples["injected"], samples["direct"], strict=True)
        gains = [ours[path] - theirs[path] for ours, theirs in pairs]
        yield Row(
            f"what an injected key adds to {what} on a kept connection",
            f"{spread(gains, 2)} ms",
            f"under {limit} ms",
            statistics.median(gains) < limit,
        )


def _download(repo):
    blocks = GIGABYTE // len(BLOCK) + 1
    report = "'%{size_download} %{speed_download}\\n'"
    script = f"curl -fsS -o /dev/null -w {report} https://good.test/blocks/{blocks}; read end"
    run = repo.start(*_in_a_run(repo, "sh", "-c", script)[1:], stdin=subprocess.PIPE)
    size, speed = map(int, run.stdout.readline().split())
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[1])
    run.communicate("\n")
    megabytes = peak * 1024 / 1e6
    return Row(
        "the supervisor's peak over a 1 GB download from a host that gets a key",
        f"{megabytes:.0f} MB, at {speed / 1e6:.0f} MB/s",
        "under 60 MB",
        size >= GIGABYTE and megabytes < 60,
    )


def _launches(arena, injected, rounds):
    repos = {
        "plain": (arena.repo(), "frontend"),
        "unused": (arena.repo(f'[runtime]\nmodel_key = "inject"\n{SHOP}'), "frontend"),
        "given": (arena.repo(POLICY.partition("key_mode")[0], FILES), "web"),
        "injected": (injected, "web"),
    }
    launches = {
        name: partial(wall_ms, repo, _in_a_run(repo, "true", role=role))
        for name, (repo, role) in repos.items()
    }
    samples = interleave(launches, 5 * rounds)
    measure = "launch with `model_key` and no key to inject, against without"
    yield ratio_row(measure, samples, "unused", "plain", 1.05)
    gains = [a - b for a, b in zip(samples["injected"], samples["given"], strict=True)]
    yield Row("what injecting a key adds to a launch", f"{spread(gains)} ms")
