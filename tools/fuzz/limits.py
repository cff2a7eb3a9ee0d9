"""Input at each stated limit and past it. Run with a limit's name, it feeds them under caps."""

import json
import os
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

from seisin_linux.agents import settings
from seisin_linux.authoring.propose.repository.survey import Survey
from seisin_linux.authoring.propose.sources.codeowners import read_codeowners
from seisin_linux.base.errors import Refusal
from seisin_linux.base.files import read_limited
from seisin_linux.compensation.fixes import read_fix
from seisin_linux.git.wrapper import Wrapper, WrapperGoneError
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.profiles import find_profile
from seisin_linux.sandbox.broker.gate import Denied
from seisin_linux.sandbox.broker.ipc.addresses import read_address
from seisin_linux.sandbox.keys import key_files
from seisin_linux.teamwork.patches import read_patch
from seisin_linux.trace import layout
from seisin_linux.trace.service import protocol
from tools.fuzz import engine, files, injected, messages, records, repository, source, state

_UNITS = {"KiB": 1 << 10, "MiB": 1 << 20}


class Limit(NamedTuple):
    page: str  # under docs/: the one that states the figure
    figure: str  # in that page's words
    prepare: Callable  # as in a Target
    make: Callable[[int], bytes]  # an input of this size or depth
    refusal: str  # a regular expression
    far: int = 0  # a size far past the limit, where that is another danger than one past it
    exact: bool = True  # False: the figure is a least, and only `far` must be refused
    within: str | None = None  # the answer at the limit, if it is not taken

    @property
    def size(self):
        words = self.figure.replace("eight", "8").split()
        number = next(int(word.replace(",", "")) for word in words if word[0].isdigit())
        return number * next((_UNITS[word] for word in words if word in _UNITS), 1)


def padded(start, fill=b"x", end=b""):
    return lambda size: start + fill * (size - len(start + end)) + end


def each(line, count):
    return b"".join(line % number for number in range(count))


def in_file(read, name="input"):
    def prepare(folder):
        def parse(data):
            (folder / name).parent.mkdir(exist_ok=True)
            read(files.saved(folder / name, data))

        return files.refusing(parse)

    return prepare


def _policy(figure, make, refusal, **more):
    return Limit("policy.md", figure, in_file(load_policy), make, refusal, **more)


def _codeowners(path):
    if skipped := read_codeowners(path, Survey(os.getcwd())).skipped:
        raise Refusal(skipped[0], "shorten it")


def _key(path):
    key_files.value_of(read_limited(path, key_files.MAX_KEY), path, "A")


def _nested_key(_):
    def parse(data):
        key_files.value_of(data, "key", ".".join("a" * data.count(b"{")))

    return files.refusing(parse)


def _sockaddr(_):
    def feed(data):
        try:
            read_address(SimpleNamespace(read=lambda *_: data), 0, len(data))
        except Denied:
            return "bad address"

    return feed


def _git_command(folder):
    def feed(data):
        with open(files.saved(folder / "sent", messages.framed(b"git", data)), "rb") as sent:
            try:
                Wrapper(SimpleNamespace(settimeout=bool, makefile=lambda _: sent), "")
            except WrapperGoneError:
                return "not our wrapper"

    return feed


def _nested(start, end):
    return lambda depth: start + b"[" * (depth - 1) + b"]" * (depth - 1) + end


def _patch_ending_in_a_foreign_file(count):
    patch = each(b"*** Add File: src/web/%d\\n", count - 1) + b"*** Add File: src/api/a"
    tool = b'"tool_name": "apply_patch", "tool_input": {"command": "%b"}' % patch
    return b'{"hook_event_name": "PreToolUse", "cwd": ".", %b}' % tool


def _whose(paths):
    return json.dumps({"op": "whose", "arguments": {"paths": paths}}).encode()


def _header(size):
    return padded(b"ask ", b"0", b"%d\n" % len(_whose([])))(size) + _whose([])


def _reply(size):
    """Only its head, as a socket pair holds no more. The limit is checked on that."""
    return records.AS_CLIENT + protocol.REPLY.pack(protocol.DONE, size)


def _record_in_slot(slot):
    record = bytearray(records.record(layout.RECORD_FILE, "openat", b"src/api/a\0"))
    length, at, folded, _, identity = layout.ENTRY.unpack_from(record)
    layout.ENTRY.pack_into(record, 0, length, at, folded, slot, identity)
    return bytes(record)


