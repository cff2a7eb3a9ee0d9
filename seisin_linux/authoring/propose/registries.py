"""The URLs from which a repository's tools download, as the user's own tools and files name them.

No registry is named here. A tool's default comes from the tool, and a mirror from its settings.
"""

import glob
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from xml.etree import ElementTree

from ...policy.rules.patterns import Segments
from .proposal import Item
from .repository.asking import ask_tool
from .repository.documents import Documents, dig, members, strings
from .repository.projects import Project
from .repository.tools import GRADLE_SETTINGS, LOCK_FILES, NODE_TOOLS, PYTHON_TOOLS, Tool

MAX_LOCK_BYTES = 64 << 20

URL = r"""[a-z][a-z+]{0,15}://[^\s"'`,|<>\\)}]+"""

# The variables through which a user names a mirror.
_NPM_VARIABLES = ("npm_config_registry", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY")
_UV_DEFAULTS = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
VARIABLES = {
    Tool.NPM: _NPM_VARIABLES,
    Tool.PNPM: (*_NPM_VARIABLES, "pnpm_config_registry"),
    Tool.YARN: (*_NPM_VARIABLES, "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"),
    Tool.BUN: (*_NPM_VARIABLES, "BUN_CONFIG_REGISTRY"),
    Tool.UV: (*_UV_DEFAULTS, "UV_INDEX", "UV_EXTRA_INDEX_URL"),
    Tool.PIP: ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"),
    Tool.GO: ("GOPROXY", "GOSUMDB"),
}

# Only the fields that a tool downloads from: lock files also hold links to funding and advice.
_IN_LOCK_FILE = re.compile(
    r'(?:"resolved": *"|resolved +"?|(?:tarball|repo): *["\']?|resolution: *"[^"\n]{1,200}@'
    r'|\b(?:url|registry|git) *= *"|source *= *"(?=sparse|git))'
    f"({URL})"
)
_IN_BUN_LOCK = re.compile(f'(?:", "|@)({URL})')
_IN_NPMRC = re.compile(rf"""^[ \t]*"?(?:@[^\s:]+:)?registry"?[ \t=]+["']?({URL})""", re.M)
_IN_REQUIREMENTS = re.compile(rf"^[^#\n]*?(?<![^\s=@])({URL})", re.M)
_IN_GRADLE = re.compile(rf"""\bmaven\s*(?:\(|\{{[^{{}}]{{0,200}}?)[^"'{{}}]{{0,40}}["']({URL})""")
_REPOSITORIES = ("{*}repositories/{*}repository", "{*}pluginRepositories/{*}pluginRepository")


def registry_urls(tool: Tool, projects: Sequence[Project], documents: Documents) -> list[Item]:
    """Each URL, with where it was found. It may hold a credential, so it is never shown."""
    tops = list(dict.fromkeys(project.top for project in projects))
    folders = list(dict.fromkeys([*tops, *(project.folder for project in projects)]))
    finder = _Finder(documents)
    if tool in NODE_TOOLS:
        found = finder.node(tool, tops)
    elif tool in PYTHON_TOOLS:
        found = finder.python(tool, folders)
    elif tool is Tool.CARGO:
        found = finder.cargo(tops)
    elif tool is Tool.GO:
        found = finder.go()
    else:
        found = finder.maven(folders) if tool is Tool.MAVEN else finder.gradle(folders)
    urls = list(found)
    for name in VARIABLES.get(tool, ()):
        urls += _items(re.findall(URL, os.environ.get(name, "")), f"${name}")
    for path in ((*top, name) for top in tops for name in LOCK_FILES.get(tool, ())):
        if not path[-1].endswith(".lockb"):
            fields = _IN_BUN_LOCK if tool is Tool.BUN else _IN_LOCK_FILE
            urls += finder.search(fields, *path, limit=MAX_LOCK_BYTES)
    return urls + _python_files(urls, documents.root) if tool in PYTHON_TOOLS else urls


class _Finder:
    def __init__(self, documents: Documents):
        self.documents = documents
        self.ask = partial(ask_tool, documents.root)

    def search(self, fields: re.Pattern[str], *path: str, limit: int = 1 << 20) -> list[Item]:
        text = self.documents.text(*path, limit=limit)
        return _items(fields.findall(text), self.documents.shown(*path))

    def node(self, tool: Tool, tops: list[Segments]) -> Iterator[Item]:
        # Bun cannot be asked, and has npm's default. So has a tool that is not installed yet.
        for asked in dict.fromkeys((Tool.NPM if tool is Tool.BUN else tool, Tool.NPM)):
            keys = ("registry", "npmRegistryServer") if asked is Tool.YARN else ("registry",)
            answers = "\n".join(self.ask(asked, "config", "get", key) for key in keys)
            if urls := re.findall(f"^{URL}", answers, re.M):
                yield from _items(urls, f"{asked}'s registry")
                break
        for folder in [(_home(),), *tops]:
            yield from self.search(_IN_NPMRC, *folder, ".npmrc")
            if tool is Tool.YARN:
                yield from self.search(_IN_NPMRC, *folder, ".yarnrc")
                yield from self._in_table((*folder, ".yarnrc.yml"), _yarn_registries)
            elif tool is Tool.PNPM:
                yield from self._in_table((*folder, "pnpm-workspace.yaml"), _pnpm_registries)
            elif tool is Tool.BUN:
                for name in ("bunfig.toml", ".bunfig.toml"):
                    yield from self._in_table((*folder, name), _bun_registries)

    def python(self, tool: Tool, folders: list[Segments]) -> Iterator[Item]:
        replaced = False  # is the default index out of use?
        if tool is Tool.UV:
            replaced = any(map(os.environ.get, _UV_DEFAULTS))
            paths = [(config_home(), "uv/uv.toml"), ("/etc/uv/uv.toml",)]
            paths += ((*f, name) for f in folders for name in ("uv.toml", "pyproject.toml"))
            for path in paths:
                table = self.documents.table(*path)
                table = dig(table, "tool", "uv") if path[-1] == "pyproject.toml" else table
                indexes = list(members(dig(table, "index")))
                main = [
                    dig(table, "index-url"),
                    *(dig(i, "url") for i in indexes if dig(i, "default")),
                ]
                replaced |= any(main)
                others = [
                    *strings(dig(table, "extra-index-url")),
                    *(dig(i, "url") for i in indexes),
                ]
                yield from _items(strings(main + others), self.documents.shown(*path))
            usage = "" if replaced else self.ask("uv", "pip", "install", "--help")
            if default := re.findall(rf"by\s+default:\s+<({URL})", usage):
                replaced = True
                yield Item(default[0], "uv's index")
        elif tool is Tool.POETRY:
            for path in ((*folder, "pyproject.toml") for folder in folders):
                sources = list(
                    members(dig(self.documents.table(*path), "tool", "poetry", "source"))
                )
                urls = strings([dig(source, "url") for source in sources])
                primary = [s for s in sources if dig(s, "priority") in (None, "primary", "default")]
                replaced |= bool(primary) and len(urls) == len(sources)
                yield from _items(urls, self.documents.shown(*path))
        else:
            settings = self.ask("python3", "-I", "-m", "pip", "config", "list")
            for line in (settings or self.ask("pip", "config", "list")).split("\n"):
                key, _, value = line.partition("=")
                if key.endswith(("index-url", "find-links")):
                    replaced |= key.endswith(".index-url")
                    yield from _items(re.findall(URL, value.replace("\\n", " ")), "pip's settings")
            for folder in folders:
                place = os.path.join(self.documents.root, *folder)
                for name in sorted(glob.glob("*requirements*.txt", root_dir=place)):
                    yield from self.search(_IN_REQUIREMENTS, *folder, name)
        if not replaced:
            yield from _items(_pips_default(self.documents.root)[:1], "Python's default index")

    def cargo(self, tops: list[Segments]) -> Iterator[Item]:
        """Cargo cannot be asked, but keeps each index that it has used under that index's host."""
        home = os.environ.get("CARGO_HOME") or f"{_home()}/.cargo"
        for folder in [(home,), *((*top, ".cargo") for top in tops)]:
            for name in ("config.toml", "config"):
                yield from self._in_table((*folder, name), _cargo_registries)
        for index in sorted(glob.glob("registry/index/*-*", root_dir=home)):
            settings = self.documents.table(home, index, "config.json")
            if downloads := strings(dig(settings, "dl")):
                host = os.path.basename(index).rpartition("-")[0]
                yield Item(f"https://{host}", "an index that cargo has used")
                yield from _items(downloads, "where that index keeps its crates")

    def go(self) -> Iterator[Item]:
        proxy, _, sums = self.ask("go", "env", "GOPROXY", "GOSUMDB").partition("\n")
        for entry in re.split("[,|]", proxy):
            if "." in entry or ":" in entry:  # not `direct` or `off`
                yield Item(entry if "://" in entry else f"https://{entry}", "go's module proxy")
        if (words := sums.split()) and words != ["off"]:
            url = words[1] if words[1:] else f"https://{words[0].partition('+')[0]}"
            yield Item(url, "go's checksum database")

    def maven(self, folders: list[Segments]) -> Iterator[Item]:
        mirrored: list[str] = []
        elements, shown = self.documents.elements, self.documents.shown
        settings: list[Segments] = [
            (_home(), ".m2/settings.xml"),
            (_maven_home(), "conf/settings.xml"),
        ]
        for path in settings:
            mirrored += elements(*path, where=".//{*}mirror/{*}mirrorOf")
            urls = elements(*path, where=".//{*}mirror/{*}url")
            # Maven shuts out plain HTTP with a blocked mirror at http://0.0.0.0/.
            blocked = elements(*path, where=".//{*}mirror[{*}blocked='true']/{*}url")
            yield from _items((url for url in urls if url not in blocked), shown(*path))
        for path in settings + [(*folder, "pom.xml") for folder in folders]:
            for where in _REPOSITORIES:
                yield from _items(elements(*path, where=f".//{where}/{{*}}url"), shown(*path))
        if {"*", "central", "external:*"}.isdisjoint(re.split(r"[,\s]+", ",".join(mirrored))):
            yield from _items(_mavens_default(), "Maven's default repository")
        for folder in folders:
            yield from self._wrapper(*folder, ".mvn/wrapper/maven-wrapper.properties")

    def gradle(self, folders: list[Segments]) -> Iterator[Item]:
        home = os.environ.get("GRADLE_USER_HOME") or f"{_home()}/.gradle"
        names = ("build.gradle", "build.gradle.kts", *GRADLE_SETTINGS)
        scripts = [(*folder, name) for folder in folders for name in names]
        for pattern in ("init.gradle*", "init.d/*.gradle*"):
            scripts += ((home, name) for name in sorted(glob.glob(pattern, root_dir=home)))
        for path in scripts:
            yield from self.search(_IN_GRADLE, *path)
        if any("mavenCentral" in self.documents.text(*path) for path in scripts):
            yield from _items(_mavens_default(), "Maven's default repository")
        for folder in folders:
            yield from self._wrapper(*folder, "gradle/wrapper/gradle-wrapper.properties")

    def _wrapper(self, *path: str) -> list[Item]:
        text = self.documents.text(*path).replace("\\:", ":")
        return _items(re.findall(rf"^[ \t]*\w+Url *[=:] *({URL})", text, re.M), "/".join(path))

    def _in_table(self, path: Segments, urls: Callable[[Any], list[Any]]) -> list[Item]:
        return _items(strings(urls(self.documents.table(*path))), self.documents.shown(*path))


def _yarn_registries(table: Any) -> list[Any]:
    return [dig(each, "npmRegistryServer") for each in (table, *members(dig(table, "npmScopes")))]


def _pnpm_registries(table: Any) -> list[Any]:
    return [dig(table, "registry"), *members(dig(table, "registries"))]


def _bun_registries(table: Any) -> list[Any]:
    named = [dig(table, "install", "registry"), *members(dig(table, "install", "scopes"))]
    return [dig(each, "url") or each for each in named]


def _cargo_registries(table: Any) -> list[Any]:
    sources = [dig(source, "registry") for source in members(dig(table, "source"))]
    return sources + [dig(registry, "index") for registry in members(dig(table, "registries"))]


def _items(urls: Iterable[str], why: str) -> list[Item]:
    return [Item(url, why) for url in urls]


def _home() -> str:
    return os.path.expanduser("~")


def config_home() -> str:
    return os.environ.get("XDG_CONFIG_HOME") or f"{_home()}/.config"


def _pips_default(root: str) -> list[str]:
    """The URL of Python's default index, and of the second host on which that keeps its files."""
    script = (
        "import ensurepip, glob, sys;"  # an interpreter without pip still carries pip's wheel
        "sys.path += glob.glob(ensurepip.__path__[0] + '/_bundled/pip-*.whl');"
    )
    question = (
        "from pip._internal.models.index import PyPI;"
        "print(PyPI.simple_url, 'https://' + PyPI.file_storage_domain)"
    )
    for python, code in (("python3", question), (sys.executable, script + question)):
        if answer := ask_tool(root, python, "-I", "-c", code).split():
            return answer
    return []


def _python_files(urls: list[Item], root: str) -> list[Item]:
    index, *files = _pips_default(root) or [""]
    used = index and any(url.text.rstrip("/") == index for url in urls)
    return _items(files if used else [], "where that index keeps its files")


def _maven_home() -> str:
    return os.path.dirname(os.path.dirname(os.path.realpath(shutil.which("mvn") or "/mvn/bin/mvn")))


def _mavens_default() -> list[str]:
    """The repositories of the POM that all others inherit, which Maven keeps in a jar."""
    for jar in glob.glob(f"{glob.escape(_maven_home())}/lib/maven-model-builder*.jar"):
        with (
            suppress(OSError, KeyError, zipfile.BadZipFile, SyntaxError),
            zipfile.ZipFile(jar) as z,
        ):
            pom = ElementTree.fromstring(z.read("org/apache/maven/model/pom-4.0.0.xml"))
            return [url.text or "" for url in pom.iterfind(f"{_REPOSITORIES[0]}/{{*}}url")]
    return []
