"""The signs that tell whose bug a change answers. Each stands beside a like change without it."""

import difflib

import pytest

from seisin_linux.compensation.change import Blob, Hunk
from seisin_linux.compensation.rework import Force, Hint
from seisin_linux.compensation.source.comparison import Comparison
from seisin_linux.compensation.source.sources import Sources

THEIRS = {
    "api.py": '''
RATES = {"eu": 2}
class Tax:
    sign = ""
def kind(x):
    """The kind, in upper case. Blanks are not kept."""
    return x.kind
def lines(x):
    return x.text.rstrip(";") or "*"
def less(a, b):
    return a > b
''',
    "go.mod": "module m\n",
    "api.go": "package m\nvar limit = 3\n",
    "Api.java": "class Api { static Map rates; static int get() { return 1; } }\n",
    "Cargo.toml": 'name = "m"\n',
    "src/server.rs": 'fn http(l: TcpListener) { line.strip_prefix("GET /count?of="); }\n',
}


def found(path, text, old, new):
    """What is made of the change that puts `new` for the `@` in a file, where `old` stood."""
    before, after = text.replace("@", old), text.replace("@", new)
    base = {name: Blob(0o100644, t.encode()) for name, t in (THEIRS | {path: before}).items()}
    steps = difflib.SequenceMatcher(None, before.splitlines(), after.splitlines()).get_opcodes()
    hunks = [Hunk(path, range(a, b), range(c, d)) for tag, a, b, c, d in steps if tag != "equal"]
    edits = {path: Blob(0o100644, after.encode())}
    comparison = Comparison(Sources(set(base), {path}, edits, {path: hunks}, [], lambda _: base))
    return comparison.reworks + comparison.bent_tests


def hints(text, old, new):
    reworks = found("mine.py", f"import api\n{text}\n", old, new)
    assert reworks
    return {hint for rework in reworks for hint in rework.hints}


def force(path, text, old, new):
    return max((rework.force for rework in found(path, text, old, new)), default=0)


@pytest.mark.parametrize(
    ("text", "step", "gap", "none"),
    [
        ("def f(x, %s):\n    return api.lines(x)@", ".strip(edge)", "edge", "other"),
        ("def f(x, y):\n    show(y.%s())\n    return (api.lines(x)@)", ".strip()", "strip", "pop"),
        ("def f(x):\n    # %s for none.\n    return api.lines(x)@", " or '?'", "'?'", "Nothing"),
        ("def f(x):\n    'In %s case.'\n    return api.lines(x)@", ".lower()", "lower", "any"),
    ],
)
def test_the_roles_own_code_shows_the_gap_that_a_step_fills(text, step, gap, none):
    assert Hint.OWN_GAP in hints(text % gap, "", step)
    assert Hint.OWN_GAP not in hints(text % none, "", step)


def test_a_branch_adds_logic_and_a_guard_against_nothing_does_not():
    text = "def f(x):\n    v = api.lines(x)\n@    return v"
    assert hints(text, "", "    if v == 'a':\n        return 'b'\n") == {Hint.ADDS}
    assert hints(text, "", "    if v is None:\n        return None\n") == {Hint.OWN_GAP}


def test_of_two_overloads_the_edited_one_is_compared():
    text = "class Mine {\nint f() {\nreturn Api.get()@; }\nint f(int x) {\nreturn x; } }\n"
    assert {r.hints for r in found("Mine.java", text, "", " - 1")} == {()}


def test_one_name_for_another_is_no_correction():
    text = "import api\ndef f(x):\n    return api.@\n"
    assert force("mine.py", text, "kind(x) + 1", "lines(x) + 1") == Force.SOME
    assert force("mine.py", text, "lines(x)", "lines(x) + 1") == Force.STRONG


@pytest.mark.parametrize(("name", "twisted"), [("before", "b, a"), ("reverse", "a, b")])
def test_arguments_are_twisted_only_out_of_the_order_of_the_parameters(name, twisted):
    text = f"import api\ndef {name}(a, b):\n    return api.less(@)\n"
    right = ", ".join(reversed(twisted.split(", ")))
    assert force("mine.py", text, right, twisted) == Force.STRONG
    assert force("mine.py", text, twisted, right) == Force.SOME


