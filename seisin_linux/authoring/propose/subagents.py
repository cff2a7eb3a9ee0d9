"""One role for each Claude Code subagent. Their files name no territory, so it is inferred."""

import os
import re

from ...base.files import read_text
from ...policy.rules.patterns import Segments
from .draft import Draft, DraftRole, role_name
from .survey import Survey

FOLDER = (".claude", "agents")

_MAX_BYTES = 1 << 20
_KINDRED = (
    {"frontend", "web", "ui", "client", "www"},
    {"backend", "api", "server"},
    {"docs", "doc", "documentation"},
    {"tests", "test", "tester", "testing", "qa", "spec", "e2e"},
    {"database", "db", "migrations", "dba"},
    {"infra", "infrastructure", "devops", "ops", "deploy", "terraform"},
    {"mobile", "ios", "android"},
)
_NEGATION = re.compile(
    r"\b(not|never|no|avoid|except|outside|without|reads?)\b|n['\u2019]t\b", re.I
)
_OWNING = re.compile(r"\b(owns?|maintains?|responsible|works? (only )?(in|on)|edits?)\b", re.I)


def from_subagents(survey: Survey) -> Draft | None:
    base = os.path.join(survey.root, *FOLDER)
    files = sorted(
        os.path.join(folder, name)
        for folder, _, names in os.walk(base)
        for name in names
        if name.endswith(".md") and name.lower() != "readme.md"
    )
    folders = survey.source_folders(3)
    roles: dict[str, DraftRole] = {}
    notes = []
    for file in filter(os.path.isfile, files):
        header, body = _front_matter(read_text(file, _MAX_BYTES))
        name = role_name(header.get("name") or os.path.basename(file)[:-3], roles)
        origin = f"From {os.path.relpath(file, survey.root)}"
        if header.get("tools") and not re.search(r"Write|Edit|Bash|\*", header["tools"]):
            roles[name] = DraftRole(name, f"{origin}, whose tools only read.")
            continue
        said = _mentioned(header.get("description", ""), body, folders)
        writes = tuple(f"{'/'.join(path)}/**" for path in said or _named_like(name, folders))
        how = "the folders that it mentions" if said else "folders named like it"
        if not writes:
            how = "no folder was recognised, so list its own"
            notes.append(f"{name} has no territory yet: fill in its `writes`")
        roles[name] = DraftRole(name, f"{origin}: {how}.", writes)
    return Draft(".claude/agents", tuple(roles.values()), tuple(notes)) if roles else None


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """The top-level keys of a YAML header, each as flat text, and what follows it."""
    lines = [line.rstrip() for line in text.strip().split("\n")]
    if lines[0] != "---" or "---" not in lines[1:]:
        return {}, text
    end = lines.index("---", 1)
    header: dict[str, list[str]] = {}
    words: list[str] = []
    for line in lines[1:end]:
        key, colon, value = line.partition(":")
        if colon and line[0].isalpha():
            words = header[key.strip()] = [value.partition(" #")[0]]
        else:
            words.append(line)
    flat = {key: " ".join(words).strip(" \t\"'") for key, words in header.items()}
    return flat, "\n".join(lines[end + 1 :])


def _mentioned(description: str, body: str, folders: list[Segments]) -> list[Segments]:
    """Folders that the description names, or that the prompt says the agent owns."""
    clauses = _clauses(description) + [c for c in _clauses(body) if _OWNING.search(c)]
    known = set(folders)
    found = []
    for clause in clauses:
        for word in re.findall(r"[\w./*-]+", _NEGATION.split(clause)[0]):
            path = tuple(word.rstrip("./*").removeprefix("./").strip("/").split("/"))
            if "/" in word and path in known and path not in found:
                found.append(path)
    return found


def _clauses(text: str) -> list[str]:
    return re.split(r"[.;!]\s|\n", text)


def _named_like(role: str, folders: list[Segments]) -> list[Segments]:
    words = {role.lower(), *re.split("[-_]", role.lower())}
    for wanted in (words, {name for kin in _KINDRED if kin & words for name in kin}):
        if alike := [path for path in folders if path[-1].lower() in wanted]:
            return [path for path in alike if len(path) == len(alike[0])]
    return []
