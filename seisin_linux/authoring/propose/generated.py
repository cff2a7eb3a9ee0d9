"""Propose `runtime.generated`: what the tools' profiles list, and what git ignores.

Every role may write these paths. So secrets and personal settings are left out, and so is a rule
that reaches into a folder of source files.
"""

import os
import re
from collections.abc import Iterator, Sequence

from ...policy.rules.patterns import ANY_DEPTH, Pattern, Segments, is_wild, parse_pattern
from ...policy.rules.profiles import Profile
from ..overlap import example_path
from .proposal import Item, is_spellable
from .repository.documents import Documents
from .repository.globs import spell_out
from .repository.projects import Project
from .repository.survey import Survey
from .repository.tools import MANIFESTS

# An ignore file with more rules than this came from a template, and names many unused tools.
MOST_OWN_RULES = 40
MAX_RULES = 500

_SECRET = re.compile(
    r"\.env(rc)?\b|^env\b|secret|credential|token|passw|private|(?<![a-z])(auth|keys?|local)(?![a-z])"
    r"|\.(pem|crt|cer|p12|pfx|jks|keystore|gpg|asc|tfvars|tfstate|npmrc|netrc|pypirc|vars)\b"
    r"|^id_[a-z\d]+|^(config|settings)\b|^\.(aws|ssh|kube|docker|direnv|vercel|netlify)$",
    re.I,
)
_PERSONAL = re.compile(
    r"^\.(idea|vscode|vs|zed|fleet|history|project|classpath|settings|ds_store|claude|cursor|codex"
    r"|gemini|aider|seisin|husky|git|github|python-version)\b|thumbs\.db|desktop\.ini|~$|^[#.]?#"
    r"|worktree"
    r"|\.(sw.|iml|ipr|iws|suo|sln|njsproj|ntvs.*|sublime-.*|code-workspace|orig|bak|md)$",
    re.I,
)
# What ordinary commands make though no build file names it, as `uv build` makes `dist`.
_USUAL = re.compile(
    r"[._]?(build|dist|out|output|target|tmp|cache|logs?|coverage.*|htmlcov|nyc_output|tox|nox)"
    r"|\.\w+cache|.*\.(log|so|o|a|class|jar|test|out|tgz|tsbuildinfo|sqlite3?)"
)
_PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep")
_BUILD_FILES = re.compile(r"Makefile|[jJ]ustfile|turbo\.json|tsconfig.*\.json|.*\.config\.\w+")


def generated_paths(
    survey: Survey, documents: Documents, projects: Sequence[Project], profiles: Sequence[Profile]
) -> tuple[Item, ...]:
    ignores = _Ignores(survey, documents)
    wanted = [Item(text, f"made by {p.name}'s tools") for p in profiles for text in p.generated]
    wanted += ignores.rules()
    found: dict[str, Item] = {}
    kept: list[Pattern] = []
    for item in wanted:
        for text in ignores.narrowed(parse_pattern(item.text), projects):
            pattern = parse_pattern(text)
            if text not in found and not any(_holds(other, pattern) for other in kept):
                found[text] = Item(text, item.why)
                kept.append(pattern)
    return tuple(found.values())


def _holds(outer: Pattern, inner: Pattern) -> bool:
    """Is `inner` in a folder that `outer` covers whole?"""
    if outer.rest[-1] != ANY_DEPTH or (
        inner.rest[0] == ANY_DEPTH != outer.rest[0] and not inner.is_tree
    ):
        return False
    return outer.covers(example_path(inner))


