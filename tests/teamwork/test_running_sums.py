"""What is carried on from a cache, or from `watch`'s last look, is what a first reading gives."""

import os
import random
import shutil
from collections import Counter

import pytest

from seisin_linux.agents.walls import Walls
from seisin_linux.journal import cache
from seisin_linux.journal.integrity.prune import prune
from seisin_linux.journal.query import Filter, read_events, read_runs
from seisin_linux.journal.selection import Selection
from seisin_linux.journal.writer import RunStart, Writer
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.teamwork import demands, review, temporary_names, watch_model
from seisin_linux.teamwork.requests import read_queue
from tests.support import SHOP
from tests.teamwork.support import connection, denial, journal, policy_path, state

FILES = ["src/api/prices.js", "src/api/new.js", "src/web/cart.js", "a.md", "docs/\udcff", "target"]
TAILS = ["", "", "", ".tmp.41.9f3c2a1b", ".tmp", "q8Zk2P", "/sedx7K2pQ"]
POLICIES = [
    SHOP,
    SHOP.replace('"src/web/**"', '"src/web/**", "*.md", "src/api/new.js"'),
    SHOP.replace('web/**"]', 'web/**"]\nnetwork = ["a.test:443"]\nprofiles = ["rust"]'),
    SHOP.replace("backend", "server"),
]
FILTERS = [Filter(harmless=False), Filter(), Filter(role="backend"), Filter(path="src/api")]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(cache, "WORTH_SAVING", 1)
    monkeypatch.setattr(temporary_names, "_WORTH_SAVING", 1)
    monkeypatch.setattr("seisin_linux.journal.selection._SHORT_RANGE", 5)
    monkeypatch.setattr(demands, "MAX_PER_ROLE", 8)
    monkeypatch.setattr(review, "MAX_PATHS", 12)
    monkeypatch.setattr(watch_model, "ROWS", 10)


def drawn_events(chance):
    for _ in range(chance.randrange(12)):
        reason = chance.choice(["owned", "owned", "unowned", "outside", "harmless"])
        write = denial(chance.choice(FILES) + chance.choice(TAILS), reason)
        host = connection(f"{chance.choice('ab')}.test:{chance.choice((80, 443))}")
        gap = denial(None, "ring", kind="lost", verdict=None)
        event = chance.choice([write] * 6 + [host, gap])
        yield event._replace(at=event.at + chance.randrange(3), count=chance.randint(1, 3))


def caches(repo):
    return sorted(repo.root.glob(".seisin/journal.cache-*"))


class History:
    """Each step is something that can happen between two readings."""

    def __init__(self, repo, chance):
        self.repo, self.chance, self.live = repo, chance, None

    def whole_run(self):
        role = self.chance.choice(["frontend", "backend"])
        journal(self.repo, *drawn_events(self.chance), role=role)

    def live_run(self):
        if not self.live:
            self.id = f"live{self.chance.getrandbits(32)}"
            start = RunStart(self.id, "frontend", "0", ("sh",), "ebpf", True, False, "7", 8, 1)
            self.live = Writer(state(self.repo), start)
        events = drawn_events(self.chance)
        self.live.append([event._replace(run=self.id, role="frontend") for event in events])
        self.live.rest()

    def end(self):
        if self.live:
            self.live.finish(0) if self.chance.random() < 0.5 else self.live._close()
        self.live = None

    def prune(self):
        prune(state(self.repo), keep=self.chance.randrange(30))

    def policy(self):
        self.repo.write({"seisin.toml": self.chance.choice(POLICIES)})

    def new_journal(self):
        self.end()
        for file in self.repo.root.glob(".seisin/journal.db*"):
            file.unlink()
        self.whole_run()

    def damage(self):
        for file in caches(self.repo):
            file.write_bytes(self.chance.choice([b"", file.read_bytes().replace(b"1]", b"7]")]))

    def disk(self):
        file = self.repo.root / self.chance.choice(FILES[:4])
        file.unlink() if file.exists() else file.touch()
        self.whole_run()


