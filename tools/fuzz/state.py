"""What we save and read back: records of changes, a team's files, signed heads, spools, caches.

No role can write these, but a disk or an editor can damage them.
"""

import json
import shutil
import struct
import subprocess
from contextlib import closing
from dataclasses import asdict
from functools import partial

from seisin_linux.changes import history
from seisin_linux.changes.states import LAYOUT
from seisin_linux.changes.store import End, Header, Store
from seisin_linux.changes.wording import counted, remark_on
from seisin_linux.journal import cache, coverage
from seisin_linux.journal.backlog import RunStart
from seisin_linux.journal.event import Event
from seisin_linux.journal.export.bookmark import Bookmark
from seisin_linux.journal.integrity.signing import read_signed, sign
from seisin_linux.journal.integrity.verify import Head
from seisin_linux.journal.query import read_runs
from seisin_linux.journal.writer import Writer
from seisin_linux.team import ledger
from seisin_linux.team.dispatch import Dispatch, retry_of
from seisin_linux.team.prompts import prompt_for
from seisin_linux.teamwork import presence
from seisin_linux.teamwork.demands import running_demands
from seisin_linux.trace.overflow import Overflow
from seisin_linux.trace.probe import RawBatch
from tools.fuzz.engine import Target, grouped
from tools.fuzz.files import make_shop, refusing, saved
from tools.fuzz.messages import as_json
from tools.fuzz.records import RING

_FILE, NOTHING = [0o100644, 1, 7, 5, 4, 5, 5, ""], [0, 0, 0, 0, 0, 0, 0, ""]
_CART = "src/web/cart.js"
_HEADER = Header("run", "frontend", "ROOT", 1, 2, policy="seisin.toml")


def note(path, state, kept):
    facts = struct.pack(f"{LAYOUT}qQHHI", *state[:7], 9, 0, len(path), 0, kept)
    return facts + path.encode()


RECORD = {
    "header": _HEADER._asdict(),
    "end": End(9, 2, generated={"dist": 3}, rules=("src/web/**",), size=4)._asdict(),
    "entries": [
        [_CART, _FILE, NOTHING, True, False, 8, 9, ["old", 0, 4], None, None, None],
        ["src/web/a", NOTHING, _FILE, True, False, 8, 9, None, None, "too_large", "shared"],
    ],
    "settled": [200, 200, [[_CART, _FILE, ["new", 0, 4]]], {"dist": 3}],
}
RECORD = {name: json.dumps(value).encode() for name, value in RECORD.items()}
RECORD["notes"] = bytes(8) + note(_CART, _FILE, 1) + note("src/web/a", NOTHING, 0)


def _record(name, folder):
    """A killed run's logs are read as its record is closed; the other files after that."""
    make_shop(folder)
    place = folder.parent / "record"
    logs = ("notes", "settled")
    names = ("header", *logs) if name in logs else ("header", "end", "entries")

    def parse(data):
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir()
        for each in (*names, "old", "new"):
            content = data if each == name else RECORD.get(each, b"one\n")
            saved(place / each, content.replace(b'"ROOT"', json.dumps(str(folder)).encode(), 1))
        record = Store(str(folder.parent)).open("record")
        if not record or record.header.root != str(folder):  # no other folder is looked at
            return "no record"
        _, outcome, changes = history.report(record)
        counted(record.header, outcome.end)
        json.dumps([(history.as_json(record, change), remark_on(change)) for change in changes])

    return refusing(parse)


def _ledger(folder):
    policy = make_shop(folder).policy
    (folder / "team").mkdir()

    def parse(data):
        saved(folder / "team/given-up.json", data)
        presence.why_given_up(str(folder), "id")
        saved(folder / "team/ledger.json", data)
        if not (found := ledger.unfinished(str(folder))):
            return "finished"
        dispatch = Dispatch(policy, found, {}, others=(), was_heard=bool, may_start=True)
        for role, work in found.works.items():
            dispatch.next_job(role)
            dispatch.finishing_job(role)
            for job in found.jobs:
                retry_of(job)
                assert isinstance(prompt_for(job, [], work, in_worktree=found.worktree), str)

    return refusing(parse)


