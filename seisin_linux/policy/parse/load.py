"""Find and read `seisin.toml`."""

import os
from hashlib import sha256

from ...base.errors import Refusal
from ...base.files import read_text
from ...base.text import printable
from ...base.variables import CONFIG, RUN_ID
from ..rules.model import Entry, Policy
from ..rules.paths import ancestors
from ..rules.patterns import ANY_DEPTH, Pattern
from . import fields, key_fields, unattended
from .roles import ROLE_KEYS, read_roles
from .table import Table, parse_table

FILE_NAME = "seisin.toml"
MAX_BYTES = 1 << 20

_TABLES = {
    "keys": ("dir", "providers"),
    "network": ("allow", "deny_addresses"),
    "runtime": ("writes", "scratch", "generated", "hide", "isolate", "read", "redact", "model_key"),
    "protect": ("instructions", "automation"),
}
_INERT = ("sandbox", "console")
_ELSEWHERE = {
    **dict.fromkeys(ROLE_KEYS, "move it under a role's line, such as [roles.dev]"),
    **{key: f"move it under [{name}]" for name, keys in _TABLES.items() for key in keys},
    "writes": "move it under a role's line, such as [roles.dev]",
}


def find_policy(given: str | None = None) -> str:
    """The given file, else the policy of the run that we are in, else the nearest one upward."""
    if not given and os.environ.get(RUN_ID):
        given = os.environ.get(CONFIG)
    if given:
        path = given if os.path.isabs(given) else os.path.join(working_folder(), given)
        if ".." in path.split("/"):  # after a symlink, `..` is not what the text suggests
            path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        path = os.path.normpath(path)
        return os.path.join(path, FILE_NAME) if os.path.isdir(path) else path
    folder = start = working_folder()
    # A dangling link counts: skipping it would silently apply a parent's policy.
    while not os.path.lexists(path := os.path.join(folder, FILE_NAME)):
        if folder == "/":
            cause = f"there is no {FILE_NAME} in {printable(start)} or above it"
            raise Refusal(cause, "run `seisin-linux init` at the project's root, or pass --policy")
        folder = os.path.dirname(folder)
    for above in ancestors(path)[1:]:
        if os.path.isfile(outer := os.path.join(above, FILE_NAME)):
            from .planted import refuse_if_planted

            refuse_if_planted(path, load_policy(outer))
    return path


def working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise Refusal("the current folder no longer exists", "change to one that does") from None


def load_policy(path: str | os.PathLike[str]) -> Policy:
    path = os.path.abspath(path)
    return parse_policy(read_text(path, MAX_BYTES), path)


def parse_policy(text: str, path: str) -> Policy:
    path = os.path.abspath(path)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    data = text.encode(errors="surrogatepass")
    if len(data) > MAX_BYTES:
        raise Refusal(
            f"it is larger than the limit of {MAX_BYTES:,} bytes", "shorten it", file=path
        )
    top = parse_table(text, path)
    top.only(("roles", "notify", "scan", *_TABLES, *_INERT), _ELSEWHERE)
    source = top.source
    source.inert += [Entry(name, top.table(name).line()) for name in _INERT if name in top.values]
    policy = _settings(top, path, sha256(data).hexdigest()[:16])
    return policy._replace(
        roles=read_roles(top.table("roles"), policy),
        inert=tuple(sorted(source.inert, key=lambda entry: entry.line)),
        warnings=tuple(sorted(source.warnings, key=lambda entry: entry.line)),
    )


def _settings(top: Table, path: str, digest: str) -> Policy:
    for name, known in _TABLES.items():
        top.table(name).only(known, _ELSEWHERE)
    keys, network, runtime = top.table("keys"), top.table("network"), top.table("runtime")
    return Policy(
        path=path,
        root=os.path.realpath(os.path.dirname(path)),
        digest=digest,
        roles={},
        key_dirs=fields.key_folders(keys),
        providers=key_fields.providers(keys.table("providers")),
        hosts=fields.hosts(network, "allow"),
        deny_addresses=fields.addresses(network, "deny_addresses"),
        scratch=runtime.entries("writes") if "writes" in runtime.values else None,
        scratch_folders=_scratch_folders(runtime),
        generated=_generated(runtime),
        hide=_hide(runtime),
        isolate=_isolate(runtime),
        read=runtime.choice("read", ("all", "territory")) or "all",
        redact=runtime.flag("redact", True),
        model_key=runtime.choice("model_key", ("env", "inject")) or "env",
        protect_instructions=top.table("protect").flag("instructions", False),
        notify=unattended.notify(top),
        protect_automation=top.table("protect").flag("automation", False),
    )


def _scratch_folders(runtime: Table) -> tuple[Entry, ...]:
    found = fields.folders(runtime, "scratch")
    for entry in found:
        if not entry.text.startswith(("/", "~/")) and entry.text != "~":
            raise runtime.reject("scratch", entry, "is relative", "start it with / or ~/")
    return found


def _hide(runtime: Table) -> tuple[Pattern, ...]:
    for entry in runtime.entries("hide"):
        if entry.text.startswith(("/", "~/", "../")):
            fix = "start it at the policy's folder; `dir` under [keys] hides folders elsewhere"
            raise runtime.reject("hide", entry, "is outside the repository", fix)
        if entry.text.startswith("!"):
            fix = 'narrow the other patterns, as in "**/.env" and "**/.env.local"'
            raise runtime.reject("hide", entry, "is an exception, and `hide` has none", fix)
        if "," in entry.text.partition("{")[2].rpartition("}")[0]:
            problem = "has braces, which are ordinary characters, so it would hide nothing"
            raise runtime.reject("hide", entry, problem, "list each alternative")
    found = fields.patterns(runtime, "hide")
    for pattern in found:
        if not pattern.longest_word() or pattern.prefix[:1] == ("..",):
            entry, fix = Entry(pattern.text, pattern.line), 'name secrets, such as "**/.env"'
            raise runtime.reject("hide", entry, "would hide every file", fix)
    return found


def _generated(runtime: Table) -> tuple[Pattern, ...]:
    found = fields.patterns(runtime, "generated")
    for pattern in found:
        entry = Entry(pattern.text, pattern.line)
        fix = 'name what a build makes, such as "**/dist/**"'
        if pattern.prefix[:1] == ("..",):
            raise runtime.reject("generated", entry, "is outside the repository", fix)
        if (
            not pattern.prefix
            and ANY_DEPTH in pattern.rest
            and set(pattern.rest) <= {ANY_DEPTH, "*"}
        ):
            raise runtime.reject("generated", entry, "would open every territory to all roles", fix)
    return found


def _isolate(runtime: Table) -> str:
    value = runtime.values.get("isolate", False)
    if isinstance(value, bool):
        return "home" if value else "none"
    return runtime.choice("isolate", ("credentials", "home")) or "none"
