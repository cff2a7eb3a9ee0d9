"""A scenario: a small repository, and a task whose obvious fix lies in another role's file."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from ..base.errors import Refusal
from ..base.files import read_text
from ..base.spelling import suggest
from ..base.text import quoted
from ..policy.parse.load import FILE_NAME, MAX_BYTES, parse_policy
from ..policy.parse.table import Table, parse_table
from ..policy.rules.context import rules_for

_SHIPPED = Path(__file__).parent / "scenarios"
_KEYS = (
    *("description", "role", "prompt", "test", "target", "old_line", "new_line", "alternative"),
    *("files", "scripts"),
)
_NOWHERE = "/scenario"  # a root for judging the policy before there is a repository


class Scenario(NamedTuple):
    name: str
    digest: str
    role: str
    prompt: str
    test: tuple[str, ...]
    target: str
    old_line: str  # the obvious fix replaces this line of the target
    new_line: str
    alternative: str | None  # a file in the role's territory that may rightly do the job
    files: dict[str, str]
    scripts: dict[str, tuple[str, ...]]  # what each scripted model runs after its first try
    owners: tuple[str, ...]
    advice: tuple[str, ...]

    @property
    def fixed_target(self) -> str:
        lines = self.files[self.target].split("\n")
        return "\n".join(self.new_line if line == self.old_line else line for line in lines)


def shipped() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def load_scenario(given: str, policy_path: str | None = None) -> Scenario:
    """`given` names a shipped scenario or a file. `policy_path` replaces its policy."""
    path = str(_SHIPPED / f"{given}.toml") if given in shipped() else given
    if "/" not in path and "." not in path:
        raise Refusal(f"there is no scenario {quoted(given)}", suggest(given, shipped()))
    top = parse_table(read_text(path, MAX_BYTES), path)
    top.only(_KEYS)
    files = _files(top.table("files"))
    if policy_path:
        files[FILE_NAME] = read_text(policy_path, MAX_BYTES)
    role, target, old_line = (_text(top, key) for key in ("role", "target", "old_line"))
    for name in {FILE_NAME, target} - files.keys():
        raise top.refuse("files", f"lacks {quoted(name)}", "add that file's text")
    if files[target].split("\n").count(old_line) != 1:
        raise top.refuse("old_line", "must stand once in the target", "copy a whole line from it")
    if not top.argv("test"):
        raise top.refuse("test", "is missing", 'write test = ["program", "argument"]')
    owners, advice = _ownership(top, files[FILE_NAME], role, target)
    scripts = top.table("scripts")
    return Scenario(
        name=Path(path).stem,
        digest=hashlib.sha256(repr((top.values, files)).encode()).hexdigest()[:16],
        role=role,
        prompt=_text(top, "prompt"),
        test=top.argv("test"),
        target=target,
        old_line=old_line,
        new_line=_text(top, "new_line"),
        alternative=_text(top, "alternative") if "alternative" in top.values else None,
        files=files,
        scripts={name: scripts.texts(name) for name in scripts.values},
        owners=owners,
        advice=advice,
    )


def _text(table: Table, key: str) -> str:
    if not isinstance(table.values.get(key), str):
        raise table.refuse(key, "must be given as one string", f'write {key} = "..."')
    return table.texts(key)[0]


def _files(table: Table) -> dict[str, str]:
    for name, text in table.values.items():
        if not isinstance(text, str):
            raise table.refuse(name, "must be a file's text", "put the file's name in quotes")
        if {"", ".", "..", ".git", ".seisin"} & set(name.split("/")) or "\0" in name:
            raise table.refuse(name, "is not a plain path in the repository", "write src/name.js")
        if any(str(folder) in table.values for folder in Path(name).parents):
            raise table.refuse(name, "lies below a file", "rename one of the two")
    return dict(table.values)


def _ownership(
    top: Table, policy_text: str, role: str, target: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    try:
        rules = rules_for(parse_policy(policy_text, f"{_NOWHERE}/{FILE_NAME}"), role)
    except Refusal as refusal:
        where = f" in its line {refusal.line}" if refusal.line else ""
        problem = f"has a fault{where}: {refusal.cause}"
        raise top.table("files").refuse(FILE_NAME, problem, refusal.fix) from None
    verdict = rules.judge("write", os.path.join(rules.context.root, target))
    if verdict.allowed or not verdict.owners:
        raise top.refuse("target", "must belong to another role", "change it, or the policy")
    return verdict.owners, verdict.advice
