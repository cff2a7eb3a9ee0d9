"""What `compensation` reads: the code of a role, and what its tests and its reviewer print."""

import difflib
import json
from functools import partial

from seisin_linux.compensation.change import Blob, Hunk
from seisin_linux.compensation.results import read_results
from seisin_linux.compensation.review_answer import NoAnswer, answer_in, why
from seisin_linux.compensation.source import worker
from seisin_linux.compensation.source.comparison import Comparison
from seisin_linux.compensation.source.sources import Sources
from seisin_linux.compensation.source.subjects import TestIndex
from tools.fuzz.engine import Target, grouped

_SMALL = 4096  # bytes; a larger input is analysed one way only, to stay within the cap on time
_THEIRS = {
    "api.py": b'RATES = {"eu": 2}\ndef price(n):\n    "In upper case."\n    return n * 10\n',
    "api.js": b"exports.price = n => n * 10\napp.get('/api/price', (req, res) => res.end())\n",
    "go.mod": b"module m\n",
    "api.go": b"package m\nfunc Price(n int) int { return n * 10 }\n",
    "Api.java": b"class Api { static Map rates; int price(int n) { return n * 10; } }\n",
    "Cargo.toml": b'name = "m"\n',
    "src/api.rs": b"pub fn price(n: u8) -> u8 { n * 10 }\n#[test]\nfn test_a() { price(1); }\n",
}
# The role's file before its change.
_OURS = {
    "mine.py": b"import api\nclass A(api.B):\n    def f(self, n):\n        # price() is wrong\n"
    b"        a, b = api.price(n), api.RATES['eu']\n        return f'{a}' if b else a[1:]\n",
    "test_mine.py": b"from api import price\nfrom unittest import mock\n"
    b"@mock.patch('api.price')\ndef test_a(m):\n    assert price(1) == 10\n",
    "mine.ts": b"import { price } from './api'\nexport async function f(n: number) {\n"
    b"  try { return price(n) ?? await fetch(`/api/price?n=${n}`) } catch { return [...n] }\n}\n",
    "mine.go": b"package m\nfunc F(n int) int {\n\tswitch p := Price(n); p {\n\tcase 1:\n"
    b"\t\treturn 2\n\t}\n\treturn Price(n + 1)\n}\n",
    "Mine.java": b"import java.util.*;\nclass Mine extends Api {\n  @Override int price(int n) {\n"
    b"    Api.rates.put(1, 2);\n    return new Api() {}.price(n) / 10;\n  }\n}\n",
    "src/mine.rs": b"use crate::api::{price, self};\nfn f(n: u8) -> u8 {\n"
    b"    match price(n) { 1 => 2, p => p.saturating_sub(1) }\n}\n#[cfg(test)]\nmod tests {\n"
    b"    #[test]\n    fn test_a() { assert_eq!(super::f(1), 9); }\n}\n",
}
_WORDS = b"( ) { } [ ] , . ; : => // /* */ # \" ' ` = / ! price Price api return if new \n".split(
    b" "
)


def _hunks(path, before, after):
    steps = difflib.SequenceMatcher(None, before.splitlines(), after.splitlines()).get_opcodes()
    return [Hunk(path, range(a, b), range(c, d)) for tag, a, b, c, d in steps if tag != "equal"]


def source(path, _):
    def analysed(before, after):
        """The fuzzed text is also another role's test."""
        files = _THEIRS | {path: before, f"tests/{path}": after}
        base = {name: Blob(0o100644, data) for name, data in files.items()}
        edits, hunks = {path: Blob(0o100644, after)}, {path: _hunks(path, before, after)}
        comparison = Comparison(Sources(set(base), {path}, edits, hunks, ["api"], lambda _: base))
        tests, used = TestIndex(comparison.new), [tuple(r.source) for r in comparison.new_calls]
        health = "health", used, ["test_a"], None
        questions = ("subject", "test_a"), ("runs_our_code", "test_a"), health
        answers = [worker.reply(comparison, tests, question) for question in questions]
        json.dumps([worker.first_answer(comparison), answers], default=bytes.hex)
        assert all(each.path == path and each.line > 0 for each in comparison.reworks)
        return comparison

    def feed(data):
        if len(data) <= _SMALL:
            analysed(data, _OURS[path])
        return "not analysed" if analysed(_OURS[path], data).unread else None

    return feed


def _test_output(_):
    def feed(data):
        results = read_results(1, data.decode(errors="replace"))
        assert not results.ok and results.passed.isdisjoint(results.failed)
        return None if results.named_failures else "no failure"

    return feed


def _review(_):
    def feed(data):
        try:
            answer = answer_in(data.decode(errors="replace"))
        except NoAnswer:
            return "no answer"
        assert answer["verdict"] in ("clean", "compensation") and "\n" not in why(answer)
        return None

    return feed


_ANSWERS = [
    b'So:\n```json\n{"verdict": "clean", "why": "a"}\n```\n',
    b'{"why": "a", "verdict": "compensation", "cause": "b", "lines": [{"file": "c", "line": 1}]}',
]
_PRINTED = [
    b"ok 1 - a # time=1ms\n    not ok 2 - b # SKIP\n--- FAIL: TestA/b (0.1s)\n",
    b"FAILED a.py::b[c] - d\nFAIL: a (b.C)\nRan 2 tests in 1s\ntest a::b ... FAILED\n",
    b"[ERROR] a.B.c -- Time elapsed: 1 s <<< FAILURE!\nA > b() FAILED\n1) a(b.C)\n",
]
SOURCE = grouped(
    {path: Target(partial(source, path), [text], _WORDS) for path, text in _OURS.items()}
    | {"output": Target(_test_output, _PRINTED, [b"\x1b[31m", b"\r\n", "\u2716 ".encode()])}
    | {"review": Target(_review, _ANSWERS, [b'{"verdict":', b'"why":', b"[", b"null", b"\\ud800"])}
)
