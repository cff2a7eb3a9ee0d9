"""Put a role's commits on top of those that others made meanwhile.

This happens in the view, so that a signed commit is signed again with the role's own key.
"""

import os
import re

from .check.plumbing import GitError
from .view import View


def replay(view: View, tip: str, base: str | None, onto: str, settings: list[str]) -> str:
    """Returns the new tip. `settings` are the `-c` options of the command that made the commits."""
    commits = view.commits(tip, [base, onto], "--first-parent")
    if commits and onto in commits[0][1:]:
        return tip
    index = {"GIT_INDEX_FILE": f"{view.folder}/seisin.index"}
    view.ask("read-tree", onto, env=index)
    for commit, *_ in commits:
        header, _, message = view.ask("cat-file", "commit", commit).partition("\n\n")
        parents = re.findall(r"^parent (\w+)$", header, re.M)
        parent = parents[0] if parents else None
        changes = view.changes(parent, commit)
        theirs = {change.path: (change.mode, change.id) for change in view.changes(parent, onto)}
        fresh = [
            change for change in changes if theirs.get(change.path) != (change.mode, change.id)
        ]
        if changes and not fresh:
            continue  # it has landed already, and our supervisor was killed before it could say so
        folders = {folder for path in theirs for folder in _folders(path)}
        for path in (change.path for change in fresh):
            if path in theirs or path in folders or not theirs.keys().isdisjoint(_folders(path)):
                raise GitError(f"someone else committed {path} meanwhile")
        view.stage(fresh, index)
        tree = view.ask("write-tree", env=index).strip()
        options = [word for each in (onto, *parents[1:]) for word in ("-p", each)]
        options += ["-S"] if "\ngpgsig" in header else []
        command = (*settings, "commit-tree", *options, tree)
        onto = view.ask(*command, input=message, env=_signatures(header)).strip()
    return onto


def _folders(path: str) -> list[str]:
    above = []
    while path := os.path.dirname(path):
        above.append(path)
    return above


def _signatures(header: str) -> dict[str, str]:
    """Who wrote the commit and when, as variables for git."""
    env: dict[str, str] = {}
    for who, name, mail, date in re.findall(r"^(author|committer) (.*) <(.*)> (.*)$", header, re.M):
        prefix = f"GIT_{who.upper()}"
        env |= {f"{prefix}_NAME": name, f"{prefix}_EMAIL": mail, f"{prefix}_DATE": f"@{date}"}
    return env
