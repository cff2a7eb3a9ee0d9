"""Has a role's code parsed by a process that can do nothing else.

tree-sitter is C, and an agent wrote its input. So it never runs beside the seccomp listener or the
keys: `source/worker.py` runs it with an empty environment, and can only read and write its two
pipes. We send it pickles. What it sends is not trusted, so that is JSON, and it gets only files
that the role could read anyway.
"""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..base.installation import PACKAGE
from .change import Blob, Change
from .rework import Cut, Force, Health, Hint, Origin, Remark, Rework

_MAX_ANSWER = 64 * 2**20
_GRACE = 1.5  # seconds past the tests' deadline, in which the other signs are weighed


class AnalyserFailed(Exception):
    """It crashed, passed a limit, or answered nonsense."""


class TestedCode(NamedTuple):
    """What a test is about."""

    files: set[str]  # that its file imports, and that those import
    words: set[str]  # in the test itself


@contextlib.contextmanager
def analysing(change: Change, deadline: float | None = None) -> Iterator["Analysis"]:
    # -P and the working folder: no module may come from the repository.
    search = [os.path.dirname(PACKAGE), *filter(os.path.isabs, sys.path[1:])]
    with subprocess.Popen(
        [sys.executable, "-BP", "-m", f"{__package__}.source.worker"],
        cwd="/",
        env={"PYTHONPATH": ":".join(search)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=2**16,
        start_new_session=True,
    ) as worker:
        timer = threading.Timer((deadline or 0) + _GRACE - time.monotonic(), worker.terminate)
        try:
            if deadline:
                timer.start()
            yield Analysis(change, worker)
        finally:
            timer.cancel()
            worker.kill()
            with contextlib.suppress(OSError):
                assert worker.stdin
                worker.stdin.close()  # it may hold what a dead worker never read


class Analysis:
    """How a change alters what the role's code does with other roles' values."""

    def __init__(self, change: Change, worker: "subprocess.Popen[bytes]"):
        self.change = change
        self._worker = worker
        self._behind: dict[str, list[str]] = {}
        base = set(change.base)
        own = change.owned(change.base) | change.edits.keys()
        others = [name for name in change.rules.policy.roles if name != change.rules.role.name]
        with self._checked():
            found = self._ask((base, own, change.edits, change.hunks, others))
            self.reworks = [self._rework(*each) for each in found["reworks"]]
            self.bent_tests = [self._rework(*each) for each in found["bent_tests"]]
            self.new_calls = [self._rework(*each) for each in found["new_calls"]]
            # Foreign files whose values the changed files handle, and changed files not parsed.
            self.taken = set(map(str, found["taken"]))
            self.unread = list(map(str, found["unread"]))
            self.blamed = list(map(str, found["blamed"]))  # files that its comments name
            self.read = base & set(map(str, found["read"]))

    def behind(self, file: str) -> list[str]:
        """A foreign file, and those that it takes from in turn."""
        if file not in self._behind:
            with self._checked():
                self._behind[file] = list(map(str, self._ask(("behind", file))))
        return self._behind[file]

    def runs_our_code(self, test: str) -> bool:
        """Does the test run the role's code? The owner's own tests stay red whatever it does."""
        with self._checked():
            return bool(self._ask(("runs_our_code", test)))

    def subject(self, test: str) -> TestedCode:
        with self._checked():
            files, words = self._ask(("subject", test))
            return TestedCode(set(map(str, files)), set(map(str, words)))

    def health(
        self, sources: list[Origin], failures: list[str], passes: list[str] | None
    ) -> list[tuple[Health, str]]:
        """What other roles' tests say of each source, and which of them says it."""
        with self._checked():
            answers = self._ask(("health", list(map(tuple, sources)), failures, passes))
            return [(Health(h), str(test)) for _, (h, test) in zip(sources, answers, strict=True)]

    def undone(self, reworks: list[Rework]) -> dict[str, Blob]:
        """The changed files with these reworks cut out. Of nested cuts, the inner one is made."""
        files: dict[str, Blob] = {}
        limits: dict[str, int] = {}
        for path, cut in sorted({(r.path, r.cut) for r in reworks if r.cut}, reverse=True):
            blob = files.get(path) or self.change.after(path)
            if blob and cut.end <= limits.get(path, cut.end):
                data = blob.data[: cut.start] + cut.left + blob.data[cut.end :]
                files[path], limits[path] = blob._replace(data=data), cut.start
        return files

    def _ask(self, question: object) -> Any:
        """Until it answers, the worker may ask for files of the base."""
        stdin, stdout = self._worker.stdin, self._worker.stdout
        assert stdin and stdout
        while True:
            pickle.dump(question, stdin)
            stdin.flush()
            kind, value = json.loads(stdout.readline(_MAX_ANSWER))
            if kind == "answer":
                return value
            self.change.load(value)
            question = {path: self.change.before(path) for path in value}

    def _rework(
        self, path: str, line: int, origin: Any, kind: str, force: int, *rest: Any
    ) -> Rework:
        established, cut, remark, mirrors, hints = rest
        if path not in self.change.edits:
            raise ValueError("a rework lies outside the change")
        return Rework(
            path=path,
            line=int(line),
            source=Origin(*map(str, origin)),
            kind=str(kind),
            force=Force(force),
            established=bool(established),
            cut=Cut(int(cut[0]), int(cut[1]), bytes.fromhex(cut[2])) if cut else None,
            remark=Remark(remark),
            mirrors=bool(mirrors),
            hints=tuple(map(Hint, hints)),
        )

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, TypeError, LookupError, RecursionError):
            raise AnalyserFailed(f"the code could not be read: {self._ending()}") from None

    def _ending(self) -> str:
        try:
            status = self._worker.wait(1)
        except subprocess.TimeoutExpired:
            return "the analyser gave a malformed answer"
        if status == -signal.SIGTERM:
            return "the analyser did not end within the time limit"
        if status < 0:
            return f"the analyser was ended by {signal.Signals(-status).name}"
        return f"the analyser exited with status {status}"
