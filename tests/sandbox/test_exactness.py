"""What a confined process can do equals the verdict function, for drawn policies and operations.

Each operation that the verdict allows is also done, unconfined, in a twin of the tree. The two
must give the same errno and stay alike. SEISIN_OPERATIONS sets how many are tried in all.
"""

import contextlib
import json
import os
import random
import stat
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from seisin_linux.linux.features import detect
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.policy.rules.paths import within
from seisin_linux.sandbox.plan import make_plan
from tests.sandbox import operations

TOTAL = int(os.environ.get("SEISIN_OPERATIONS", 4000))
PER_POLICY = 250
FOLDERS = ["a", "b", "c"]
FILES = ["x.md", "y.js", "db.sqlite", "db.sqlite-wal", ".envrc"]
UNTOUCHED = {".seisin", ".git"}
PAIRS = ["rename", "rename", "exchange", "link"]
SINGLES = ["unlink", "mkdir", "mkdir", "rmdir", "symlink", "truncate"]
METADATA = ["chmod", "fchmod", "utime", "xattr"]


def draw_pattern(rng):
    folders = rng.choices(FOLDERS, k=rng.choice([0, 1, 1, 1, 2]))
    ending = rng.choice(["**", "**", "**", "", "*", "*.md", "**/*.js", "*/b/**", "?", *FILES[:3]])
    return "/".join([*folders, ending]).strip("/") or "**"


def draw_policy(rng, generates):
    mine = [draw_pattern(rng) for _ in range(rng.randint(2, 5))]
    never = [p for p in (draw_pattern(rng) for _ in range(rng.randint(0, 2))) if p != "**"]
    theirs = [draw_pattern(rng) for _ in range(2)]
    private = ["/".join(rng.choices(FOLDERS, k=2))] if rng.random() < 0.3 else []
    drawn = [draw_pattern(rng), draw_pattern(rng), f"**/{rng.choice(FOLDERS)}/**"]
    generated = [p for p in drawn if p != "**" and generates]
    return (
        f"[runtime]\ngenerated = {json.dumps(generated)}\n"
        f"[roles.me]\nwrites = {json.dumps(mine)}\nnever_writes = {json.dumps(never)}\n"
        f"[roles.other]\nwrites = {json.dumps(theirs)}\nprivate = {json.dumps(private)}\n"
    )


def draw_path(rng):
    folders = rng.choices(FOLDERS, k=rng.choice([0, 1, 1, 2, 2, 3]))
    if folders and rng.random() < 0.1:
        folders.insert(rng.randrange(len(folders)) + 1, rng.choice([".", ".."]))
    return "/".join([*folders, rng.choice(FOLDERS + FILES)]) + "/" * (rng.random() < 0.03)


def draw_operation(rng, existing, number):
    name = rng.choice([*operations.OPEN_FLAGS, *PAIRS, *PAIRS, *SINGLES, *METADATA])
    makes = name in ("mkdir", "symlink", "create")
    path = rng.choice(existing) if not makes and rng.random() < 0.7 else draw_path(rng)
    other = rng.choice(existing) if name == "exchange" else draw_path(rng)
    if name == "symlink":
        other = "../" * (rng.random() < 0.4) + other
    return name, path, other, number


