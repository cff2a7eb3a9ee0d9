import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seisin_linux.authoring.overlap import common_path, example_path
from seisin_linux.policy.rules.patterns import Index, parse_pattern

TABLE = [
    ("src/web/**", "src/web src/web/a/b.ts", "src/webx/a.ts src/web/../api/x"),
    ("src/web/", "src/web src/web/a/b.ts", "src/webx/a.ts src/web/../api/x"),
    ("src/web", "src/web src/web/a/b.ts", "src/webx/a.ts src/web/../api/x SRC/web"),
    ("NOTES.md", "NOTES.md", "docs/NOTES.md"),
    ("*.md", "README.md .md .hidden.md", "docs/README.md a.md/b"),
    ("src/*", "src/a.ts src/.env", "src/a/b.ts src"),
    ("**/*.test.ts", "a.test.ts x/y/a.test.ts", "x/a.ts"),
    ("a/**/b", "a/b a/x/y/b", "a/xb"),
    ("a?c", "abc", "ac a/c"),
    ("app/[id]/**", "app/[id]/page.tsx", "app/i/page.tsx"),
    ("{a,b}", "{a,b}", "a"),
    ("**", "a .b/c", "../x"),
    (".", "a .b/c", "../x"),
    ("./src//web\\x/", "src/web/x/y", "src/web"),
    (
        "data/a.sqlite",
        "data/a.sqlite-wal data/a.sqlite-shm data/a.sqlite-journal",
        "data/a.sqlite2",
    ),
    ("*.sqlite3", "a.sqlite3 a.sqlite3-wal", "a.db-wal"),
    ("a.db", "a.db", "a.db-wal"),
    ("../shared", "../shared/x", "shared/x"),
]

names = st.text("ab", min_size=1, max_size=2)
paths = st.lists(names, max_size=4).map(tuple)
segments = st.sampled_from(["a", "b", "ab", "*", "?", "a*", "*b", "?*", "**", "**"])
globs = st.lists(segments, min_size=1, max_size=3).map("/".join)
SMALL = [p for n in range(4) for p in itertools.product(["a", "b", "ab", "ba"], repeat=n)]


def naive(glob, path):
    """The documented rules as a regular expression."""
    parts = glob.split("/") if set(glob) & set("*?") else [*glob.split("/"), "**"]
    one = {"*": "[^/]*", "?": "[^/]"}
    expression = "".join(
        "(/[^/]+)*" if part == "**" else "/" + "".join(one.get(c, c) for c in part)
        for part in parts
    )
    return re.fullmatch(expression, "".join(f"/{name}" for name in path)) is not None


@pytest.mark.parametrize(("glob", "covered", "not_covered"), TABLE)
def test_the_documented_table(glob, covered, not_covered):
    def covers(path):
        where = parse_pattern(path).anchored("/repo").prefix
        return any(p.covers(where) for p in parse_pattern(glob).anchored("/repo").with_side_files())

    assert [path for path in covered.split() if not covers(path)] == []
    assert [path for path in not_covered.split() if covers(path)] == []


def test_patterns_that_make_regular_expressions_explode_are_answered():
    assert not parse_pattern("*a" * 200 + "b").covers(("a" * 255,))
    assert not parse_pattern("**/a/" * 200 + "b").covers(("a",) * 400)


@settings(max_examples=500)
@given(globs, paths)
def test_matching_agrees_with_a_naive_matcher(glob, path):
    assert parse_pattern(glob).covers(path) == naive(glob, path)


@given(globs, paths)
def test_reach_below_a_folder_agrees_with_trying_paths(glob, folder):
    pattern = parse_pattern(glob)
    below = [rest for rest in SMALL if rest and naive(glob, folder + rest)]
    assert pattern.reaches_below(folder) == bool(below)


@given(st.lists(globs, max_size=8), paths)
def test_the_index_finds_exactly_the_covering_patterns(texts, path):
    index = Index((parse_pattern(text), at) for at, text in enumerate(texts))
    found = sorted(at for _, at in index.covering(path))
    assert found == [at for at, text in enumerate(texts) if naive(text, path)]


@settings(max_examples=300)
@given(globs, globs)
def test_two_patterns_have_a_common_path_exactly_when_one_is_named(one, other):
    path = common_path(parse_pattern(one), parse_pattern(other))
    if path is None:
        assert not any(naive(one, each) and naive(other, each) for each in SMALL)
    else:
        assert naive(one, path) and naive(other, path)


@given(globs)
def test_a_pattern_covers_its_example(glob):
    assert naive(glob, example_path(parse_pattern(glob)))
