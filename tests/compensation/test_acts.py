"""Single acts, read in this process. Each stands beside a like one that is no correction."""

import pytest

from seisin_linux.compensation.change import Blob, Hunk
from seisin_linux.compensation.rework import Force, Remark
from seisin_linux.compensation.source.comparison import Comparison
from seisin_linux.compensation.source.sources import Sources

THEIRS = {
    "api.py": "def get(x):\n    return x.n * 7\ndef name(x):\n    return x.split(':')[0] + '_'\n",
    "order.py": "def rsort(x):\n    pass\ndef show(x):\n    pass\n",
    "api.js": "export function get(x) { return x.side }\n",
    "go.mod": "module m\n",
    "api.go": "package m\nfunc Get() int { return 1 }\ntype V int\nfunc (V) Less(V) bool {}\n",
    "Cargo.toml": 'name = "m"\n',
    "src/lib.rs": "mod api;\nmod mine;\npub use mine::show;\n",
    "src/api.rs": "pub fn get() -> u8 { 1 }\n",
    "Api.java": "class Api { static int get() { return 1; } }\n",
}
OURS = {
    "src/mine.rs": "use crate::api::get;\npub fn show() -> u8 {\nlet v = get();\n\nv\n}\n",
    "mine.py": "import api, order\ndef f(x):\n    v = api.get(x)\n\n    return v\n#\n",
    "mine.js": "import {get} from './api.js'\nfunction f(x) {\nconst [w, h] = get(x)\nreturn w }\n",
    "mine.go": "package m\nfunc F() int {\nv := Get()\n\nreturn v\n}\n"
    "func G(a, b V) bool {\nreturn a.Less(b)\n}\n",
    "Mine.java": "class Mine { int f() {\nint v = Api.get();\n\nreturn v; } }\n",
    "tests/t.rs": "use m::*;\n#[test]\nfn t() {\nlet want = 1;\n\n\n\n\nsame(show(), want);\n}\n",
}


def found(path, row, line):
    """What is made of the change that puts `line` in place of a row."""
    base = {name: Blob(0o100644, text.encode()) for name, text in (THEIRS | OURS).items()}
    lines = OURS[path].split("\n")
    lines[row] = line
    edits = {path: Blob(0o100644, "\n".join(lines).encode())}
    hunks = {path: [Hunk(path, range(row, row + 1), range(row, row + 1 + line.count("\n")))]}
    comparison = Comparison(Sources(set(base), set(OURS), edits, hunks, [], lambda paths: base))
    return comparison.reworks + comparison.bent_tests


@pytest.mark.parametrize(
    ("path", "row", "line", "correcting", "plain"),
    [
        ("mine.py", 3, "    v = order.%s(v)", "rsort", "show"),
        ("mine.py", 3, "    w = {1: 2, 2: %s}[v]", "1", "3"),
        ("mine.py", 3, "    w = {1: 2, 2: %s}.get(v)", "1", "3"),
        ("mine.js", 2, "const [%s] = get(x)", "h, w", "w, height"),
        ("mine.js", 3, "switch (w) { case 'a': return 'b'; case 'b': return '%s' } }", "a", "c"),
        ("mine.go", 3, "switch v { case 1: return 2; case 2: return %s }", "1", "3"),
        ("mine.go", 3, "switch { case v == 1: %s }", "v = 2", "log()"),
        ("mine.go", 7, "return %s", "b.Less(a)", "a.Less(a)"),
        ("mine.py", 2, "    v = api.get(api.%s(x))", "get", "name"),
        ("Mine.java", 2, "int w = switch (v) { case 1 -> 2; case 2 -> %s; };", "1", "3"),
        ("Mine.java", 2, "switch (v) { case 1: %s; }", "v = 2", "log()"),
        ("src/mine.rs", 3, "let w = match v { 1 => 2, 2 => %s, _ => 0 };", "1", "3"),
        ("src/mine.rs", 3, "let w = match v { 1 => 2, other => %s };", "other", "0"),
    ],
)
def test_a_correction_is_told_from_a_use(path, row, line, correcting, plain):
    def force(word):
        return max((rework.force for rework in found(path, row, line % word)), default=0)

    assert force(correcting) == Force.STRONG > force(plain)


@pytest.mark.parametrize(
    ("line", "undone", "other"),
    [("api.name(x).strip('%s')", "_", ":"), ("api.get(x) / %s", "7", "2")],
)
def test_new_code_that_takes_back_the_owners_step(line, undone, other):
    def mirrors(word):
        reworks = found("mine.py", 5, f"def g(x):\n    return {line % word}")
        return [rework.mirrors for rework in reworks if not rework.established]

    assert (mirrors(undone), mirrors(other)) == ([True], [False])


@pytest.mark.parametrize(
    ("comment", "remark"),
    [
        ("get() should round, but does not", Remark.BLAME),
        ("get() should be enough, but we check", Remark.NONE),
        ("get() ignores halves", Remark.LACK),
        ("get() ignores halves by design", Remark.NONE),
    ],
)
def test_what_a_comment_says_of_the_owner(comment, remark):
    assert max(r.remark for r in found("mine.py", 3, f"    v += 1  # {comment}")) == remark


def test_an_expectation_far_from_a_call_that_a_glob_imports():
    (rework,) = found("tests/t.rs", 3, "let want = 2;")
    assert (rework.source.file, rework.force) == ("src/api.rs", Force.STRONG)