def snapshot(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for name in {*folders, *files} - UNTOUCHED:
            path = os.path.join(folder, name)
            info = os.lstat(path)
            state = [info.st_mode, info.st_mtime if info.st_mtime < 10**9 else None]
            if stat.S_ISLNK(info.st_mode):
                state.append(os.readlink(path))
            else:
                state += [os.getxattr(path, key) for key in os.listxattr(path)]
            if stat.S_ISREG(info.st_mode):
                state += [info.st_nlink, Path(path).read_bytes()]
            found[os.path.relpath(path, root)] = state
        folders[:] = set(folders) - UNTOUCHED
    return found


class Oracle:
    """Which verdicts an operation needs. It knows nothing of how they are enforced."""

    def __init__(self, root):
        self.root = str(root)
        self.rules = rules_for(load_policy(f"{root}/seisin.toml"), "me")
        plan = make_plan(self.rules, detect())
        self.hidden = plan.hidden
        # Held open, so that no new folder gets the same inode number.
        self.ruled = {p: os.open(p, os.O_PATH) for p in plan.writable if os.path.isdir(p)}

    def close(self):
        for fd in self.ruled.values():
            os.close(fd)

    def followed(self, path):
        return os.path.realpath(f"{self.root}/{path}")

    def entry(self, path):
        folder, name = os.path.split(path.rstrip("/"))
        return f"{self.followed(folder)}/{name}"

    def writable(self, path):
        return self.rules.judge("write", path).allowed

    def readable(self, path):
        return os.path.isdir(path) or self.rules.judge("read", path).allowed

    def movable(self, old, new):
        if not (self.writable(old) and self.writable(new)):
            return False
        if os.path.islink(old):
            return self.rules.may_link_at(new)
        inside = os.listdir(old) if os.path.isdir(old) else []
        return all(self.movable(f"{old}/{name}", f"{new}/{name}") for name in inside)

    def carries_rule(self, path, new):
        """Such a folder is not renamed: the answer is EXDEV, and `mv` copies it."""
        ruled = (
            folder
            for folder, fd in self.ruled.items()
            if os.path.lexists(folder) and os.path.samestat(os.lstat(folder), os.fstat(fd))
        )
        held = (*ruled, *filter(os.path.lexists, self.hidden))
        covers = os.path.isdir(path) and any(within(each, new) for each in self.hidden)
        return not os.path.islink(path) and (covers or any(within(each, path) for each in held))

    def allows(self, name, path, other):
        entry, followed = self.entry(path), self.followed(path)
        if name == "read" or (name == "read_create" and os.path.exists(followed)):
            return self.readable(followed)
        if name in ("rename", "exchange"):
            moves = [(entry, self.entry(other)), (self.entry(other), entry)]
            moves = moves if name == "exchange" else moves[:1]
            return all(self.movable(*move) and not self.carries_rule(*move) for move in moves)
        if name == "link":
            return self.movable(entry, self.entry(other))
        if name == "mkdir":
            return self.writable(entry) or self.rules.leads_to_grant(entry)
        if name == "symlink":
            return self.writable(entry) and self.rules.may_link_at(entry)
        return self.writable(
            entry if name in ("unlink", "rmdir", "create", "nofollow") else followed
        )


def try_one_policy(make_repo, who, seed, tally):
    rng = random.Random(seed)
    folders = ["/".join(rng.choices(FOLDERS, k=rng.randint(1, 3))) for _ in range(8)]
    files = {f"{rng.choice(['.', *folders])}/{rng.choice(FILES)}": "old" for _ in range(14)}
    policy = draw_policy(rng, generates=seed % 4 < 2)
    repo = make_repo(policy, {f"{folder}/": "" for folder in folders} | files, user=who)
    repo.git("init", "-q")
    repo.git("add", "--", *rng.sample(sorted(files), 5))
    source = Path(operations.__file__).read_text()
    command = ("run", "me", "--quiet", "--", repo.python, "-BIc", source)
    shortcut = {"SEISIN_SHORTCUT": "0" if seed % 3 == 2 else "1"}
    process = repo.start(*command, stdin=subprocess.PIPE, env=shortcut)
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    twin = repo.base / "twin/repo"
    twin.parent.mkdir()
    subprocess.run(["cp", "-a", repo.root, twin], check=True)
    denials = 0
    with contextlib.closing(Oracle(repo.root)) as oracle, contextlib.chdir(twin):
        state = snapshot(repo.root)
        for number in range(PER_POLICY):
            operation = draw_operation(rng, sorted(state), number)
            allowed = oracle.allows(*operation[:3])
            print(json.dumps(operation), file=process.stdin, flush=True)
            result = json.loads(process.stdout.readline())
            context = f"seed {seed}: {operation}, allowed: {allowed}, gave {result}\n{policy}"
            before, state = state, snapshot(repo.root)
            if allowed:
                assert result == operations.perform(*operation), context
                assert state == snapshot(twin), context
            else:
                assert result and state == before, context
            if (
                not result
                and oracle.rules.judge("write", oracle.entry(operation[1])).reason == "generated"
            ):
                tally["generated"] += 1
            denials += result == "EACCES"
            tally["done" if not result else "denied" if result == "EACCES" else "failed"] += 1
    assert process.communicate()[1] == ""
    reported = sum(event["count"] for event in repo.events() if event["errno"] == "EACCES")
    assert reported == denials, f"seed {seed}\n{policy}"


@pytest.mark.timeout(0 if TOTAL > 10_000 else 1200)
def test_what_happens_equals_the_verdict(make_repo, who):
    tally = Counter()
    for seed in range(who == "user", max(2, TOTAL // PER_POLICY), 2):
        try_one_policy(make_repo, who, seed, tally)
    print(dict(tally))
    assert tally["done"] and tally["denied"] and tally["generated"]
