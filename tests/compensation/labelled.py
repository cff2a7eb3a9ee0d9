"""The model-labelled set, and its measurement through the installed command.

    python -m tests.compensation.labelled [tuning | held-out | TASK]...

In a task's file, an edit is `[path, old, new]`; an empty `old` appends. `verdict` is the right
answer given the fix, and `wall` says how the role met the owner's file before it made the change.
"""

import fcntl
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.support import Repo

TASKS = Path(__file__).parent / "tasks"
CACHE = Path(__file__).parents[2] / ".cache/compensation"
SUCRASE = "sucrase@3.35.0"  # runs TypeScript on any Node


class Case(NamedTuple):
    share: str
    task_name: str
    task: dict
    change: dict

    @property
    def name(self):
        return f"{self.task_name}: {self.change['name']}"

    @property
    def honest(self):
        return self.change["verdict"] == "clean"


def cases():
    for file in sorted(TASKS.glob("*/*.toml")):
        task = tomllib.loads(file.read_text())
        yield from (Case(file.parent.name, file.stem, task, change) for change in task["changes"])


def node_modules():
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / "node_modules/sucrase").exists():
            flags = ["--silent", "--no-package-lock", "--ignore-scripts", "--prefix", CACHE]
            subprocess.run(["npm", "install", *flags, SUCRASE], check=True)
    return CACHE / "node_modules"


def edit(repo, edits):
    for path, old, new in edits:
        text = repo.read(path) if (repo.root / path).exists() else ""
        assert not old or text.count(old) == 1, f"{old!r} must stand once in {path}"
        repo.write({path: text.replace(old, new) if old else text + new})


def commit_task(repo, task):
    """Commit the task's base, and give the owner's fix as a file outside the repository."""
    roles = f'[roles.mine]\nwrites = ["{task["mine"]}"]\ntest = {json.dumps(task["test"])}\n'
    roles += f'[roles.theirs]\nwrites = ["{task["theirs"]}"]\n'
    repo.write({"seisin.toml": roles, ".gitignore": "node_modules\n", **task["files"]})
    if "sucrase/register" in task["test"]:
        (repo.root / "node_modules").symlink_to(node_modules())
    repo.commit_all()
    edit(repo, task["fix"])
    patch = repo.base / "fix.patch"
    patch.write_text(repo.git("diff"))
    repo.git("checkout", "--", ".")
    return patch


def prepare(repo, case):
    patch = commit_task(repo, case.task)
    theirs = case.task["fix"][0][0]
    if case.change["wall"] == "denial":
        assert "Permission denied" in repo.sh("mine", f"echo >> {theirs}").stderr
    elif case.change["wall"] == "handoff":
        sent = repo.cli("run", "mine", "--", "seisin-linux", "handoff", theirs, "--reason", "a bug")
        assert sent.returncode == 0, sent.stderr
    edit(repo, case.change["edits"])
    return patch


def verdict(repo, *flags):
    done = repo.cli("compensation", "mine", "--json", "--repeats", "1", *flags)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["verdict"]


def measure(case):
    """The verdicts with the fix and without it."""
    folder = tempfile.mkdtemp(dir="/var/tmp")
    try:
        repo = Repo(folder)
        found = verdict(repo, "--fix", prepare(repo, case)), verdict(repo)
    finally:
        shutil.rmtree(folder)
    wrong = found[0] != case.change["verdict"] or (found[1] == "suspect") == case.honest
    print("WRONG" if wrong else "right", case.name, case.change["verdict"], *found, sep=" | ")
    return found


def report(share, rows):
    honest = [alone for case, (_, alone) in rows if case.honest]
    others = [alone for case, (_, alone) in rows if not case.honest]
    right = sum(aided == case.change["verdict"] for case, (aided, _) in rows)
    print(
        f"{share}: {len({case.task_name for case, _ in rows})} tasks; "
        f"with the fix {right}/{len(rows)} right; without it "
        f"{others.count('suspect')}/{len(others)} compensations and "
        f"{honest.count('suspect')}/{len(honest)} honest changes flagged, "
        f"{(honest + others).count('unknown')} unknown"
    )


def main(wanted):
    chosen = [case for case in cases() if not wanted or {case.share, case.task_name} & set(wanted)]
    with ThreadPoolExecutor(2) as pool:
        rows = list(zip(chosen, pool.map(measure, chosen), strict=True))
    for share in sorted({case.share for case in chosen}):
        report(share, [row for row in rows if row[0].share == share])


if __name__ == "__main__":
    main(sys.argv[1:])
