"""The parsers of what people and agents save in files."""

import contextlib
import fnmatch
import os
import subprocess
import zlib

from seisin_linux.agents import patches
from seisin_linux.authoring import overview
from seisin_linux.authoring.overlap import may_overlap
from seisin_linux.authoring.propose.render import render
from seisin_linux.authoring.propose.repository.survey import Survey
from seisin_linux.authoring.propose.sources.last_match import from_codeowners
from seisin_linux.base.errors import Refusal
from seisin_linux.compensation import fixes
from seisin_linux.compensation.change import Change
from seisin_linux.compensation.copies import Copies
from seisin_linux.policy.parse.load import load_policy, parse_policy
from seisin_linux.policy.parse.roles import ROLE_KEYS
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.policy.rules.git import git_layout
from seisin_linux.policy.rules.patterns import Index, name_matches, parse_pattern, split
from seisin_linux.sandbox.keys import key_files
from seisin_linux.teamwork.patches import read_patch
from tools.fuzz.engine import Target

FULL_POLICY = b"""\
[keys]
dir = ".secrets"
[keys.providers.vault]
command = ["vault", "read", "{ref}"]
mode = "env"
[network]
allow = ["example.test", "*.example.test"]
deny_addresses = ["192.0.2.0/24", "2001:db8::1"]
[runtime]
writes = ["~/.cache/shop", "$TMPDIR"]
redact = true
[protect]
instructions = true
[roles.frontend]
writes = ["src/web/**", "*.md"]
never_writes = ["src/web/dist"]
keys = ["token.txt", "A=vault://a/b", "file://.secrets/env#B"]
key_mode = "run-file"
env = ["EDITOR"]
local_ports = [8080]
local_binding = true
mcp = ["docs"]
[roles.backend]
writes = ["src/api/**", "data/app.sqlite"]
private = ["notes"]
advice = ["src/api/a => Ask first."]
profiles = ["node"]
unix_sockets = ["@shop"]
control_files = ["ide"]
commit = true
verify = ["true"]
"""