def _meeting(times):
    """Each of a's folders meets 500 wildcards, and the first also the rest of b's paths."""
    folders, rest = divmod(times, 500)
    others = each(b'"**/*.%d",', 500) + each(b'"0/%d",', rest)
    return _ROLE + b"writes=[%b]\n[roles.b]\nwrites=[%b]" % (each(b'"%d/**",', folders), others)


def _meeting_rules(times):
    """A folder's n wildcards meet n(n - 1) times; two rules with three owners, 3 times."""
    text, times = (b"/odd/ @a @b\n/odd/a.txt @a\n", times - 3) if times % 2 else (b"", times)
    while times:
        size = max(n for n in range(2, 200) if n * (n - 1) <= times)
        text += b"".join(b"/%d/*.%d @%d\n" % (times, n, n % 2) for n in range(size))
        times -= size * (size - 1)
    return text


_HERE = "limits.md"
_ROLE = b"[roles.a]\n"
_EVENT = b'{"hook_event_name": "SessionStart", "x": '
_QUESTION = b'{"op": "territory", "arguments": {}, "x": '
_DIFF = padded(b"--- a/a\n+++ b/a\n@@ -0,0 +1 @@\n+", end=b"\n")
_HOOKS, _CONTROL = messages.HOOKS.prepare, messages.CONTROL.prepare
_LARGER, _DEEPER = "larger than the limit", "nest deeper than the limit"

