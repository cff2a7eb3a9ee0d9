"""What it costs to start: a run, and a hook call in one."""

import json
from functools import partial

from tests.support import SHOP
from tools.bench.arena import PEERS, many_files, wrapped
from tools.bench.sampling import Comparison, interleave, output_of, ratio_row, wall_ms

US = "seisin-linux"
PYTHON = "python -c pass"
HOOK = """
import json, subprocess, sys, time
event = {"hook_event_name": "PreToolUse", "tool_name": "Edit", "cwd": ".", "tool_input": {"file_path": "src/web/a"}}
samples = {"hook": [], "python": []}
for _ in range(int(sys.argv[1]) + 1):
    for name, argv in (("hook", ["seisin-linux", "hook", "claude"]), ("python", [sys.executable, "-c", "pass"])):
        start = time.perf_counter()
        subprocess.run(argv, input=json.dumps(event).encode(), check=True)
        samples[name].append(time.perf_counter() - start)
print(json.dumps({name: values[1:] for name, values in samples.items()}))
"""  # noqa: E501


def launching(repo, contender=US):
    return lambda: wall_ms(repo, wrapped(repo, contender, ["true"]))


def launch(arena, rounds):
    repo = arena.repo()
    contenders = {PYTHON: partial(wall_ms, repo, [repo.python, "-c", "pass"])}
    contenders |= {name: launching(repo, name) for name in (US, *PEERS)}
    contenders[f"{US}, no root"] = launching(arena.repo(user=True))
    samples = interleave(contenders, 5 * rounds, PEERS)
    yield Comparison("launch", "ms", samples)
    for peer, limit, target in [
        ("srt", 0.25, None),
        ("sandlock", 1, "below 1"),
        ("nono", 1, "below 1"),
        (PYTHON, 5, None),
    ]:
        yield ratio_row(f"launch with eBPF, against `{peer}`", samples, US, peer, limit, target)


def hook(arena, rounds):
    repo = arena.repo()
    argv = wrapped(repo, US, [repo.python, "-Bc", HOOK, str(5 * rounds)])
    samples = json.loads(output_of(repo, argv))
    yield ratio_row(f"one hook call, against `{PYTHON}`", samples, "hook", "python", 2)


def scale(arena, rounds):
    denials = arena.compile("denials")

    def with_roles(count):
        roles = (
            f'[roles.r{n}]\nwrites = ["lib/r{n}/**", "docs/r{n}.md"]\n' for n in range(count - 2)
        )
        return arena.repo(SHOP + "".join(roles))

    def with_rows(count):
        repo = arena.repo()
        output_of(repo, wrapped(repo, f"{US} --no-broker", [denials, str(count), "40000"]))
        return repo

    kinds = {
        "files": (lambda count: arena.repo(files=many_files(count)), 2_000),
        "roles": (with_roles, 10),
        "journal rows": (with_rows, 20_000),
    }
    for kind, (make, size) in kinds.items():
        samples = interleave({n: launching(make(n)) for n in (size, 10 * size)}, 5 * rounds)
        measure = f"launch with {10 * size:,} {kind}, against {size:,}"
        yield ratio_row(measure, samples, 10 * size, size, 1.2)
