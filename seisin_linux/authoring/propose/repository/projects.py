"""The projects of a repository: which tool builds which folder, and how it runs the tests."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ....policy.rules.patterns import Segments
from .documents import Documents, dig, strings
from .survey import Survey
from .tools import LOCK_FILES, MANIFESTS_OF, NODE_TOOLS, PYTHON_TOOLS, Tool

_SAMPLES = re.compile(r"_*(fixtures?|testdata|templates?)_*")


class Project(NamedTuple):
    folder: Segments
    tool: Tool
    top: Segments  # the root of its workspace, or its own folder: where the lock file lies

    def lock_file(self, survey: Survey) -> Segments | None:
        names = LOCK_FILES.get(self.tool, ())
        if not names or (self.tool is Tool.GO and not survey.has(*self.top, "go.work")):
            return None
        return (*self.top, next((n for n in names if survey.has(*self.top, n)), names[0]))


def find_projects(
    survey: Survey, documents: Documents, declared: dict[Segments, str]
) -> list[Project]:
    """Shallowest first. `declared` has the members of workspaces."""
    found: dict[tuple[Tool, Segments], Project] = {}
    for folder in sorted({(), *survey.source_folders(), *declared}, key=lambda f: (len(f), f)):
        if folder not in declared and any(map(_SAMPLES.fullmatch, folder)):
            continue
        for usual, names in MANIFESTS_OF.items():
            if not set(names).isdisjoint(survey.at(folder).files):
                top = tuple(declared[folder].split("/")[:-1]) if folder in declared else folder
                workspace = found.get((usual, top))
                found[usual, folder] = (
                    workspace._replace(folder=folder)
                    if workspace
                    else Project(folder, _tool(usual, folder, survey, documents), top=folder)
                )
    return list(found.values())


def _tool(usual: Tool, folder: Segments, survey: Survey, documents: Documents) -> Tool:
    """The tool that the manifest names, else the one whose files are there."""
    named: list[str] = []
    rivals: tuple[Tool, ...] = ()
    if usual is Tool.NPM:
        rivals = NODE_TOOLS
        wanted = strings(dig(documents.table(*folder, "package.json"), "packageManager"))
        for tool in rivals:
            if any(text.startswith(f"{tool}@") for text in wanted):
                return tool
        signs = {
            "pnpm-workspace.yaml": Tool.PNPM,
            "bunfig.toml": Tool.BUN,
            ".yarnrc.yml": Tool.YARN,
        }
        named = [tool for name, tool in signs.items() if survey.has(*folder, name)]
    elif usual is Tool.PIP:
        rivals = PYTHON_TOOLS
        settings = dig(documents.table(*folder, "pyproject.toml"), "tool")
        named = [tool for tool in rivals if dig(settings, tool) is not None]
    locked = [t for t in rivals if any(survey.has(*folder, n) for n in LOCK_FILES.get(t, ()))]
    return Tool((*locked, *named, usual)[0])


def test_command(project: Project, survey: Survey, documents: Documents) -> tuple[str, ...]:
    """The command that runs a project's tests from the root; empty if it seems to have none."""
    tool, place = project.tool, "./" + "/".join(project.folder)

    def there(*flags: str) -> tuple[str, ...]:
        return (*flags, place) if project.folder else ()

    def wrapper(name: str, otherwise: str) -> str:
        return (
            "./" + "/".join((*project.top, name)) if survey.has(*project.top, name) else otherwise
        )

    if tool in NODE_TOOLS:
        script = dig(documents.table(*project.folder, "package.json"), "scripts", "test")
        if not isinstance(script, str) or "no test specified" in script:
            return ()
        flag = {Tool.NPM: "--prefix", Tool.PNPM: "--dir"}.get(tool, "--cwd")
        if tool is Tool.BUN:
            return (tool, "run", *there(flag), "test")
        return (tool, *there(flag), "test")
    if tool in PYTHON_TOOLS:
        if not any(_python_tests(project.folder, survey)):
            return ()
        if tool is Tool.UV:
            return (tool, "run", *there("--directory"), "pytest")
        if tool is Tool.POETRY:
            return (tool, *there("--directory"), "run", "pytest")
        return (wrapper(".venv/bin/python", "python3"), "-m", "pytest", *there())
    if tool is Tool.CARGO:
        return (tool, "test", *(("--manifest-path", f"{place}/Cargo.toml") if there() else ()))
    if tool is Tool.GO:
        if not survey.has(*project.folder, "go.mod"):
            return ()
        if project.top:
            return (tool, "-C", place, "test", "./...")
        return (tool, "test", f"{place.rstrip('/')}/...")
    if tool is Tool.MAVEN:
        module = "/".join(project.folder[len(project.top) :])
        pom = ("--file", "./" + "/".join(project.top)) if project.top else ()
        only = ("--projects", module, "--also-make") if module else ()
        return (wrapper("mvnw", "mvn"), *pom, *only, "test")
    return (wrapper("gradlew", "gradle"), *there("--project-dir"), "test")


def _python_tests(folder: Segments, survey: Survey) -> Iterator[bool]:
    for path, listing in survey.listings.items():
        if path[: len(folder)] == folder:
            yield any(re.fullmatch(r"test_.*\.py|.*_test\.py", name) for name in listing.files)
