import os
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import find_policy, load_policy, parse_policy
from seisin_linux.policy.parse.positions import find_lines

PATH = "/project/seisin.toml"
ROLE = "[roles.a]\n"
KEYS = '[keys]\ndir = ".secrets"\n[roles.a]\n'

WHOLE = """\
[keys]
dir = [".secrets/", "~/vault"]
[keys.providers.pass]
command = ["pass", "show", "{ref}"]
mode = "run-file"
[network]
allow = "github.com"
deny_addresses = ["10.0.0.0/8", "fc00::/7", "192.168.1.1"]
[runtime]
writes = ["$TMPDIR"]
isolate = true
read = "territory"
redact = false
[protect]
instructions = true
[scan]
ignore = ["x"]
[roles.web]
writes = [
  "src/web/**",  # "a comment", ]
  'package.json',
]
never_writes = "src/web/generated"
private = ["notes/**"]
keys = ["token.txt", "API=pass://a/b", "file://.env#KEY"]
key_mode = "env"
env = ["NODE_ENV"]
network = []
local_binding = true
local_ports = [8080, "8081", "$PORT"]
reads = ["../schemas/**"]
toolchain = "~/.nvm"
control_files = ["ide"]
mcp = []
verify = ["npm", "test", ""]
handoff = false
commit = true
profiles = ["node"]
unix_sockets = ["@bus"]
advice = ["*.env => Use a => b instead."]
test = ["pytest"]
browsers = ["chromium"]
[roles.idle]
"""


def parse(text):
    return parse_policy(text, PATH)


def refusal(text):
    with pytest.raises(Refusal) as caught:
        parse(text)
    return caught.value


def test_every_table_is_read():
    policy = parse(WHOLE)
    assert policy.key_dirs == ((".secrets", 2), ("~/vault", 2))
    assert policy.providers == (("pass", (("pass", "show", "{ref}"), "run-file", 3)),)
    assert policy.hosts == (("github.com", 7),)
    assert len(policy.deny_addresses) == 3
    assert policy.scratch == (("$TMPDIR", 10),)
    assert (policy.isolate, policy.read, policy.redact) == ("home", "territory", False)
    assert policy.protect_instructions
    assert policy.inert == (("roles.web.browsers", 42),)
    assert policy.warnings == ()
    assert list(policy.roles) == ["web", "idle"]


def test_every_role_key_is_read():
    web = parse(WHOLE).roles["web"]
    assert [(p.text, p.line) for p in web.writes] == [("src/web/**", 20), ("package.json", 21)]
    assert web.never_writes[0].prefix == ("src", "web", "generated")
    assert web.private[0].prefix == ("notes",)
    assert [key.text for key in web.keys] == ["token.txt", "API=pass://a/b", "file://.env#KEY"]
    assert [port.text for port in web.local_ports] == ["8080", "8081", "$PORT"]
    assert (web.reads, web.toolchain) == ((("../schemas", 31),), (("~/.nvm", 32),))
    assert (web.key_mode, web.env, web.network, web.mcp) == ("env", ("NODE_ENV",), (), ())
    assert (web.local_binding, web.handoff, web.commit) == (True, False, True)
    assert (web.verify, web.test, web.control_files) == (("npm", "test", ""), ("pytest",), ("ide",))
    assert (web.profiles, web.unix_sockets) == ((("node", 38),), (("@bus", 39),))
    assert (web.advice[0].pattern.text, web.advice[0].sentence) == ("*.env", "Use a => b instead.")


def test_absent_keys_differ_from_empty_ones():
    policy = parse(ROLE)
    role = policy.roles["a"]
    assert (role.network, role.mcp, policy.scratch) == (None, None, None)
    assert (role.handoff, role.commit, policy.redact, policy.isolate) == (True, False, True, "none")


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('\nroles.a.writes = ["x",\n"y"]', [2, 3]),
        ('[roles]\n\na = { env = ["B"], writes = [\n"x",\n\n"y",\n] }', [4, 6]),
        ('[ "roles" . \'a\' ]\n"wri\\u0074es" = [\n"x"]', [3]),
        ('[roles.a]\nadvice = """x => one\n[roles.b]\nwrites = ""\n"""\nwrites = "x"', [6]),
        ("[roles.a]\nadvice = '''x => it's\n#'''''\nwrites = ['#', # ']\n\"]\\\"\"]", [4, 5]),
        ('[scan]\nx = [[1.5, 2], {a = 1979-05-27 07:32:00}]\n[roles.a]\nwrites = "x"', [4]),
    ],
)
def test_lines_survive_every_way_to_write_toml(text, lines):
    assert [pattern.line for pattern in parse(text).roles["a"].writes] == lines