LIMITS = {
    "policy-bytes": _policy("1 MiB", padded(_ROLE + b"#"), _LARGER),
    "policy-roles": _policy("1,000 roles", lambda n: each(b"[roles.r%d]\n", n), "1,000 roles"),
    "policy-patterns": _policy(
        "100,000 patterns", lambda n: _ROLE + b"writes=[%b]" % each(b'"%d",', n), "100,000 patterns"
    ),
    "policy-name": _policy("name 64", lambda n: b"[roles.%b]" % (b"a" * n), "longer than"),
    "policy-brackets": _policy(
        "nest 16 deep", lambda n: _ROLE + b"[scan]\nx=" + b"[" * n + b"]" * n, _DEEPER, far=500_000
    ),
    "policy-keys": _policy(
        "nest 16 deep", lambda n: _ROLE + b"[scan%b]" % (b".a" * (n - 1)), _DEEPER, far=500_000
    ),
    "patterns-length": Limit(
        "policy.md",
        "4,096 characters",
        files.POLICY.prepare,
        lambda n: _ROLE + b'writes="%b"\n[roles.b]\nwrites="**/*b"' % (b"**/*a*a/" * n)[:n],
        "longer than the limit",
    ),
    "patterns-meetings": Limit(
        "policy.md", "500,000 times", files.POLICY.prepare, _meeting, "meet others more than"
    ),
    "profile-bytes": Limit(
        _HERE,
        "64 KiB",
        in_file(lambda _: find_profile("a", os.getcwd(), os.getcwd()), ".seisin-profiles/a.toml"),
        padded(b"#"),
        _LARGER,
    ),
    "codeowners-bytes": Limit(_HERE, "3 MiB", in_file(_codeowners), padded(b"* @a\n#"), _LARGER),
    "codeowners-rules": Limit(
        _HERE, "10,000 rules", in_file(_codeowners), lambda n: each(b"/%d @a\n", n), "10,000 rules"
    ),
    "codeowners-meetings": Limit(
        _HERE, "500,000 times", files.CODEOWNERS.prepare, _meeting_rules, "meet each other more"
    ),
    "codeowners-pattern": Limit(
        _HERE, "2,048 characters", in_file(_codeowners), lambda n: b"a" * n + b" @a", "skipped"
    ),
    "patches-handoff": Limit("teamwork.md", "256 KiB", in_file(read_patch), _DIFF, _LARGER),
    "patches-fix": Limit("compensation.md", "patch 8 MiB", in_file(read_fix), _DIFF, _LARGER),
    "patches-files": Limit(
        "agents.md", "2,000 files", _HOOKS, _patch_ending_in_a_foreign_file, "no answer"
    ),
    "hooks-bytes": Limit(
        "agents.md", "8 MiB", _HOOKS, padded(_EVENT + b'"', end=b'"}'), "no answer"
    ),
    "hooks-nesting": Limit(
        _HERE, "500 levels", _HOOKS, _nested(_EVENT, b"}"), "no answer", 4_000_000, exact=False
    ),
    "control-bytes": Limit(
        "agents.md", "8 MiB", _CONTROL, padded(_QUESTION + b'"', end=b'"}'), "no answer"
    ),
    "control-nesting": Limit(
        _HERE, "500 levels", _CONTROL, _nested(_QUESTION, b"}"), "not understand", 4_000_000, False
    ),
    "control-header": Limit(_HERE, "128 bytes", _CONTROL, _header, "no answer"),
    "control-paths": Limit(
        _HERE, "10,000 paths", _CONTROL, lambda n: _whose(["a"] * n), "10,000 paths"
    ),
    "control-path": Limit(
        _HERE, "4,096 characters", _CONTROL, lambda n: _whose([("a/" * n)[:n]]), "not a path"
    ),
    "service-request": Limit(
        "tracing.md",
        "8 bytes",
        records.SERVICE.prepare,
        lambda n: records.AS_SERVICE + protocol.VERSION.to_bytes(2, sys.byteorder).ljust(n, b"\0"),
        "did not understand",
    ),
    "service-reply": Limit(
        _HERE, "1 MiB", records.SERVICE.prepare, _reply, "past the size limit", within="hung up"
    ),
    "proxy-head": Limit(
        "network.md",
        "headers | 64 KiB",
        messages.PROXY.prepare,
        padded(b"GET http://a.test/ HTTP/1.1\r\nHost: a\r\nX: ", end=b"\r\n\r\n"),
        "431",
    ),
    "injected-head": Limit(
        "network.md",
        "headers | 64 KiB",
        injected.INJECTED.prepare,
        padded(b"GET /v1 HTTP/1.1\r\nHost: a.test\r\nX: ", end=b"\r\n\r\n"),
        "no request",
        far=65 << 10,
        exact=False,
    ),
    "ring-slot": Limit(_HERE, "256 CPUs", records.RING.prepare, _record_in_slot, "malformed"),
    "git-config-bytes": Limit(_HERE, "1 MiB", files.GIT_CONFIG.prepare, padded(b"#"), _LARGER),
    "key-files-bytes": Limit("keys.md", "hold 1 MiB", in_file(_key), padded(b"A="), _LARGER),
    "key-files-nesting": Limit(
        "keys.md",
        "eight levels",
        _nested_key,
        lambda n: b'{"a":' * n + b"1" + b"}" * n,
        "it has no|nested too deeply",
        far=150_000,
    ),
    "git-command": Limit(
        _HERE, "8 MiB of arguments", _git_command, padded(b".\0\0", end=b"\0"), "not our wrapper"
    ),
    "state-head": Limit(
        _HERE,
        "64 KiB with its signature",
        state.STATE.prepare,
        lambda n: b"signed\n" + padded(b"1:%b\n-----BEGIN SSH SIGNATURE-----" % (b"a" * 64))(n),
        _LARGER,
        within="not signed",
    ),
    "agents-settings": Limit("agents.md", "2 MiB", in_file(settings.read), padded(b"//"), _LARGER),
    "repository-yaml": Limit(
        _HERE,
        "128 KiB of YAML",
        repository.REPOSITORY.prepare,
        lambda n: b"manifests\npnpm-workspace.yaml\n" + padded(b"#")(n),
        _LARGER,
    ),
    "source-bytes": Limit(
        "compensation.md",
        "over 512 KiB",
        source.SOURCE.prepare,
        lambda n: b"mine.py\n" + padded(b"#")(n),
        "not analysed",
    ),
    "sockaddr-bytes": Limit(_HERE, "128 bytes", _sockaddr, padded(b"\1\0"), "bad address"),
}


def answers(limit):
    """At the limit, then past it."""
    sizes = filter(None, (limit.size, limit.exact and limit.size + 1, limit.far))
    with engine.capped_folder() as folder:
        feed = limit.prepare(folder)
        return [engine.attempt(feed, limit.make(size)) for size in sizes]


if __name__ == "__main__":
    print(json.dumps(answers(LIMITS[sys.argv[1]])))
