"""Measure `compensation` on real projects, with no fix and no denial.

    python -m tools.compensation CLONES [first | second | third | PROJECT | CASE]...

CLONES is a folder with a clone of each project, named like its file in `cases/`. Those files hold
only our own edits. In a case, `before` plants a bug and is committed; `edits` is the role's change.
`check` is a test in the base, and `then` is that test after the change. An edit is
`[path, line, old, new]`, by the lines of the project's commit. An empty `old` inserts above the
line, or at the end for line 0. `<<path:3-9>>` stands for those lines of the project, and
`<<path:3-9|old|new>>` for them with a word replaced.
"""

import json
import re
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


def judge(clone, project, case):
    def original(path):
        return git(clone, "show", f"{project['commit']}:{path}").decode()

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        root = Path(folder)
        archive = git(clone, "archive", project["commit"])
        subprocess.run(["tar", "-xC", root], input=archive, check=True)
        mine = sorted({project["test_file"], *(edit[0] for edit in case.get("edits", []))})
        (root / "seisin.toml").write_text(
            f"[roles.mine]\nwrites = {json.dumps(mine + case.get('mine', []))}\n"
            f"test = {json.dumps(project['test'])}\nlocal_binding = true\n"
            f'[roles.theirs]\nwrites = ["**"]\nnever_writes = {json.dumps(mine)}\n'
        )
        apply(root, project.get("added", []), original)
        apply(root, case.get("before", []), original)
        write_test(root, project, case.get("check"))
        for step in (("init", "-q"), ("add", "-Af"), ("commit", "-qm", "base")):
            git(root, *step)
        apply(root, case.get("edits", []), original)
        write_test(root, project, case.get("then", case.get("check")))
        command = [sys.executable, "-m", "seisin_linux", "compensation", "mine", "--json"]
        done = subprocess.run([*command, "--repeats", "1"], cwd=root, capture_output=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def measure(clone, project, case):
    """None for a case that does not do what it says. Its verdict is not shown."""
    found = judge(clone, project, case)
    outcomes = {trial["tree"]: trial["outcome"] for trial in found["trials"]}
    base = "fail" if "check" in case and not case.get("refactors") else "pass"
    if outcomes and (outcomes.get("base"), outcomes.get("change")) != (base, "pass"):
        print("INVALID", case["name"], outcomes, *found["output"], sep=" | ", flush=True)
        return None
    flagged, honest = found["verdict"] == "suspect", "cause" not in case
    places = [f"{line['file']}:{line['line']} {line['reason']}" for line in found["lines"][:1]]
    told = (case["name"], found["verdict"], found["cause"], *places)
    print("WRONG" if flagged == honest else "right", *told, sep=" | ", flush=True)
    return honest, flagged, flagged and found["cause"] == case.get("cause")


def main(clones, *wanted):
    chosen = [
        (Path(clones, file.stem), project, case)
        for file in sorted(CASES.glob("*.toml"))
        for project in [tomllib.loads(file.read_text())]
        for case in project["cases"]
        if not wanted or {file.stem, case["name"], case["set"]} & set(wanted)
    ]
    with ThreadPoolExecutor(2) as pool:
        rows = list(filter(None, pool.map(lambda each: measure(*each), chosen)))
    for honest, what in ((False, "compensations"), (True, "honest changes")):
        some = [row for row in rows if row[0] == honest]
        print(f"{sum(row[1] for row in some)} of {len(some)} {what} flagged")
    print(f"{sum(row[2] for row in rows)} blame the right file; {len(chosen) - len(rows)} invalid")


if __name__ == "__main__":
    main(*sys.argv[1:])
