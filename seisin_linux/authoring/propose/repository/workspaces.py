"""The members that each kind of workspace manifest declares."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from ....policy.rules.patterns import Segments, parse_pattern, split
from .documents import Documents, dig, members, strings
from .globs import spell_out
from .survey import Survey
from .tools import GRADLE_SETTINGS

_QUOTED = r"""["']([^"'\n]{1,500})["']"""
_COMMENT = re.compile(r"(?<![:\w])//[^\n]*|(?<![\w*])/\*.*?(?:\*/|\Z)", re.DOTALL)
_GRADLE_INCLUDE = re.compile(rf"\binclude(?:Build)?\b[\s(]{{0,99}}((?:{_QUOTED}[\s,]*)+)")
_GRADLE_MOVE = re.compile(
    rf"""project\(\s*{_QUOTED}\s*\)\.projectDir\s*=[^"'\n]{{0,99}}{_QUOTED}"""
)


def declared_members(survey: Survey, documents: Documents) -> dict[Segments, str]:
    """Each member's folder, with the file that declares it."""
    found: dict[Segments, str] = {}
    reader = _Manifests(survey, documents)
    for top in [(), *survey.source_folders()]:
        if len(top) <= 2 or top in found:  # a deeper workspace is a fixture, unless it is a member
            for name, folders in reader.workspaces(top):
                for folder in folders:
                    if folder and folder != top and folder in survey.listings:
                        found.setdefault(folder, "/".join((*top, name)))
    return dict(sorted(found.items()))


class _Manifests:
    def __init__(self, survey: Survey, documents: Documents):
        self.survey = survey
        self.documents = documents

    def workspaces(self, top: Segments) -> Iterator[tuple[str, Iterable[Segments]]]:
        files, table, text = self.survey.at(top).files, self.documents.table, self.documents.text
        if (name := "pnpm-workspace.yaml") in files:
            globs = strings(dig(table(*top, name), "packages"))
            yield name, self._matching(top, globs, [], "package.json")
        elif (name := "package.json") in files:
            listed = dig(table(*top, name), "workspaces")
            yield name, self._matching(top, strings(dig(listed, "packages") or listed), [], name)
        for name, keys in (("pyproject.toml", ("tool", "uv")), ("Cargo.toml", ())):
            if name in files:
                workspace = dig(table(*top, name), *keys, "workspace")
                globs, excluded = (strings(dig(workspace, key)) for key in ("members", "exclude"))
                if workspace is not None and name == "Cargo.toml":
                    globs += _path_dependencies(table(*top, name))  # members without being listed
                yield name, self._matching(top, globs, excluded, name)
        if (name := "go.work") in files:
            yield name, _below(top, _go_modules(text(*top, name)))
        if (name := "pom.xml") in files:
            modules = self.documents.elements(*top, name, where=".//{*}modules/{*}module")
            modules += self.documents.elements(*top, name, where=".//{*}subproject")
            yield name, _below(top, (re.sub(r"[^/]*\.xml$", "", module) for module in modules))
        for name in GRADLE_SETTINGS:
            if name in files:
                yield name, _below(top, _gradle_projects(text(*top, name)))

    def _matching(
        self, top: Segments, globs: list[str], excluded: list[str], manifest: str
    ) -> list[Segments]:
        if not globs:
            return []
        excluded = excluded + [glob[1:] for glob in globs if glob.startswith("!")]
        folders = [path for path, found in self.survey.listings.items() if manifest in found.files]
        left_out = set(_select(top, excluded, folders))
        wanted = _select(top, [glob for glob in globs if not glob.startswith("!")], folders)
        return [folder for folder in wanted if folder not in left_out]


def _select(top: Segments, globs: list[str], folders: list[Segments]) -> Iterator[Segments]:
    for path in _below(top, (text for glob in globs for text in spell_out(glob))):
        pattern = parse_pattern("/".join(path))
        if pattern.prefix == path:  # without a wildcard, it names one folder and none below it
            yield from [path] if path in folders else []
        else:
            yield from filter(pattern.covers, folders)


def _below(top: Segments, paths: Iterable[str]) -> Iterator[Segments]:
    """Paths relative to `top` as paths from the root, leaving out those outside it."""
    for path in paths:
        whole = posixpath.normpath(posixpath.join(*top, path.strip().replace("\\", "/")))
        if whole != "." and not whole.startswith("/") and ".." not in split(whole):
            yield split(whole)


def _path_dependencies(manifest: object) -> list[str]:
    kinds = ("dependencies", "dev-dependencies", "build-dependencies")
    return strings([dig(each, "path") for kind in kinds for each in members(dig(manifest, kind))])


def _go_modules(text: str) -> Iterator[str]:
    in_block = False
    for line in text.split("\n"):
        words = re.findall(r'"[^"]*"|`[^`]*`|[()]|[^\s()]+', line.partition("//")[0])
        if words[:1] == ["use"] or in_block:
            paths = words if in_block else words[1:]
            in_block = (in_block or "(" in words) and ")" not in words
            yield from (path.strip('"`') for path in paths if path not in "()")


def _gradle_projects(script: str) -> Iterator[str]:
    """Projects that are included by name. Those that the script computes are not seen."""
    script = _COMMENT.sub("", script)
    moved = {name.strip(":"): path for name, path in _GRADLE_MOVE.findall(script)}
    for included in _GRADLE_INCLUDE.finditer(script):
        for name in (name.strip(":") for name in re.findall(_QUOTED, included[1])):
            yield re.sub(r"^\$\{?\w+\}?/", "", moved.get(name, name.replace(":", "/")))