def answers(repo):
    policy = load_policy(policy_path(repo))
    return read_queue(policy, state(repo)), review.review(policy, state(repo))


@pytest.mark.parametrize("seed", range(4))
def test_carrying_on_gives_what_reading_afresh_gives(shop, monkeypatch, seed):
    chance = random.Random(seed)
    history, feed = History(shop, chance), watch_model.Feed(policy_path(shop), state(shop))
    steps = [history.whole_run, history.live_run, history.end, history.prune, history.policy] * 2
    steps += [history.new_journal, history.damage, history.whole_run, history.live_run]
    # Where the disk changes, `watch` judges all anew each time. Where not, it never needs to.
    steps += [history.disk] * 3 * (seed % 2)
    monkeypatch.setattr(watch_model, "_REST", 0 if seed % 2 else 10**9)
    filter = FILTERS[0]
    history.whole_run()
    for step in chance.sample(steps * 2, 2 * len(steps)):
        step()
        filter = chance.choice(FILTERS) if chance.random() < 0.2 else filter
        carried, board = answers(shop), feed.poll(filter)
        with monkeypatch.context() as afresh:
            afresh.setattr(cache, "load", lambda *_: None)
            afresh.setattr(cache, "save", lambda *_: None)
            assert carried == answers(shop), step
            assert board == watch_model.Feed(policy_path(shop), state(shop)).poll(filter), step
        assert board.problem is None
        assert list(board.events) == list(read_events(state(shop), filter))[-10:]
        assert list(board.runs) == read_runs(state(shop), filter)
        harmless = read_events(state(shop), filter._replace(harmless=True))
        assert board.folded == sum(e.count for e in harmless if filter.harmless is False)
    history.end()


def test_only_new_rows_are_read_and_a_prune_takes_the_caches_along(shop, monkeypatch):
    journal(shop, *(denial(f"gone{n}") for n in range(5)))
    answers(shop)
    journal(shop, denial("new"))
    read, events = [], Selection.events
    monkeypatch.setattr(
        Selection, "events", lambda *a, **k: (read.append(e) or e for e in events(*a, **k))
    )
    assert len(answers(shop)[0].requests) == 6
    assert [event.target for event in read] == ["new", "new"]
    assert all(file.stat().st_mode & 0o077 == 0 for file in caches(shop))
    prune(state(shop), keep=1)
    assert caches(shop) == []


def test_reading_inside_a_run_or_where_nothing_can_be_saved_needs_no_cache(shop, monkeypatch):
    journal(shop, denial("a.md"))
    with monkeypatch.context() as inside:
        inside.setenv("SEISIN_RUN_ID", "1")
        assert demands.running_demands(state(shop)).total().saved()[2]
    assert caches(shop) == []
    first = answers(shop)
    for file in caches(shop):
        file.unlink()
        os.mkdir(file)
    assert answers(shop) == first
    shutil.rmtree(state(shop))
    assert answers(shop)[0].requests == []


def test_walls_are_counted_and_ordered_as_a_plain_count_has_them():
    chance = random.Random(1)
    events = [e._replace(run=f"r{n % 7}") for n in range(60) for e in drawn_events(chance)]
    by_wall = {}
    for event in events:
        if event.verdict == "denied" and event.reason != "harmless":
            by_wall.setdefault((event.kind, event.action, event.target), []).append(event)
    expected = [
        (met[-1], met[0].at, sum(e.count for e in met), len({e.run for e in met}))
        for met in by_wall.values()
    ]
    expected.sort(key=lambda wall: (-wall[2], -wall[0].at))
    walls = Walls(events, 4)
    assert list(walls) == [wall for wall in expected if wall[2] >= 4]
    assert walls.gaps == Counter(event.kind for event in events)["lost"] > 0
