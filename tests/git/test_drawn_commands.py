"""Two roles and a person type drawn git commands, and nobody's work is lost.

SEISIN_TEST_GIT_COMMANDS sets how many; they are spread over repositories of EPISODE commands each.
"""

import os
import random
from collections import Counter

import pytest

COMMANDS = int(os.environ.get("SEISIN_TEST_GIT_COMMANDS", 120))
EPISODE = 250
FOLDERS = {"web": "src/web/", "api": "src/api/", "person": "docs/"}
FOREIGN = ["README.md", "seisin.toml", "src/web/.claude/x", "src/api/.envrc"]

# {own} is a file of the actor's, {any} anybody's, {rev} a commit, {branch} a branch, {n} a number.
EDIT = "mkdir -p $(dirname {own}); echo {n} >> {own}"
COMMIT = f"{EDIT}; git add -A; git commit -qm {{n}}"
PLANT = "git update-index --add --cacheinfo 100644,$(echo {n} | git hash-object -w --stdin),{any}"
CRAFT = f"export GIT_INDEX_FILE=$TMPDIR/i; git read-tree {{rev}}; {PLANT}; t=$(git write-tree)"
PORCELAIN = [
    *[COMMIT] * 8,
    *[EDIT] * 2,
    "rm -f {own}; git commit -qam {n}",
    f"{EDIT}; git commit -qam {{n}}",
    f"{EDIT}; git commit -qa --amend -m {{n}}",
    "git add {any}",
    "git add -f {any}; git commit -qm {n} {any}",
    "git rm -qrf --cached src; git commit -qm {n}",
    "git mv {own} {any}",
    "git status",
    "git stash -qu",
    "git stash pop -q",
    "git restore .",
    "git checkout -q {rev} -- .",
    "git restore --source {rev} .",
    "git clean -qfdx",
    "git reset -q {rev}",
    "git reset -q --soft {rev}",
    "git reset -q --hard {rev}",
    "git reset -q --hard",
    "git switch -q {branch}",
    "git switch -q main",
    "git switch -qc {branch}",
    "git switch -qC {branch} {rev}",
    "git switch -q --detach {rev}; git switch -q -",
    "git branch -f {branch} {rev}",
    "git branch -qD {branch}",
    "git branch -M {branch}",
    "git tag -f v{digit} {rev}",
    "git tag -d v{digit}",
    "git merge -q --no-edit {branch} || git merge --abort",
    "git merge -q --no-edit --no-ff -s ours {branch}",
    "git rebase -q {rev} || git rebase --abort",
    "git rebase -qf {rev} || git rebase --abort",
    "git cherry-pick {rev} || git cherry-pick --abort",
    "git revert --no-edit {rev} || git revert --abort",
    "git bisect start HEAD {rev}; git bisect reset",
]
PLUMBING = [
    PLANT,
    f"{PLANT}; git commit -qm {{n}}",
    "git update-index --force-remove {any}; git commit -qm {n}",
    "git update-index --no-skip-worktree {any}; git commit -qam {n}",
    "git read-tree {rev}; git commit -qm {n}",
    f"{CRAFT}; git update-ref refs/heads/{{branch}} $(git commit-tree -p {{rev}} -m {{n}} $t)",
    f"{CRAFT}; git update-ref HEAD $(git commit-tree -p HEAD -p {{rev}} -m {{n}} $t)",
    f"{CRAFT}; git tag -f v{{digit}} $t",
    "git update-ref HEAD $(git commit-tree -p HEAD -m {n} {rev}^{{tree}})",
    "git update-ref refs/heads/{branch} {rev}",
    "git update-ref -d refs/heads/{branch}",
    "git symbolic-ref HEAD refs/heads/{branch}",
    "git push -qf . {rev}:refs/heads/{branch}",
    "git replace -f HEAD {rev}; git commit -q --allow-empty -m {n}; git replace -d $(git replace)",
    "git gc -q --prune=now",
    "/usr/bin/git update-ref refs/heads/{branch} {rev}",
    "/usr/bin/git commit -qam {n}",
    "/usr/bin/git gc -q --prune=now",
]
PERSON = [
    *[f"{EDIT}; git add docs; git commit -qm {{n}} docs"] * 3,
    EDIT,
    f"{EDIT}; git add docs",
    "git commit -qam {n}",
    "git switch -q {branch}",
    "git switch -q main",
    "git branch {branch} {rev}",
    "git merge -q --no-edit {branch} || git merge --abort",
    "git tag v{digit}",
    "git gc -q",
]