_HEAD = Head(7, "a" * 64)
_SIGNATURE = b"SIGNATURE"  # stands for the true one, whose key is made anew for each process


def _signed(folder):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], check=True)
    signers = saved(folder / "signers", b"auditor " + (folder / "key.pub").read_bytes())
    body = "\n".join(sign(_HEAD, "key").split("\n")[2:-2]).encode()

    def parse(data):
        text = data.replace(b"\n%b\n" % _SIGNATURE, b"\n%b\n" % body, 1)
        found = read_signed(saved(folder / "head.sig", text), signers)
        assert found.signer is None or found == (_HEAD, "auditor")
        return None if found.signer else "not signed"

    return refusing(parse)


def _spool(folder):
    def feed(data):
        saved(folder / "journal.spool-1", data)
        runs = read_runs(str(folder))
        coverage.caveats(runs)
        return None if runs else "torn"

    return feed


def _cache(folder):
    """Whatever the file holds after its true head, or in place of it, the sum stays the same."""
    writer = Writer(str(folder), _START)
    writer.append([_EVENT._replace(reason="owned")])
    writer.finish(0)
    cache.WORTH_SAVING = 1
    total = running_demands(str(folder)).total().saved()
    head, _, body = (path := folder / "journal.cache-demands").read_bytes().partition(b"\n")
    cache.WORTH_SAVING = 10

    def feed(data):
        saved(path, data.replace(b"HEAD", head, 1).replace(b"BODY", body, 1))
        assert running_demands(str(folder)).total().saved() == total

    return feed


def _overflow(folder):
    """The ring's bytes come back from the file as they went in."""

    def feed(data):
        spool = Overflow(lambda: RawBatch(data, (), 0), 0, str(folder))
        with closing(spool):
            spool._move_one()
            assert spool.take().records == data and spool.waiting == 0

    return feed


def _bookmark(folder):
    def parse(data):
        opened = Bookmark.__new__(Bookmark)  # so that a refused one is closed too
        with closing(opened):
            opened.__init__(saved(folder / "bookmark", data), restart=False)

    return refusing(parse)


_LINE = {"file": _CART, "line": 1, "text": "x / 10", "reason": "it scales the price"}
_FINDING = {"role": "frontend", "verdict": "breaks", "reason": "why", "lines": [_LINE]}
_LEDGER = ledger.Ledger(
    id="id",
    started=1,
    worktree=False,
    jobs=[ledger.Job("frontend", "finish", "Do it."), ledger.Job("backend", "handoff", "", "h-1")],
    handoffs=["h-1"],
    works={"frontend": ledger.Work("base", fixers=["backend"], finding=_FINDING)},
)
_START = RunStart("run", "frontend", "policy", ("sh",), "ebpf", True, False, "7", 8, 1)
_EVENT = Event(1, "run", "frontend", "policy", "kernel", "denied", "file", "write", target="a")
_SPOOLED = {"start": _START._asdict(), "events": [_EVENT._asdict()], "status": 0}
_SPOOLED |= dict.fromkeys(("began", "denials", "lost", "dropped", "dropped_at", "ended"), 1)
_ARMOUR = b"-----BEGIN SSH SIGNATURE-----\n%b\n-----END SSH SIGNATURE-----\n" % _SIGNATURE

STATE = grouped(
    {
        **{
            name: Target(partial(_record, name), [seed], b"no_broker off killed foreign".split())
            for name, seed in RECORD.items()
        },
        "ledger": Target(_ledger, as_json(asdict(_LEDGER)), b"task running killed suspect".split()),
        "signed": Target(_signed, [f"{_HEAD}\n".encode() + _ARMOUR], [_ARMOUR, b"8", b"A" * 64]),
        "spool": Target(_spool, as_json(_SPOOLED), b"lost unwatched off".split()),
        "cache": Target(_cache, [b"HEAD\nBODY", b"HEAD\n[[0, 3, 1], [0, 0, []]]"], [b"BODY"]),
        "overflow": RING._replace(prepare=_overflow),
        "bookmark": Target(
            _bookmark, as_json({"v": 1, "seq": 7, "hash": "a", "writing": [1, 2, 3], "since": 1})
        ),
    }
)
