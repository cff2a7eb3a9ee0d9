"""What it costs to work confined. These are timed inside the sandbox, without the launch."""

import itertools

from tests.support import SHOP
from tools.bench.arena import PEERS, many_files, source_of, wrapped, write_archive
from tools.bench.sampling import (
    Comparison,
    Row,
    interleave,
    output_of,
    ratio_row,
    spread,
    timed_inside,
)

US, FREE = "seisin-linux", "unconfined"
KEYS = '[keys]\ndir = ".secrets"\n'
ISOLATED = '[runtime]\nisolate = "credentials"\n'
WITH_AN_EXCEPTION = SHOP.replace('web/**"]', 'web/**"]\nnever_writes = ["src/web/shut/**"]')
UNPACK = "mkdir {0}; tar -xf files.tar --no-same-owner --no-same-permissions -C {0}"
C_BUILD = "cd src/web/lua; rm -f *.o lua; make -f build.mk -j2"
MAKEFILE = "lua: $(patsubst %.c,%.o,$(wildcard l*.c))\n\tcc -o $@ $^ -lm\nCFLAGS = -O1\n"


def sampling(repo, contender, argv, denied=""):
    return lambda: float(output_of(repo, wrapped(repo, contender, argv, denied)))


def opening(arena, rounds):
    repo = arena.repo(files={"src/api/prices.js": ""})
    argv = [arena.compile("opens"), "src/api/prices.js"]
    contenders = {name: sampling(repo, name, argv) for name in (FREE, US, *PEERS)}
    samples = interleave(contenders, rounds, PEERS)
    yield Comparison("open for reading", "ns", samples)
    yield ratio_row("an allowed open for reading, against unconfined", samples, US, FREE, 1.3)


def _under(folder, files):
    return {f"src/web/{folder}/{name}": content for name, content in files.items()}


def lua_sources():
    return _under("lua", source_of("lupa", "2.4", "third-party/lua54/") | {"build.mk": MAKEFILE})


def real_work(arena, rounds):
    suite = _under("suite", source_of("toolz", "1.0.0"))
    # Each: the files, the script, and whether it is also measured beside a key folder.
    workloads = {
        "C build": (lua_sources(), C_BUILD, True),
        "pytest suite": (suite, "cd src/web/suite; python -m pytest -q toolz/tests", True),
        "`git status`": (many_files(20_000), "for i in $(seq 20); do git status; done", False),
        "`rg`": (many_files(20_000), "for i in $(seq 5); do rg -c 12345 .; done", False),
    }
    for name, (files, script, beside_keys) in workloads.items():
        argv = timed_inside(f"export GIT_OPTIONAL_LOCKS=0; {script}")
        root = arena.repo(files=files)
        user = arena.repo(files=files | {"hidden.toml": ISOLATED + SHOP}, user=True)
        for repo in (root, user):
            repo.commit_all()
            repo.call("sh", "-c", "sleep 1.1; touch .git/index; git status")  # no racy entries
        contenders = {FREE: sampling(root, FREE, argv), US: sampling(root, US, argv)}
        contenders |= {"free user": sampling(user, FREE, argv), "user": sampling(user, US, argv)}
        if beside_keys:
            root.write({"keys.toml": KEYS + SHOP, ".secrets/key": "key"})
            contenders["keys"] = sampling(root, f"{US} --policy keys.toml", argv)
        else:
            contenders["hidden"] = sampling(user, f"{US} --policy hidden.toml", argv)
        samples = interleave(contenders, rounds)
        yield ratio_row(f"{name} with root, against unconfined", samples, US, FREE, 1.05)
        yield ratio_row(
            f"{name} without root, against unconfined", samples, "user", "free user", 1.05
        )
        if beside_keys:
            yield ratio_row(
                f"{name} beside a key folder, against unconfined", samples, "keys", FREE, 1.1
            )
        else:
            ratios = [a / b for a, b in zip(samples["hidden"], samples["free user"], strict=True)]
            yield Row(f"{name} with credentials hidden, as `init` proposes", spread(ratios, 2))


def generating(arena, rounds):
    """As an install does, a role fills a generated folder inside another role's territory."""
    repo = arena.repo('[runtime]\ngenerated = ["**/node_modules/**"]\n' + SHOP, user=True)
    repo.write({"src/api/node_modules/": ""})
    write_archive(repo)
    numbers = itertools.count()

    def sample(contender):
        repo.call("sync")
        argv = timed_inside(UNPACK.format(f"src/api/node_modules/out{next(numbers)}"))
        return sampling(repo, contender, argv)()

    samples = interleave({n: lambda n=n: sample(n) for n in (FREE, US)}, max(3, rounds // 2))
    measure = "unpacking 20,000 generated files, against unconfined"
    yield Row(measure, spread([a / b for a, b in zip(samples[US], samples[FREE], strict=True)], 2))