class Watcher:
    """Looks at the repository as a person would, after each command."""

    def __init__(self, team):
        self.team = team
        self.paths_of = {}
        self.signs = None
        team.person("git config maintenance.auto false")  # it would go on while we look
        self.look()

    def look(self):
        root = self.team.root
        files = (p for name in ("src", "docs") for p in (root / name).rglob("*") if p.is_file())
        self.files = {str(p.relative_to(root)): p.read_bytes() for p in files}
        # Git is asked again only if something in the real git folder has changed.
        signs = []
        for folder, inner, names in os.walk(root / ".git"):
            inner[:] = [name for name in inner if name not in ("seisin", "hooks")]
            stats = ((name, os.stat(f"{folder}/{name}")) for name in names)
            signs += ((folder, name, s.st_ino, s.st_size, s.st_mtime_ns) for name, s in stats)
        if signs != self.signs:
            self.signs = signs
            commits, staged, self.damage = self.team.person(
                "git log --exclude='refs/seisin/*' --all --format='%H %cn'; echo =;"
                "git diff --cached --raw; echo =;"
                "git fsck --no-dangling --no-progress --strict 2>&1"
            ).split("=\n")
            self.committers = dict(line.split() for line in commits.splitlines())
            self.staged = set(staged.splitlines())

    def check(self, roles):
        """`roles` are those that have just acted; none if the person has."""
        files, committers, staged = self.files, self.committers, self.staged
        self.look()
        assert self.damage == ""
        if not roles:
            return Counter()
        own = tuple(FOLDERS[role] for role in roles)
        changed = {p for p in {*files, *self.files} if files.get(p) != self.files.get(p)}
        assert all(path.startswith(own) for path in changed), "someone else's edit is lost"
        lost = {committers[commit] for commit in committers.keys() - self.committers.keys()}
        assert lost <= set(roles), "someone else's commit is lost"
        assert self.staged <= staged, "the person's index has gained a change"
        assert all(line.split("\t")[1].startswith(own) for line in staged - self.staged)
        new = self.committers.keys() - committers.keys()
        for commit in new:
            assert self.committers[commit] in roles
            for path in self.team.person(
                f"git diff-tree -r -c --root --name-only {commit}"
            ).split()[1:]:
                assert path.startswith(FOLDERS[self.committers[commit]]) and path not in FOREIGN
        return Counter(published=len(new), dropped=len(lost))


def filled(draw, template, actor, number):
    def file_of(someone):
        return FOLDERS[someone] + draw.choice(["a", "b", "d/c"])

    branch = draw.choice(["main", "one", "two"])
    script = template.format(
        own=file_of(actor),
        any=draw.choice([*map(file_of, FOLDERS), draw.choice(FOREIGN)]),
        rev=draw.choice(["HEAD", "HEAD~1", "HEAD~1", "HEAD~2", "main", "one", "two"]),
        branch=branch,
        digit=draw.randrange(2),
        n=number,
    )
    return f"export GIT_COMMITTER_NAME={actor}; {script}"


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("seed", range(-(-COMMANDS // EPISODE)))
def test_drawn_commands_lose_nobodys_work(team, git_bin, seed):
    draw, watcher, tally = random.Random(f"{seed} {bool(git_bin)}"), Watcher(team), Counter()
    for number in range(min(COMMANDS, EPISODE)):
        actor = draw.choice(["web", "api"] * 5 + ["person"] * 2 + ["both"])
        roles = {"person": [], "both": ["web", "api"]}.get(actor, [actor])
        if actor == "person":
            print("person:", script := filled(draw, draw.choice(PERSON), actor, number))
            team.repo.call("bash", "-c", script)
        for role in roles:
            template = COMMIT if actor == "both" else draw.choice(PORCELAIN + PLUMBING)
            print(f"{role}:", script := filled(draw, template, role, number))
            team.shell(role).send(script)
        for role in roles:
            said = team.shell(role).answer()
            print(said.text, end="")
            assert "seisin: git failed" not in said.text and "lost its supervisor" not in said.text
            tally["refused"] += "was refused" in said.text
        tally += watcher.check(roles)
    print("tally:", dict(tally))
    assert tally["published"] > 5 and tally["refused"] > 5