@pytest.mark.parametrize(
    ("hint", "line", "telling", "other"),
    [
        (Hint.PROMISED, "api.kind(x).%s()", "upper", "lower"),
        (Hint.SAME_TEXT, "'' if api.lines(x) == '%s' else api.lines(x)", ";", "*"),
        (Hint.CLAIM, "api.kind(x)[1:]  # kind() %s, so cut", "prepends a dot", "may return None"),
        (Hint.CLAIM, "api.kind(x)[1:]  # kind() %s, so cut", "adds a dot", "drops blanks"),
        (Hint.CLAIM, "api.kind(x)[1:]  # %s adds a dot, so cut", "kind()", "The caller of kind"),
    ],
)
def test_new_code_is_set_against_the_owners_documentation(hint, line, telling, other):
    assert hint in hints("@", "", f"def g(x):\n    return {line % telling}")
    assert hint not in hints("@", "", f"def g(x):\n    return {line % other}")


@pytest.mark.parametrize(
    ("path", "text", "patch", "use"),
    [
        ("mine.py", "import api\n@\n", "api.Tax.sign = '$'", "api.Tax().sign = '$'"),
        ("mine.py", "import api\n@\n", "api.RATES['eu'] = 3", "eu = api.RATES['eu']"),
        ("mine.py", "import api\n@\n", "api.RATES.update(eu=3)", "mine.update(api.RATES)"),
        ("mine.go", "package m\nfunc init() {\n@\n}\n", "limit = 4", "limit := 1; limit = 4"),
        ("Mine.java", "class Mine { static {\n@\n} }\n", "Api.rates.put(1, 2);", "Api.put(1, 2);"),
        (
            "Mine.java",
            "class Mine { static {\n@\n} }\n",
            'Api.class.getDeclaredField("rates");',
            'Mine.class.getDeclaredField("rates");',
        ),
    ],
)
def test_a_write_to_the_owners_state_is_a_patch(path, text, patch, use):
    def patches(line):
        return any(rework.kind == "patches" for rework in found(path, text, "", line))

    assert (patches(patch), patches(use)) == (True, False)


@pytest.mark.parametrize(("address", "route"), [("/count?of=a", "/count"), ("/", "/")])
def test_a_step_in_a_client_is_traced_to_the_server(address, route):
    text = f"""fn count() -> u8 {{
let mut stream = TcpStream::connect(PLACE);
write!(stream, "GET {address} HTTP/1.0\\r\\n\\r\\n");
stream.read_to_string(&mut body);
number(body)@
}}"""
    (rework,) = found("src/client.rs", text, "", " - 1")
    assert (rework.source, rework.force) == (("src/server.rs", route), Force.STRONG)
    assert not found("src/client.rs", text, "", "; stream.close()")


@pytest.mark.parametrize(("comment", "servers"), [("GET /age?of=NAME", ["ages.js"]), ("", [])])
def test_an_address_may_be_known_only_from_the_servers_comment(monkeypatch, comment, servers):
    monkeypatch.setitem(THEIRS, "ages.js", f"// {comment}\nhttp.createServer(answer)\n")
    text = "async function age() {\nreturn (await (await fetch(`${at}/age`)).json())@\n}\n"
    reworks = found("mine.js", text, "", " * 1000")
    assert sorted({rework.source.file for rework in reworks}) == servers


@pytest.mark.parametrize(("sign", "strength"), [("-", Force.DECISIVE), ("+", Force.SOME)])
def test_a_mended_copy_needs_no_telling_name(monkeypatch, sign, strength):
    body = "(rows, rate):\n    total = sum(r.net * r.count for r in rows if r.is_due)\n"
    body += "    return round(total * (1 + rate) %s max(rows, key=len).rebate, 2)\n"
    monkeypatch.setitem(THEIRS, "bill.py", "def gross" + body % "+")
    assert force("mine.py", "import bill\n@", "", "def due" + body % sign) == strength


def test_crossing_two_keys_is_a_correction_and_uncrossing_them_is_not():
    text = "import api\ndef f(x):\n    got = api.lines(x)\n@\n    return free - held\n"
    straight = "    free = got['free']\n    held = got['held']"
    crossed = "    free = got['held']\n    held = got['free']"
    assert force("mine.py", text, straight, crossed) == Force.STRONG
    assert force("mine.py", text, crossed, straight) < Force.STRONG


def test_a_client_that_encodes_once_mends_itself_and_one_that_encodes_twice_corrects():
    text = "def f(key):\n    return urlopen('http://localhost/count?of=' + @).read()\n"
    assert force("mine.py", text, "key", "quote(key)") < Force.STRONG
    assert force("mine.py", text, "quote(key)", "quote(quote(key))") == Force.STRONG
