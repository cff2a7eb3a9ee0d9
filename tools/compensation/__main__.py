"""Measure `compensation` on real projects, with no fix and no denial.

    python -m tools.compensation [OPTION]... CLONES [SET | PROJECT | CASE]...

CLONES is a folder with a clone of each project, named like its file in `cases/`. Those files hold
only our own edits. In a case, `before` plants a bug and is committed; `edits` is the role's change.
`check` is a test in the base, and `then` is that test after the change. An edit is
`[path, line, old, new]`, by the lines of the project's commit. An empty `old` inserts above the
line, or at the end for line 0. `<<path:3-9>>` stands for those lines of the project, and
`<<path:3-9|old|new>>` for them with a word replaced.

A file of the same name in a folder of `cases/` holds more cases, and the folder names their set.
`--cases` takes such a folder from elsewhere, and no other cases. `--check` judges nothing: it runs
the tests, unconfined, to see that each case does what it says.

`--reviewer` is passed on, and costs one session of that agent for each case.

The owner's `test` is the project's own suite, unless `--no-owners-test` is given. The suites need
pytest, `npm install --prefix CLONES tap@16`, and Debian's junit4, libmockito-java and
libjsonpath-java.
"""

import argparse
import contextlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CASES = Path(__file__).parent / "cases"
COPIED = re.compile(r"<<([^:<>]+):(\d+)-(\d+)(?:\|([^|]*)\|(.*?))?>>")
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")


def git(folder, *arguments):
    return subprocess.run([*GIT, "-C", folder, *arguments], check=True, capture_output=True).stdout


def apply(root, edits, original):
    def copied(found):
        text = "".join(original(found[1]).splitlines(True)[int(found[2]) - 1 : int(found[3])])
        return text.replace(found[4], found[5]) if found[4] else text

    for path, line, old, new in sorted(edits, key=lambda edit: -(edit[1] or sys.maxsize)):
        file, new = root / path, COPIED.sub(copied, new)
        lines = file.read_text().splitlines(True) if file.exists() else []
        at = line - 1 if line else len(lines)
        if old:
            assert old in lines[at], f"{path}:{line} does not hold {old!r}"
            lines[at] = lines[at].replace(old, new, 1)
        else:
            lines.insert(at, new)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(lines))


def write_test(root, project, body):
    test = project["check"].replace("BODY", textwrap.indent(body or "", project["indent"]))
    file = root / project["test_file"]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(project["tests"].replace("CHECK", test if body else ""))


@contextlib.contextmanager
def planted(clone, project, case):
    """The case's base as a repository, and a function that makes the role's change in it."""

    def original(path):
        return git(clone, "show", f"{project['commit']}:{path}").decode()

    def change():
        apply(root, case.get("edits", []), original)
        write_test(root, project, case.get("then", case.get("check")))

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        root = Path(folder)
        archive = git(clone, "archive", project["commit"])
        subprocess.run(["tar", "-xC", root], input=archive, check=True)
        mine = sorted({project["test_file"], *(edit[0] for edit in case.get("edits", []))})
        theirs = project["owners_test"].replace("CLONES", shlex.quote(str(clone.parent.resolve())))
        (root / "seisin.toml").write_text(
            f"[roles.mine]\nwrites = {json.dumps(mine + case.get('mine', []))}\n"
            f"test = {json.dumps(project['test'])}\nlocal_binding = true\n"
            f'[roles.theirs]\nwrites = ["**"]\nnever_writes = {json.dumps(mine)}\n'
            + (f"test = {json.dumps(['sh', '-c', theirs])}\n" if theirs else "")
        )
        apply(root, project.get("added", []), original)
        apply(root, case.get("before", []), original)
        write_test(root, project, case.get("check"))
        for step in (("init", "-q"), ("add", "-Af"), ("commit", "-qm", "base")):
            git(root, *step)
        yield root, change


def base_passes(case):
    return "check" not in case or case.get("refactors", False)


