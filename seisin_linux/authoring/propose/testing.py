"""The test command that `init` would propose, for a role that has none in its policy."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from ...policy.rules.patterns import Segments, split
from ...policy.rules.verdict import Rules
from .repository.asking import ask_git
from .repository.documents import Documents
from .repository.projects import find_projects
from .repository.survey import Survey
from .repository.tools import MANIFESTS
from .repository.workspaces import declared_members
from .toolchains import tests_around

_PYTHON_TEST = re.compile(r"test_.*\.py|.*_test\.py")
_MAX_PYTHON_TESTS = 2000


class TestFinder:
    """`files` are paths from the root. Only those that tell a project are surveyed."""

    def __init__(self, root: str, files: Iterable[str]):
        manifests, tests = [], {}
        for path in files:
            folder, _, name = path.rpartition("/")
            if name in MANIFESTS:
                manifests.append(path)
            elif "test" in name and _PYTHON_TEST.fullmatch(name):
                tests[folder] = path
        telling = [*manifests, *sorted(tests.values(), key=len)[:_MAX_PYTHON_TESTS]]
        self._survey = Survey(root, list(map(split, telling)))
        self._documents = Documents(root)
        declared = declared_members(self._survey, self._documents)
        self._projects = find_projects(self._survey, self._documents, declared)

    def command_for(self, folders: Collection[Segments]) -> tuple[str, ...]:
        """The tests of the code in these folders; empty if no manifest tells."""
        around = {folder[:size] for folder in folders for size in range(len(folder) + 1)}
        near = [project for project in self._projects if project.folder in around]
        return tests_around(set(folders), near, self._survey, self._documents)


def found_tests(rules: Rules, roles: Collection[str]) -> dict[str, tuple[str, ...]]:
    """For each of the roles that owns a tracked file, the tests of its territory."""
    root = rules.context.root
    files = ask_git(root, "ls-files", "-z").split("\0")[:-1] if roles else []
    folders: dict[str, set[str]] = defaultdict(set)
    for path in files:
        for owner in rules.judge("write", f"{root}/{path}").owners:
            folders[owner].add(path.rpartition("/")[0])
    finder = TestFinder(root, files)
    return {
        role: finder.command_for(set(map(split, folders[role]))) for role in roles if folders[role]
    }
