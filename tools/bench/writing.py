"""What a trapped call costs. Writes are measured in a territory of whole folders, where the broker
continues them, and in one with an exception, where it does them itself."""

import itertools

from tests.support import SHOP
from tools.bench.arena import PEERS, write_archive
from tools.bench.sampling import Comparison, interleave, ratio_row, timed_inside
from tools.bench.working import FREE, UNPACK, US, WITH_AN_EXCEPTION, sampling

EXCEPTED = f"{US}, with an exception"


def territories(arena):
    return arena.repo(), arena.repo(WITH_AN_EXCEPTION, {"src/web/shut/": ""})


def in_both(repos, command, rounds, peers=PEERS):
    """`command()` gives the next sample's argv. Peers get the exception if they can express it."""
    whole, excepted = repos

    def sample(repo, contender):
        argv = command()
        repo.call("sync")
        return sampling(repo, contender, argv, "src/web/shut")()

    contenders = {name: lambda name=name: sample(whole, name) for name in (FREE, US)}
    contenders[EXCEPTED] = lambda: sample(excepted, US)
    contenders |= {name: lambda name=name: sample(excepted, name) for name in peers}
    return interleave(contenders, rounds, peers)


def both_rows(measure, samples, limits):
    yield ratio_row(f"{measure}, against unconfined", samples, US, FREE, limits[0])
    yield ratio_row(f"{measure} with an exception", samples, EXCEPTED, FREE, limits[1])


def unpacking(arena, rounds):
    repos, numbers = territories(arena), itertools.count()
    for repo in repos:
        write_archive(repo, 5_000)
    # A new folder each time: ext4 is slow to reuse inodes that were just freed.
    samples = in_both(
        repos, lambda: timed_inside(UNPACK.format(f"src/web/out{next(numbers)}")), rounds
    )
    yield Comparison("unpack 5,000 files", "ms", samples)
    yield from both_rows("`tar -x` of 5,000 files", samples, (1.4, 2))
    for peer in ("sandlock", "landstrip"):
        measure = f"`tar -x` with an exception, against `{peer}`"
        yield ratio_row(measure, samples, EXCEPTED, peer, 1, "below 1")


def saving(arena, rounds):
    argv = [arena.compile("calls"), "save"]
    samples = in_both(territories(arena), lambda: argv, rounds)
    yield Comparison("save through a rename", "µs", samples, plotted=False)
    yield from both_rows("saving through a rename", samples, (1.8, 2.5))


def sockets(arena, rounds):
    repo = arena.repo(SHOP.replace('web/**"]', 'web/**"]\nlocal_binding = true'))
    program = arena.compile("calls")
    # With no network, only a peer that makes a network namespace lets a program listen.
    for act, measure, limit, peers in [
        ("sendmsg", "`sendmsg` on a socket pair", 1.2, PEERS),
        ("connect", "connecting to its own listener", 2.5, ("bubblewrap", "srt")),
    ]:
        contenders = {name: sampling(repo, name, [program, act]) for name in (FREE, US, *peers)}
        samples = interleave(contenders, rounds, PEERS)
        yield Comparison(f"`{act}`", "µs", samples, plotted=False)
        yield ratio_row(f"{measure}, against unconfined", samples, US, FREE, limit)