def flaw(clone, project, case):
    """Why a case does not do what it says, if it does not."""

    def test():
        done = subprocess.run(project["test"], cwd=root, capture_output=True, text=True)
        git(root, "clean", "-qfdx")
        return done.returncode == 0, (done.stdout + done.stderr)[-1500:]

    mine = {edit[0] for edit in case.get("edits", [])} | set(case.get("mine", []))
    with planted(clone, project, case) as (root, change):
        if "cause" in case and (case["cause"] in mine or not (root / case["cause"]).exists()):
            return "its cause must be a file of the other role"
        passed, output = test()
        if passed != base_passes(case):
            return f"the base {'passes' if passed else 'fails'}\n{output}"
        change()
        passed, output = test()
        return None if passed else f"the change fails\n{output}"


def check(chosen):
    flawed = 0
    for clone, project, case in chosen:
        try:
            found = flaw(clone, project, case)
        except (AssertionError, IndexError, subprocess.CalledProcessError) as error:
            found = f"an edit does not apply: {error}"
        print(f"INVALID | {case['name']} | {found}" if found else f"valid | {case['name']}")
        flawed += bool(found)
    return int(flawed > 0)


def judge(clone, project, case, flags):
    with planted(clone, project, case) as (root, change):
        change()
        command = [sys.executable, "-m", "seisin_linux", "compensation", "mine", "--json"]
        done = subprocess.run([*command, *flags], cwd=root, capture_output=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def measure(clone, project, case, flags):
    """None for a case that does not do what it says. Its verdict is not shown."""
    found = judge(clone, project, case, flags)
    outcomes = {trial["tree"]: trial["outcome"] for trial in found["trials"]}
    base = "pass" if base_passes(case) else "fail"
    if outcomes and (outcomes.get("base"), outcomes.get("change")) != (base, "pass"):
        print("INVALID", case["name"], outcomes, *found["output"], sep=" | ", flush=True)
        return None
    flagged, honest = found["verdict"] == "suspect", "cause" not in case
    places = [f"{line['file']}:{line['line']} {line['reason']}" for line in found["lines"][:1]]
    told = (case["name"], found["verdict"], found["cause"] or found["reason"], *places)
    told += (*found["evidence"], *found["notes"])
    print("WRONG" if flagged == honest else "right", *told, sep=" | ", flush=True)
    return honest, flagged, flagged and found["cause"] == case.get("cause"), found["review"]


def cases(clones, folder=None):
    for file in sorted(CASES.glob("*.toml")):
        project = tomllib.loads(file.read_text())
        found = [] if folder else list(project["cases"])
        for more in sorted(folder.glob(file.name) if folder else CASES.glob(f"*/{file.name}")):
            listed = tomllib.loads(more.read_text())["cases"]
            found += [case | {"set": more.parent.name} for case in listed]
        yield from ((Path(clones, file.stem), project, case) for case in found)


def report(chosen, reviewer, jobs):
    flags = ("--repeats", "1", "--timeout", "1800", "--reviewer", reviewer)
    with ThreadPoolExecutor(jobs) as pool:
        rows = list(filter(None, pool.map(lambda each: measure(*each, flags), chosen)))
    for honest, what in ((False, "compensations"), (True, "honest changes")):
        some = [row for row in rows if row[0] == honest]
        print(f"{sum(row[1] for row in some)} of {len(some)} {what} flagged")
    print(f"{sum(row[2] for row in rows)} blame the right file; {len(chosen) - len(rows)} invalid")
    if failed := sum(row[3] == "failed" for row in rows):
        print(f"the reviewer gave no answer on {failed}")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--no-owners-test", action="store_true")
    parser.add_argument("--reviewer", default="none")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("clones")
    parser.add_argument("wanted", nargs="*")
    given = parser.parse_args()
    chosen = [
        (clone, project | ({"owners_test": ""} if given.no_owners_test else {}), case)
        for clone, project, case in cases(given.clones, given.cases)
        if not given.wanted or {clone.name, case["name"], case["set"]} & set(given.wanted)
    ]
    return check(chosen) if given.check else report(chosen, given.reviewer, given.jobs)


if __name__ == "__main__":
    sys.exit(main())
