"""One role for each Claude Code subagent.

A subagent's file names no territory, so it is inferred. A folder becomes a rule only if the
subagent is said to own it, or is named like it. Any weaker hint becomes a comment.
"""

import os
import re

from ....base.files import read_text
from ....policy.rules.patterns import Segments
from ..proposal import Claim, Item, Proposal, ProposedRole, role_name
from ..repository.survey import Survey

FOLDER = ".claude/agents"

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
# "Never edits." and "does not modify any files", but not "never edits generated files".
_NEVER_EDITS = re.compile(
    r"(\b(never|not)|n['\u2019]t) (edit|modify|modifie|change|write)s?( or \w+)?"
    r"(( any| the)? (files?|code|source|anything)( (yourself|itself|directly))?)? ?([^\w\s`'\"/]|$)"
    r"|\b(you are|is|an?) read-only\b|^read-only\b",
    re.I | re.M,
)
_ONLOOKER = re.compile(r"review|audit|analy[sz]|explor|research|plann|critic|advis|inspect", re.I)


def from_subagents(survey: Survey) -> Proposal | None:
    files = sorted(
        os.path.join(folder, name)
        for folder, _, names in os.walk(os.path.join(survey.root, FOLDER))
        for name in names
        if name.lower().endswith(".md") and name.lower() != "readme.md"
    )
    folders = survey.source_folders(3)
    roles: dict[str, ProposedRole] = {}
    notes = []
    for file in filter(os.path.isfile, files):
        header, body = _front_matter(read_text(file, _MAX_BYTES))
        name = role_name(header.get("name") or os.path.basename(file)[:-3], roles)
        origin = f"From {os.path.relpath(file, survey.root)}"
        if why := _only_reads(header, body):
            roles[name] = ProposedRole(name, f"{origin}, {why}.")
            continue
        claims, guesses = _territory(name, header, body, folders)
        if not claims:
            notes.append(f"{name} has no territory yet: fill in its `writes`")
            origin += ", which does not say what it owns"
        roles[name] = ProposedRole(name, f"{origin}.", claims, guesses)
    return Proposal(FOLDER, tuple(roles.values()), tuple(notes)) if roles else None


def _only_reads(header: dict[str, str], body: str) -> str | None:
    if header.get("tools") and not re.search(r"Write|Edit|Bash|\*", header["tools"]):
        return "whose tools only read"
    if _NEVER_EDITS.search(f"{header.get('description', '')}\n{body}") and not re.search(
        r"\b(Write|Edit)\b", header.get("tools", "")
    ):
        return "which says that it never edits"
    return None


def _territory(
    name: str, header: dict[str, str], body: str, folders: list[Segments]
) -> tuple[tuple[Claim, ...], tuple[Item, ...]]:
    description = _clauses(header.get("description", ""))
    owned = _named_in([c for c in description + _clauses(body) if _OWNING.search(c)], folders)
    sure = dict.fromkeys(owned, "it is said to own this")
    sure = sure or dict.fromkeys(_named_like(name, folders), "named like it")
    doubtful = dict.fromkeys(_named_in(description, folders), "a guess: it only mentions this")
    tools = header.get("tools") or "*"
    if not re.search(r"\bWrite|Edit|\*", tools) or "Edit" in header.get("disallowedTools", ""):
        doubtful |= dict.fromkeys(sure, "a guess: it has no tool for editing")
        sure = {}
    elif not owned and _ONLOOKER.search(name):
        doubtful |= dict.fromkeys(sure, "a guess: by its name it may only read this")
        sure = {}
    return (
        tuple(Claim(_whole(path), why) for path, why in sure.items()),
        tuple(Item(_whole(path), why) for path, why in doubtful.items() if path not in sure),
    )


def _whole(folder: Segments) -> str:
    return "/".join((*folder, "**"))


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """The header's top-level keys as flat text, and what follows. It is often not valid YAML."""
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
    flat = {key: " ".join(" ".join(words).split()).strip("\"'") for key, words in header.items()}
    return flat, "\n".join(lines[end + 1 :])


def _named_in(clauses: list[str], folders: list[Segments]) -> list[Segments]:
    """The folders that the clauses name before any negation."""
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
