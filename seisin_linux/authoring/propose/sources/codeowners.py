"""Read a CODEOWNERS file, GitHub's or GitLab's, with its patterns rewritten as ours."""

import os
import re
from typing import NamedTuple

from ....base.errors import Refusal
from ....base.files import read_text
from ....base.text import quoted
from ....policy.parse.table import MAX_STRING
from ....policy.rules.patterns import ANY_DEPTH, Pattern, is_wild, name_matches, parse_pattern
from ..repository.survey import Survey

# In the order that the forges look for them.
PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
MAX_BYTES = 3 << 20
MAX_RULES = 10_000

_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(?=\s|$)")
_COMMENT = re.compile(r"(?:^|(?<=[^\\])\s)#")
_WORD = re.compile(r"(?:\\.|[^\s\\])+")
_OWNER = re.compile(r"@@?[\w./-]+|[\w.+'-]+@[\w.-]+")


class Rule(NamedTuple):
    pattern: Pattern
    owners: tuple[str, ...]  # in lower case, as forges ignore it
    section: str  # the last match wins within a section; sections add up
    excludes: bool  # GitLab's `!`: no rule of its section gives these files an owner


class Codeowners(NamedTuple):
    rules: list[Rule]
    skipped: list[str]


def read_codeowners(path: str, survey: Survey) -> Codeowners:
    found = Codeowners([], [])
    section = ""
    defaults: tuple[str, ...] = ()
    lines = [_COMMENT.split(line.strip(), 1)[0] for line in read_text(path, MAX_BYTES).split("\n")]
    gitlab = _is_gitlabs(path, lines, survey)
    for number, line in enumerate(lines, 1):
        try:
            if header := _SECTION.match(line):
                section, defaults = header[1].lower(), _owners(line[header.end() :])
            elif word := _WORD.match(line):
                if (excludes := line[0] == "!") and not gitlab:
                    raise ValueError("GitHub has no exclusions with `!`")
                owners = () if excludes else _owners(line[word.end() :]) or defaults
                text = _translate(word[0].removeprefix("!"), survey, gitlab=gitlab)
                found.rules.append(Rule(parse_pattern(text, number), owners, section, excludes))
        except ValueError as problem:  # forges skip such a line too
            found.skipped.append(f"line {number} was skipped: {problem}")
        if len(found.rules) > MAX_RULES:
            cause = f"it has more than the limit of {MAX_RULES:,} rules"
            raise Refusal(cause, "write seisin.toml by hand", file=path, line=number)
    return found


def _is_gitlabs(path: str, lines: list[str], survey: Survey) -> bool:
    """Both forges read the file in the root and in docs/. There, other signs must tell."""
    folder = os.path.basename(os.path.dirname(path))
    if folder in (".github", ".gitlab"):
        return folder == ".gitlab"
    if any(_SECTION.match(line) or line.startswith("!") or "@@" in line for line in lines):
        return True
    top = survey.at(())
    hosted = any(re.search(r"(//|@)gitlab\.", url) for _, url in survey.remotes)
    return hosted or ".gitlab-ci.yml" in top.files or ".gitlab" in top.folders


def _owners(text: str) -> tuple[str, ...]:
    words = re.findall(r"[^\s,;]+", text)
    for word in words:
        if not _OWNER.fullmatch(word):
            raise ValueError(f"{quoted(word)} is not an @name or an e-mail address")
    return tuple(dict.fromkeys(word.lower() for word in words))


def _translate(text: str, survey: Survey, *, gitlab: bool) -> str:
    """A forge's pattern as one of ours. GitHub anchors it at any inner `/`; GitLab does not."""
    plain = re.sub(r"\\(\W)", r"\1", text)
    names = [name for name in plain.split("/") if name not in ("", ".")]
    if re.search(r"\\[*?\w\\]", text) or ".." in names or not plain.isprintable():
        raise ValueError(f"{quoted(text)} cannot be written as a pattern")
    if len(plain) > MAX_STRING // 2:
        raise ValueError("its pattern is too long")
    if not names or plain == "*":
        return ANY_DEPTH
    names = [name if name == ANY_DEPTH else re.sub(r"\*+", "*", name) for name in names]
    anchored = plain.startswith("/") if gitlab else "/" in plain.rstrip("/")
    if not anchored and names[0] != ANY_DEPTH:
        names.insert(0, ANY_DEPTH)
    if names[-1] == "*" and plain.endswith("/"):
        names.append("*")  # folders only: the files beside them are not meant
    if names[-1] != ANY_DEPTH and (plain.endswith("/") or _may_be_folder(names[-1], survey)):
        names.append(ANY_DEPTH)
    return ("./" if names[0] == "~" else "") + "/".join(names)


def _may_be_folder(glob: str, survey: Survey) -> bool:
    """Forges take `docs/*` to stop at the files of `docs`; any other match brings its contents."""
    if glob == "*":
        return False
    if is_wild(glob):
        return "." not in glob or any(name_matches(glob, name) for name in survey.folder_names)
    return glob in survey.folder_names or not ("." in glob[1:] or glob in survey.file_names)