@pytest.mark.parametrize(
    ("text", "line", "cause", "fix"),
    [
        ('\n[roles.model-v2.5]\nwrites = "x"', 2, "`model-v2.5`", "[roles.model-v2-5]"),
        ('[roles."a b"]', 1, "not a role name", "[roles.a-b]"),
        ("[roles.dev]\n[roles.Dev]", 2, "only by case", "rename"),
        (f"[roles.{'a' * 65}]", 1, "limit of 64", "shorten"),
        (ROLE + 'never_write = "x"', 2, "`never_write`", "`never_writes`"),
        (ROLE + 'never-writes = "x"', 2, "`never-writes`", "`never_writes`"),
        ("[runtime]\nisolaet = true\n" + ROLE, 2, "`isolaet`", "`isolate`"),
        (ROLE + "isolate = true", 2, "`isolate`", "[runtime]"),
        ("[role.a]", 1, "`role`", "`roles`"),
        ('writes = "x"\n' + ROLE, 1, "`writes`", "[roles.dev]"),
        ('[roles]\nwrites = "x"', 2, "no role", "[roles.dev]"),
        ("[[roles]]\nname = 'a'", 1, "must be a table", "[roles]"),
        ("# nothing\n", 1, "no roles", "init"),
        (ROLE + "writes = [\n'x',\n3]", 4, "not a number", "list"),
        (ROLE + "writes = [['x']]", 2, "not a list", "list"),
        (ROLE + 'commit = "true"', 2, "not a string", "without quotes"),
        (ROLE + 'writes = ["a\\u0000"]', 2, "NUL", "remove"),
        (ROLE + 'writes = [\n"/etc"]', 3, "absolute", "relative"),
        (ROLE + 'writes = "~/x"', 2, "absolute", "relative"),
        (ROLE + 'never_writes = " "', 2, "empty", "remove"),
        (ROLE + 'writes = "*/../x"', 2, "cannot follow a wildcard", "remove"),
        (ROLE + 'never_writes = "src\\build"', 2, "control character", "use /"),
        (ROLE + f'writes = "{"a" * 4097}"', 2, "4,096", "shorten"),
        (ROLE + 'private = "notes/*.md"', 2, "wildcard", "folder"),
        (ROLE + 'private = "."', 2, "inside the repository", "folder"),
        (ROLE + 'reads = "docs/*.md"', 2, "wildcard", "folder"),
        (ROLE + 'network = "https://github.com"', 2, "not a host", "github.com"),
        (ROLE + "local_ports = [0]", 2, "not a port", "65535"),
        (ROLE + "local_ports = [true]", 2, "true or false", "8080"),
        (ROLE + 'env = "A B"', 2, "variable", "names only"),
        (ROLE + 'key_mode = "run_file"', 2, "`run_file`", "`run-file`"),
        (ROLE + 'control_files = "hooks"', 2, "`hooks`", "ide, instructions"),
        (ROLE + 'profiles = "../x"', 2, "not a name", "letters"),
        (ROLE + 'advice = "no arrow"', 2, "lacks", "=>"),
        (ROLE + "verify = []", 2, "no program", "verify = "),
        (ROLE + 'keys = "token"', 2, "no key folder", "[keys]"),
        (KEYS + 'keys = "../src/x"', 4, "not inside a key folder", "move"),
        (KEYS + 'keys = "/etc/hostname"', 4, "not inside a key folder", "move"),
        (KEYS + 'keys = "."', 4, "not inside a key folder", "move"),
        (KEYS + 'keys = "fiel://x"', 4, "provider", "`file`"),
        (KEYS + 'keys = "1X=file://x"', 4, "not a key reference", "NAME="),
        ('[keys]\ndir = "./"\n' + ROLE, 2, "whole repository", ".secrets"),
        ('[keys.providers.p]\ncommand = ["cat"]\n' + ROLE, 2, "{ref}", "{ref}"),
        ('[keys.providers.file]\ncommand = ["{ref}"]\n' + ROLE, 1, "built in", "another name"),
        ('[runtime]\nread = ""\n' + ROLE, 2, "is empty", "all, territory"),
        ('[network]\ndeny_addresses = "10.0.0.0/33"\n' + ROLE, 2, "not an address", "10.0.0.0/8"),
        ('[runtime]\nisolate = "credential"\n' + ROLE, 2, "`credential`", "`credentials`"),
        (ROLE + "writes = [src]", 2, "not valid TOML", "double quotes"),
        (ROLE + 'writes = ["src\\web"]', 2, "not valid TOML", "use /"),
        (ROLE + "writes = [\u201csrc\u201d]", 2, "not valid TOML", "straight quotes"),
        (ROLE + "commit = True", 2, "not valid TOML", "lower case"),
        (ROLE + "<<<<<<< HEAD", 2, "not valid TOML", "merge conflict"),
        (ROLE + "\n" + ROLE, 3, "not valid TOML", "twice"),
        (ROLE + "local_ports = " + "9" * 5000, 2, "not valid TOML", "key = value"),
        (ROLE + "writes = " + "[" * 100_000, 2, "nest deeper", "flatten"),
        (ROLE + "a." * 100_000 + "a = 1", 2, "nest deeper", "flatten"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_gets_its_file_line_cause_and_fix(text, line, cause, fix):
    found = refusal(text)
    assert (found.file, found.line) == (PATH, line)
    assert cause in found.cause
    assert fix in found.fix


@pytest.mark.parametrize("key", ["env", "keys"])
def test_a_secret_typed_into_a_list_is_not_repeated(key):
    assert "hunter2" not in str(refusal(f'{KEYS}{key} = "TOKEN=hunter2"'))


def test_a_refusal_cannot_drive_the_terminal():
    assert "\x1b" not in str(refusal(ROLE + '"\\u001b[2J" = 1'))


@pytest.mark.parametrize(
    ("pattern", "doubt"),
    [
        ("../shared", "outside the repository"),
        ("src/**.js", "inside a name"),
        ("src ", "spaces"),
        ("!src", "never_writes"),
        ("*.{js,ts}", "braces"),
    ],
)
def test_a_doubtful_pattern_loads_with_a_warning(pattern, doubt):
    (warning,) = parse(f'{ROLE}writes = "{pattern}"').warnings
    assert warning.line == 2
    assert doubt in warning.text


def test_the_limit_of_roles_is_exact():
    roles = "".join(f"[roles.r{n}]\n" for n in range(1000))
    assert len(parse(roles).roles) == 1000
    assert refusal(roles + ROLE).line == 1001


def test_the_limit_of_patterns_is_exact():
    full = ROLE + "writes = [" + '"a",' * 100_000 + "]\n"
    assert len(parse(full).roles["a"].writes) == 100_000
    assert "100,000 patterns" in refusal(full + 'never_writes = "b"').cause


def test_a_file_past_a_mebibyte_is_refused(tmp_path):
    file = tmp_path / "seisin.toml"
    file.write_text(ROLE.ljust(1 << 20, "#"))
    assert load_policy(file).roles
    file.write_text(ROLE.ljust((1 << 20) + 1, "#"))
    with pytest.raises(Refusal, match="larger than the limit"):
        load_policy(file)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_file_saved_on_another_system_reads_the_same(tmp_path, encoding, end):
    file = tmp_path / "seisin.toml"
    file.write_bytes(WHOLE.replace("\n", end).encode(encoding))
    assert load_policy(file) == parse_policy(WHOLE, str(file))


def test_a_pasted_policy_loads_with_its_lines_and_strings_intact():
    (pattern,) = parse('```toml\n[roles.a]\nwrites\xa0=\u3000["a\xa0b"]\n```\n').roles["a"].writes
    assert (pattern.text, pattern.line) == ("a\xa0b", 3)


@given(st.data())
def test_a_damaged_policy_loads_or_is_refused_with_a_line(data):
    at = data.draw(st.integers(0, len(WHOLE)))
    noise = data.draw(st.text("[]{}=,.\"'\\#\n 1a", max_size=4))
    text = WHOLE[:at] + noise + WHOLE[at + data.draw(st.integers(0, 12)) :]
    try:
        parse(text)
    except Refusal as found:
        assert 1 <= found.line <= text.count("\n") + 1
    else:
        assert set(places(tomllib.loads(text))) <= set(find_lines(text, PATH))


def places(value, above=()):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield (*above, key)
        if isinstance(member, dict | list):
            yield from places(member, (*above, key))


class TestFinding:
    @pytest.fixture(autouse=True)
    def nested(self, tmp_path, monkeypatch):
        (tmp_path / "a/b").mkdir(parents=True)
        (tmp_path / "seisin.toml").write_text(ROLE)
        monkeypatch.chdir(tmp_path / "a/b")
        monkeypatch.delenv("SEISIN_RUN_ID", raising=False)

    def test_the_nearest_policy_upward_is_taken(self, tmp_path):
        assert find_policy() == str(tmp_path / "seisin.toml")

    def test_a_dangling_link_does_not_fall_through_to_a_parent(self, tmp_path):
        os.symlink("gone", tmp_path / "a/seisin.toml")
        with pytest.raises(Refusal, match="cannot read"):
            load_policy(find_policy())

    def test_a_folder_stands_for_its_policy(self, tmp_path):
        assert find_policy("../..") == str(tmp_path / "seisin.toml")

    def test_inside_a_run_its_own_policy_is_taken(self, tmp_path, monkeypatch):
        monkeypatch.setenv("SEISIN_CONFIG", "/run/policy.toml")
        assert find_policy() == str(tmp_path / "seisin.toml")
        monkeypatch.setenv("SEISIN_RUN_ID", "r")
        assert find_policy() == "/run/policy.toml"

    def test_with_no_policy_the_fix_is_init(self, monkeypatch):
        monkeypatch.chdir("/proc")
        with pytest.raises(Refusal, match="init"):
            find_policy()