class _Ignores:
    def __init__(self, survey: Survey, documents: Documents):
        self.survey = survey
        self.documents = documents
        self.on_disk = survey.git_files(
            "--others", "--ignored", "--exclude-standard", "--directory"
        )
        self.precious = [  # secrets, and other checkouts
            path
            for path in [(".env",), *self.on_disk]
            if _SECRET.search(path[-1]) or os.path.lexists(os.path.join(survey.root, *path, ".git"))
        ]
        self.sources = [
            path
            for path, listing in survey.listings.items()
            if survey.in_git and set(listing.files).difference(_PLACEHOLDERS)
        ]
        self.taken_back: list[Segments] = []  # files that a `!` rule with a wildcard keeps in git

    def rules(self) -> list[Item]:
        # By the folder above and the rule, the folders whose file has that rule.
        alike: dict[tuple[Segments, str], list[Segments]] = {}
        for folder in [(), *self.survey.source_folders()]:
            if ".gitignore" not in self.survey.at(folder).files:
                continue
            lines = map(str.strip, self.documents.text(*folder, ".gitignore").split("\n"))
            rules = [line for line in lines if line and not line.startswith("#")]
            words = self._build_words(folder) if len(rules) > MOST_OWN_RULES else None
            for rule in rules[:MAX_RULES]:
                for pattern in self._patterns(folder, rule.removeprefix("!")):
                    if rule.startswith("!"):
                        if is_wild(rule):
                            self.taken_back += filter(pattern.covers, self.survey.files)
                    elif self._is_output(pattern, folder) and self._is_used(rule, pattern, words):
                        own = "/".join(pattern.text.split("/")[len(folder) :])
                        alike.setdefault((folder[:-1], own), []).append(folder)
        found = []
        for (above, own), folders in alike.items():
            everywhere = len(folders) > 2 and 2 * len(folders) > len(self.survey.at(above).folders)
            for folder in [(*above, "*")] if everywhere else folders:
                found.append(Item("/".join((*folder, own)), "/".join((*folder, ".gitignore"))))
        return found[:MAX_RULES]

    def narrowed(self, pattern: Pattern, projects: Sequence[Project]) -> list[str]:
        """The pattern; or, if it reaches source files, those places in it that hold none."""
        if not self._reaches_sources(pattern):
            return [pattern.text]
        names = [name for name in pattern.rest if name != ANY_DEPTH]
        beside = [(*p.folder, *names) for p in projects if not any(map(is_wild, names))]
        places = (
            parse_pattern("/".join((*path, ANY_DEPTH)))
            for path in dict.fromkeys(beside + self.on_disk)
            if pattern.covers(path) and all(map(is_spellable, path))
        )
        return [p.text for p in places if self._is_output(p, ()) and not self._reaches_sources(p)]

    def _patterns(self, folder: Segments, rule: str) -> Iterator[Pattern]:
        """A rule of gitignore(5) as patterns from the root."""
        for glob in spell_out(rule):
            names = [name for name in glob.split("/") if name]
            if not names or "\\" in glob or {".", "..", "~"} & set(names) or not glob.isprintable():
                continue
            names = [name if name == ANY_DEPTH else re.sub(r"\*+", "*", name) for name in names]
            if "/" not in glob.rstrip("/"):
                names.insert(0, ANY_DEPTH)
            is_file = re.fullmatch(r".+\.[\w?]+\*?", names[-1]) and not glob.endswith("/")
            if names[-1] != ANY_DEPTH and not is_file:
                names.append(ANY_DEPTH)
            yield parse_pattern("/".join((*folder, *names)))

    def _is_output(self, pattern: Pattern, folder: Segments) -> bool:
        names = [name for name in (pattern.prefix + pattern.rest)[len(folder) :] if name.strip("*")]
        names = names or list(folder[-1:])  # `*` stands for its folder
        if (
            not names
            or any(map(_PERSONAL.search, names))
            or any(map(pattern.covers, self.precious))
        ):
            return False
        return not any(_SECRET.search(name) for name in names[-1:] + names[:1])

    def _is_used(self, rule: str, pattern: Pattern, words: set[str] | None) -> bool:
        """Of a template's rules, those count that are usual, match something or are named."""
        if words is None or any(map(pattern.covers, self.on_disk)):
            return True
        first, *rest = rule.strip("/").removeprefix("**/").split("/")
        in_our_folder = bool(rest) and first in self.survey.folder_names
        return (
            in_our_folder or bool(_USUAL.fullmatch(first) and not rest) or first.strip(".") in words
        )

    def _build_words(self, top: Segments) -> set[str]:
        paths = (
            (*folder, name)
            for folder in [(), *self.survey.source_folders(len(top) + 2)]
            for name in self.survey.at(folder).files
            if folder[: len(top)] == top and (name in MANIFESTS or _BUILD_FILES.fullmatch(name))
        )
        texts = (self.documents.text(os.path.join(*path)) for path in paths)
        return {word for text in texts for word in re.findall(r"\w[\w-]*", text)}

    def _reaches_sources(self, pattern: Pattern) -> bool:
        return any(map(pattern.covers, self.sources)) or any(map(pattern.covers, self.taken_back))