def make_shop(folder):
    for name in ("src/web/cart.js", "src/api/prices.js", "docs/a.md", ".secrets/token.txt"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("one\ntwo\n")
    (folder / "src/web/link").symlink_to("../api")
    (folder / "src/web/loop").symlink_to("loop")
    (folder / "seisin.toml").write_bytes(FULL_POLICY)
    return rules_for(load_policy(folder / "seisin.toml"), "frontend")


def refusing(parse):
    """For a parser whose own refusal is `Refusal`, which must name a cause and a fix."""

    def feed(data):
        try:
            return parse(data)
        except Refusal as refusal:
            assert refusal.cause and refusal.fix
            return refusal.cause

    return feed


def saved(path, data):
    """Truncating a file before writing it would make ext4 flush it to the disk each time."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
        file.write(data)
        file.truncate()
    return str(path)


def _policy(folder):
    make_shop(folder)

    def parse(data):
        lines = data.count(b"\n") + data.count(b"\r") + 1
        try:
            policy = load_policy(saved(folder / "seisin.toml", data))
        except Refusal as refusal:
            assert 1 <= (refusal.line or 1) <= lines
            raise
        for role in policy.roles.values():
            assert all(1 <= pattern.line <= lines for pattern in role.writes)
        for name in list(policy.roles)[:2]:
            rules = rules_for(policy, name)
            rules.judge("write", f"{folder}/src/api/a")
            overview.find_overlaps(rules, name)
            list(overview.role_warnings(rules))

    return refusing(parse)


def _patterns(_):
    def feed(data):
        """Two patterns and a path, a line each, as long as the policy and the kernel allow."""
        *texts, path = (line[:4096] for line in f"{os.fsdecode(data)}\n\n".split("\n")[:3])
        names = tuple(name for name in split(path) if name)
        try:
            one, other = map(parse_pattern, texts)
        except ValueError as error:
            return str(error)
        for pattern in (one, other, *one.with_side_files(), one.anchored("/a/b")):
            covered = pattern.covers(names)
            assert bool(Index([(pattern, 0)]).covering(names)) == covered
            assert not (covered and names) or pattern.reaches_below(names[:-1])
        assert may_overlap(one, other) or not (names and one.covers(names) and other.covers(names))
        if len(data) < 200:
            for glob, name in zip(one.rest, names, strict=False):
                expected = fnmatch.fnmatchcase(name, glob.replace("[", "[[]"))
                assert name_matches(glob, name) == expected

    return feed


def _codeowners(folder):
    make_shop(folder)
    survey = Survey(str(folder))

    def parse(data):
        saved(folder / "CODEOWNERS", data)
        proposal = from_codeowners(survey)
        if not proposal.roles:
            return "no owner"
        parse_policy(render(proposal), str(folder / "seisin.toml"))

    return refusing(parse)


def _patches(folder):
    rules = make_shop(folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "base")):
        subprocess.run(["git", *identity, *step], check=True)
    change = Change(rules, "HEAD")

    def parse(data):
        text = os.fsdecode(data)
        accesses = patches.in_heredoc(text) + patches.in_patch(text)
        path = saved(folder.parent / "patch", data)
        fix = fixes.read_fix(path)
        if accesses:
            return
        assert read_patch(path).endswith("\n")
        if zlib.crc32(data) % 64 == 0:  # git is started for these, which is slow
            with Copies(change) as workshop, contextlib.suppress(fixes.Misfit):
                changed = fixes.apply_fix(workshop, fix, {})
                assert not any(".." in name.split("/") for name in changed)

    return refusing(parse)


def _git_config(folder):
    (folder / ".git").mkdir()

    def parse(data):
        for name in (".git/config", ".gitmodules"):
            saved(folder / name, data)
        assert str(folder) in git_layout.read_layout(str(folder), os.environ["HOME"]).trees

    return refusing(parse)


def _key_files(_):
    def parse(data):
        assert data.strip() in list(key_files.secrets_in(data))
        key_files.value_of(data, "key", "")
        key_files.value_of(data, "key", "TOKEN")

    return refusing(parse)


POLICY = Target(
    _policy,
    [
        FULL_POLICY,
        b'[roles.a]\nwrites = "src"\nnetwork = ["b\xc3\xbccher.test", "[::1]"]\n',
        b"roles = { a = { writes = ['x', '''y'''] }, \"b\".writes = [\n  \"z\", # z\n] }\n",
        b'\xef\xbb\xbf```toml\r\n[roles.a]\r\nwrites = ["""a/**"""]\r\n[scan]\r\nx = 1\r\n```\r\n',
        b'[runtime]\nisolate = "home"\nread = "territory"\n[roles.a]\nwrites = ["../x", "**"]\n'
        b'reads = ["~/x", "${A}/y"]\ntoolchain = "tools"\nlocal_ports = ["$PORT"]\n',
    ],
    [
        *map(str.encode, ROLE_KEYS),
        *b'[[roles.a]] [roles] {} [] [[]] {a=1} true 1979-05-27 nan 0x1f """ "" "." "~" ://'.split(),
    ],
)
PATTERNS = Target(
    _patterns,
    [
        b"src/**/*.test.ts\n**/a*\nsrc/x/a.test.ts",
        b"./a//b/../[id]/?\na/**/b\na/[id]/b",
        b"data\\*.sqlite\n*a*a*a*b/**\ndata/aaab.sqlite-wal",
    ],
    b"* ? ** **/ /** *a a/ / . .. .sqlite".split(),
)
CODEOWNERS = Target(
    _codeowners,
    [
        b"* @all\n/src/ @org/web a@example.test # why\n/src/api/ @api\n/src/api/*.js @org/web\n",
        b"[Docs][2] @docs\n*.md\n^[Code]\nsrc/** @web\n!src/api\ndocs/a\\ b @x, @y\n**/web/* @Z\n",
    ],
    b"@a @b/c @@role * ** ? /src docs/ [A] ! \\# \\* ~ cart.js".split(),
)
_AGENT_PATCH = (
    b"*** Begin Patch\n*** Add File: src/api/a\n+x\n*** Update File: src/web/cart.js\n"
    b"*** Move to: b\n@@\n-one\n+1\n*** Delete File: docs/a.md\n*** End Patch\n"
)
_DIFF = b"--- a/src/api/prices.js\n+++ b/src/api/prices.js\n@@ -1,2 +1,2 @@\n-one\n+1\n two\n"
PATCHES = Target(
    _patches,
    [
        _AGENT_PATCH,
        b"cd 'src/web' && apply_patch <<'EOF'\n" + _AGENT_PATCH + b"EOF\n",
        _DIFF,
        _DIFF.replace(b"\n", b"\r\n"),
        _DIFF.decode().encode("utf-16"),
        b"diff --git a/docs/a.md b/docs/b.md\nrename from docs/a.md\nrename to docs/b.md\n"
        b"diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+src\n",
    ],
    [b"*** Add File:", b"@@ ", b"160000", b"100755", b"&&", b"<<-", b'"a b"', b"src/web/link/"],
)
GIT_CONFIG = Target(
    _git_config,
    [
        b'[core]\n\thooksPath = "my hooks" ; why\n[includeIf "gitdir:x"] path = con\\\nfig\n',
        b'[submodule "a"]\n\tpath = libs/a\n[include]\n\tpath = ~/more\n',
    ],
    b"[include] path hooksPath config ~/ . \\\\".split(),
)
KEY_FILES = Target(
    _key_files,
    [
        b"# why\nexport TOKEN='abc def'\nB=\"x\\ny\" # z\nC\n",
        b'{"TOKEN": "abcdefghijklmnopq", "db": {"password": 12.5, "list": [1]}}',
        "TOKEN=abcdefghijklmnopq\r\n".encode("utf-16"),
        b"-----BEGIN X-----\nabcdefghijklmnopqrstuvwxyz==\n-----END X-----\n",
    ],
    b"TOKEN export = NaN".split(),
)
