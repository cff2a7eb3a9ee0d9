"""From the name that a runner prints, to the test and the code that it runs."""

import os
import re

from ..change import is_test
from . import syntax as s
from .program import Codebase

_MAX_FILES = 3
_MAX_TEST = 1500  # bytes that are taken for a test whose end is not known


def own_name(test: str) -> bytes:
    """Without its file, its class, its parameters and Go's subtest."""
    name = re.split(r"::| > ", test)[-1].split(" (")[0].split("[")[0]
    if java := re.fullmatch(r"(?:[\w$]+\.)*(\w+)(?:\([\w.$]*\))?", name):
        name = name if s.is_parsed(name) else java[1]
    return os.fsencode(name.split("/")[0] if name.startswith("Test") else name)


class TestIndex:
    def __init__(self, program: Codebase):
        self._program = program

    def _candidates(self) -> list[str]:
        change = self._program.change
        inline = [path for path in (*change.code, *change.near_code) if path.endswith(".rs")]
        inline += change.nearest(path for path in change.foreign_code if path.endswith(".rs"))
        paths = list(dict.fromkeys((*change.tests, *change.near_tests, *inline)))
        change.load(paths)
        return paths

    def _files(self, test: str) -> list[str]:
        name, paths = own_name(test), self._candidates()
        whole = re.compile(rb"(?<!\w)%b(?!\w)" % re.escape(name))
        found = [p for p in paths if whole.search(self._program.read(p))]
        found = found or [path for path in paths if name.endswith(os.fsencode(path))]
        words = s.words_in(os.fsencode(test))
        return [p for p in found if os.path.basename(p).split(".")[0] in words] or found

    def runs_our_code(self, test: str) -> bool:
        # A name may be made at run time.
        reached = self._program.reach(self._files(test) or self._candidates())
        return any(self._program.change.is_own(path) and not is_test(path) for path in reached)

    def subject(self, test: str) -> tuple[list[str], list[str]]:
        """The files that the test's own words lead to, and those words."""
        program, name = self._program, own_name(test)
        files, words = [], set()
        for module in filter(None, map(program.module, self._files(test)[:_MAX_FILES])):
            holders = (n for n in s.walk(module.tree) if n.type in s.FUNCTIONS | s.CALLS)
            body = next((n.text for n in holders if name in n.text[: len(name) + 80]), None)
            data = module.tree.text
            words |= s.words_in(body or data[max(data.find(name), 0) :][:_MAX_TEST])
            meant = [o for key, o in module.names.items() if re.split(r"\W", key)[-1] in words]
            near = {program.located(o).file for o in meant} or module.imports
            files += [module.path, *near]
        return files, sorted(words)
