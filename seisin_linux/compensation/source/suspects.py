"""Which function the failures among other roles' tests point to."""

import math
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..rework import Health, Origin
from . import syntax as s
from .flow import COMMON_METHODS
from .program import Codebase
from .sources import Sources
from .subjects import own_name

_OPENING = re.compile(
    rb"^[ \t]*(?:(?:async )?def (test\w*)"
    rb"|func (Test\w*)"
    rb"|#\[(?:\w+::)?test\b[^{;]{0,300}?\bfn (\w+)"
    rb"|@(?:Parameterized)?Test\b[^;]{0,300}?\bvoid (\w+)"
    rb"|(?:\w+\.)?(?:test|it)\(\s{0,20}[\"'`](.{1,200}?)[\"'`],)",
    re.MULTILINE,
)
_COMMENT = re.compile(rb"^[ \t]*(?://|/?\*|# ).*", re.MULTILINE)
_CALL_OR_ADDRESS = re.compile(rb"\b\w+(?=\()|(?<=[\"'`}])/[\w/-]+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Ochiai's coefficient, from fault localisation: 1 if exactly the tests that use a name fail.
_SINGLED_OUT = 0.4
_OUTDONE = 0.6  # of the coefficient of another function that the same test calls


class WrittenTest(NamedTuple):
    path: str
    title: bytes
    words: set[str]
    calls: set[str]
    is_own: bool  # the judged role's, which shows nothing about the owner


class Suspects:
    """Tests are named as their runner prints them. If `passes` is None, all others passed."""

    def __init__(self, program: Codebase, failures: list[str], passes: list[str] | None):
        self._program = program
        everyones = list(_tests_in(program))
        tests = [test for test in everyones if not test.is_own]
        self._failing = _located(failures, everyones)
        passing = tests if passes is None else [test for _, test in _located(passes, everyones)]
        self._vouched_for = {word for test in passing for word in test.words}
        self._subjects = set(map(_subject, program.change.foreign_code))
        self._called = {name for test in tests for name in test.calls}
        self._using = Counter(word for test in tests for word in test.words)
        self._red = Counter(word for _, test in self._failing for word in test.words)

    def health(self, source: Origin) -> tuple[Health, str]:
        """With the failing test that shows it."""
        name = source.symbol.rpartition(".")[2] or _stem(source.file)
        is_field = not (self._program.definition(source) or name in self._called)
        if is_field or not self._using[name]:
            return Health.UNCLEAR, ""
        shown = (
            (self._shown_by(test, source, name), failure)
            for failure, test in self._failing
            if name in test.words
        )
        health, failure = max(shown, key=lambda each: each[0], default=(Health.PASSING, ""))
        return health if name in self._vouched_for else max(health, Health.UNCLEAR), failure

    def _shown_by(self, test: WrittenTest, source: Origin, name: str) -> Health:
        definition = self._program.definition(source)
        is_class = bool(definition and definition.type in s.CLASSES)
        is_telling = not (is_class or (name in COMMON_METHODS and "." in source.symbol))
        if is_telling and _spelt(name) in _spelt(os.fsdecode(test.title)):
            return Health.BROKEN
        # Most tests use some functions only to set the scene for another.
        inside = s.words_in(definition.text) if definition and not is_class else set()
        rival = max(map(self._coefficient, test.calls - inside), default=0)
        if self._coefficient(name) < _OUTDONE * rival:
            is_its_own = _spelt(name) in _spelt(_stem(test.path))
            fails_mostly = 2 * self._red[name] > self._using[name]
            return Health.UNCLEAR if is_its_own or fails_mostly else Health.PASSING
        subject = _subject(test.path)
        if subject == _subject(source.file) and not is_class:
            return Health.BROKEN if self._coefficient(name) >= _SINGLED_OUT / 2 else Health.UNCLEAR
        if subject in self._subjects and subject != _subject(source.file):
            return Health.UNCLEAR if 2 * self._red[name] > self._using[name] else Health.PASSING
        return Health.BROKEN if self._coefficient(name) >= _SINGLED_OUT else Health.UNCLEAR

    def _coefficient(self, name: str) -> float:
        return self._red[name] / math.sqrt(len(self._failing) * self._using[name])


def _tests_in(program: Codebase) -> Iterator[WrittenTest]:
    """A test is taken to reach to the next, so the files need no parsing."""
    for path in _test_files(program.change):
        data = _COMMENT.sub(b"", program.read(path)[: s.MAX_SOURCE])
        for this, following in pairwise((*_OPENING.finditer(data), None)):
            assert this
            title = os.fsdecode(next(filter(None, this.groups())))
            body = data[this.end() : following.start() if following else len(data)]
            calls = set(map(bytes.decode, _CALL_OR_ADDRESS.findall(body)))
            words = s.words_in(body) | calls
            yield WrittenTest(path, own_name(title), words, calls, program.change.is_own(path))


def _test_files(change: Sources) -> list[str]:
    inline = change.nearest(path for path in change.foreign_code if path.endswith(".rs"))
    change.load(paths := [*change.near_tests, *inline])
    return paths


def _located(names: list[str], tests: list[WrittenTest]) -> list[tuple[str, WrittenTest]]:
    """Each test once, whatever its parameters; but none that may be the judged role's."""
    by_title = defaultdict(list)
    for test in tests:
        by_title[test.title].append(test)
    found: dict[tuple[str, bytes], tuple[str, WrittenTest]] = {}
    for name in names:
        alike, words = by_title[own_name(name)], s.words_in(os.fsencode(name))
        meant = [each for each in alike if _stem(each.path) in words] or alike
        for test in () if any(each.is_own for each in meant) else meant:
            found.setdefault((test.path, test.title), (name, test))
    return list(found.values())


def _spelt(name: str) -> str:
    """`_inc_minor_`, from any of the ways to write it."""
    return f"_{'_'.join(_PART.findall(name)).lower()}_"


def _subject(path: str) -> str:
    """The same for a file and for the test file that is called after it."""
    return _stem(path).removeprefix("test_").removesuffix("_test").removesuffix("Test")


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
