"""Run an agent's tests in a copy, confined by a policy that is made for them."""

import os
from collections.abc import Sequence

import tomlkit

from ..base.errors import Refusal
from ..base.text import printable
from ..policy.rules.marks import MarkKind
from ..policy.rules.patterns import join
from .copies import Copies, Overrun
from .dependencies import within
from .supervising import supervise

_ROLE = "tests"
# Tells the tests' own exit status from a refusal of `run`.
_STARTED = "seisin: the tests start"
_LAUNCH = f'echo "{_STARTED}"; exec env "$@" 2>&1'


def _hidden(copies: Copies) -> list[str]:
    """All keys and hidden files, the role's own too, and what is private to other roles."""
    rules = copies.change.rules
    return sorted(
        {
            os.path.realpath(join(pattern.prefix))
            for pattern, mark in rules.marks
            if mark.kind in (MarkKind.KEY, MarkKind.OWN_KEY, MarkKind.SECRET)
            or (mark.kind == MarkKind.PRIVATE and mark.role != rules.role.name)
        }
    )


def policy_for(copies: Copies, local_ports: bool) -> str:
    """No hosts, no keys, no shared scratch; only the copy and its cache are writable."""
    policy, role = copies.change.rules.policy, copies.change.rules.role

    tools = [p for p in copies.change.rules.profiles if p.markers]

    def anchored(entries: Sequence[str]) -> list[str]:
        fixed = (entry for entry in entries if "$" not in entry)
        return [os.path.join(policy.root, os.path.expanduser(entry)) for entry in fixed]

    tests = {
        "writes": [f"{os.path.basename(folder)}/**" for folder in (copies.writable, copies.cache)],
        "env": list(dict.fromkeys((*role.env, *(name for tool in tools for name in tool.env)))),
        "local_binding": role.local_binding,
        "toolchain": anchored([entry.text for entry in role.toolchain]),
    }
    if local_ports:
        tests["local_ports"] = [int(port) for port, _ in role.local_ports if port.isdigit()]
    if policy.read == "territory":
        tests["reads"] = [copies.change.top, *anchored([entry.text for entry in role.reads])]
    tables: dict[str, object] = {
        "runtime": {"writes": [], "read": policy.read, "isolate": "credentials"},
        "roles": {_ROLE: tests},
    }
    if hidden := _hidden(copies):
        tables["keys"] = {"dir": hidden}
    return tomlkit.dumps(tables)


def _command(copies: Copies, test: Sequence[str]) -> list[str]:
    cache = copies.cache
    settings = {
        "CI": "1",
        "CARGO_NET_OFFLINE": "true",
        "CARGO_TARGET_DIR": f"{cache}/cargo",
        "GOCACHE": f"{cache}/go",
        "GOFLAGS": f"{os.environ.get('GOFLAGS', '')} -v -count=1".strip(),
        "GOPROXY": "off",
        # A JVM ignores TMPDIR, and the tests may not write to /tmp.
        "JAVA_TOOL_OPTIONS": f'-XX:-UsePerfData "-Djava.io.tmpdir={copies.writable}"',
        "NO_COLOR": "1",
        "PYTEST_ADDOPTS": "-rA",  # names the tests that pass, too
        "PYTHONDONTWRITEBYTECODE": "1",
        "UV_NO_SYNC": "1",
        "XDG_CACHE_HOME": cache,
        "npm_config_cache": cache,
        "npm_config_update_notifier": "false",
    }
    if copies.change.rules.policy.isolate == "home":
        settings["HOME"] = copies.writable
    if folders := copies.dependencies.python_path(copies.tree):
        settings["PYTHONPATH"] = ":".join(folders)
    words = [_in_copy(copies, word) for word in test]
    return ["/bin/sh", "-c", _LAUNCH, "sh", *(f"{k}={v}" for k, v in settings.items()), *words]


def _in_copy(copies: Copies, word: str) -> str:
    """A path into the repository would test the working tree every time."""
    inside = within(copies.change.top, word)
    copied = word if inside is None else os.path.join(copies.tree, inside)
    return copied if os.path.lexists(copied) else word


def run_tests(
    copies: Copies, test: Sequence[str], seconds: float, local_ports: bool = False
) -> tuple[int, str]:
    """The exit status and the output of the tests, in the copy as it is built now."""
    policy = os.path.join(copies.folder, "seisin.toml")
    if not os.path.exists(policy):
        with open(policy, "w", encoding="utf-8") as file:
            file.write(policy_for(copies, local_ports))
    words = [_ROLE, "--policy", policy, "--agent", "none", "--", *_command(copies, test)]
    try:
        status, output = supervise(copies, words, copies.root, seconds)
    except Overrun as overrun:
        raise Overrun(str(overrun), overrun.output.partition(_STARTED)[2]) from None
    before, started, printed = output.partition(_STARTED)
    if not started:
        cause = printable(" ".join(before.removeprefix("seisin: ").split())[-400:])
        fix = "run this outside any run; `seisin-linux doctor` shows what the machine lacks"
        raise Refusal(f"cannot confine the tests, so they were not run: {cause}", fix)
    return status, printed
