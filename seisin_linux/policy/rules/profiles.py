"""Profiles: what a kind of program needs beyond its territory, as data."""

import os
import re
import tomllib
from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

from ...base.errors import Refusal
from ...base.files import read_text
from ...base.installation import data_folder
from ...base.text import printable

MAX_BYTES = 64 * 1024
_SIGNED_END = 512 * 1024  # bytes of a program in which a signature is looked for
REPOSITORY_FOLDER = ".seisin-profiles"
USER_FOLDER = ".config/seisin-linux"

SHIPPED = data_folder("profiles")


ROLE_HOME = "$ROLE_HOME"  # in `set`: a folder that lasts between runs, and is the role's alone


class Borrowing(NamedTuple):
    folder: str  # in the role's own home
    source: str  # the person's folder of the same kind
    names: tuple[str, ...]  # globs of what is linked from the one to the other


class Profile(NamedTuple):
    name: str
    description: str = ""
    commands: tuple[str, ...] = ()
    signatures: tuple[str, ...] = ()  # texts in its program, where two agents share a command
    writes: tuple[str, ...] = ()
    scratch: tuple[str, ...] = ()
    login: tuple[str, ...] = ()  # also in `writes` once loaded, and never harmless
    protected: tuple[str, ...] = ()
    unsearched: tuple[str, ...] = ()  # protected folders too large to search for links
    hidden: tuple[str, ...] = ()
    loads: tuple[str, ...] = ()  # names in a repository, protected at any depth
    instructions: tuple[str, ...] = ()  # the same, if `protect.instructions` is on
    packages: tuple[str, ...] = ()  # names of folders below which no such name is protected
    dotenv_readers: tuple[str, ...] = ()  # of the baseline: tools that load any `.env` they find
    reads: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()
    harmless_at_start: tuple[str, ...] = ()
    harmless_events: tuple[str, ...] = ()
    temporary: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    host_vars: tuple[str, ...] = ()
    optional_hosts: tuple[tuple[str, str], ...] = ()  # not admitted; with what each is for
    unix_sockets: tuple[str, ...] = ()
    loopback_servers: bool = False  # it may listen there, on ports that the kernel picks
    settings: tuple[tuple[str, tuple[str, ...]], ...] = ()  # files, and what in each is no secret
    borrows: tuple[Borrowing, ...] = ()
    prepare: tuple[str, ...] = ()
    set: tuple[tuple[str, str], ...] = ()
    # These grant nothing. `init` proposes the profile, and these generated paths, to a repository
    # that has a file with one of these names.
    markers: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()
    model_keys: tuple[tuple[str, str], ...] = ()  # variables, and the URL that each is for


_shipped: dict[str, Profile] = {}


def _load_shipped(name: str) -> Profile:
    if name not in _shipped:
        _shipped[name] = _load(f"{SHIPPED}/{name}.toml")
    return _shipped[name]


def baseline() -> Profile:
    return _load_shipped("baseline")


def agent_profiles() -> dict[str, Profile]:
    return {name: _load_shipped(f"agents/{name}") for name in _names(f"{SHIPPED}/agents")}


def trusting_programs() -> list[Profile]:
    """Each agent that a person may start unconfined, whichever of them a run uses."""
    return [*agent_profiles().values(), _load_shipped("other-agents")]


def toolchain_profiles() -> dict[str, Profile]:
    return {name: _load_shipped(f"toolchains/{name}") for name in _names(f"{SHIPPED}/toolchains")}


def agent_for(program: str) -> str | None:
    """The agent that a command starts, judged by the program's name, and if need be its content."""
    named = [p for p in agent_profiles().values() if os.path.basename(program) in p.commands]
    if len(named) > 1:
        end = _end_of(program)
        named = [p for p in named if any(text.encode() in end for text in p.signatures)] or named
    return named[0].name if named else None


def commands_on_path(agent: str) -> list[str]:
    """The names by which this agent starts here."""
    import shutil

    names = agent_profiles()[agent].commands
    return [name for name in names if shutil.which(name) and agent_for(name) == agent]


def _end_of(program: str) -> bytes:
    """To ask it for its version would run it unconfined."""
    import shutil

    path = shutil.which(program) or ""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _SIGNED_END))
        return file.read(_SIGNED_END)


def _search_path(root: str, home: str) -> Sequence[str]:
    own = (f"{root}/{REPOSITORY_FOLDER}", f"{home}/{USER_FOLDER}/profiles")
    return (*own, f"{SHIPPED}/toolchains", f"{SHIPPED}/agents")


def find_profile(name: str, root: str, home: str) -> Profile | None:
    """The repository's own profile of that name, else the user's, else a shipped one."""
    for folder in _search_path(root, home):
        if name in _names(folder):
            return _load(f"{folder}/{name}.toml")
    return None


def profile_names(root: str, home: str) -> list[str]:
    return sorted({name for folder in _search_path(root, home) for name in _names(folder)})


def _names(folder: str) -> list[str]:
    try:
        return sorted(name[:-5] for name in os.listdir(folder) if name.endswith(".toml"))
    except OSError:
        return []


def _load(path: str) -> Profile:
    text = read_text(path, MAX_BYTES)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        found = re.search(r"line (\d+)", str(error))
        line = int(found[1]) if found else None
        raise Refusal(f"not valid TOML: {error}", "mend the syntax", file=path, line=line) from None
    profile = Profile(os.path.basename(path)[:-5])
    for key, value in table.items():
        try:
            profile = profile._replace(**{key: _checked(key, value, path)})  # type: ignore[arg-type]
        except Refusal as refusal:
            at = re.search(rf"^[ \t]*\[?{re.escape(key)}\b", text, re.MULTILINE)
            refusal.file, refusal.line = path, at and text.count("\n", 0, at.start()) + 1
            raise
    return profile._replace(writes=(*profile.writes, *profile.login))


def _checked(key: str, value: object, path: str) -> object:
    if key not in Profile._fields[1:]:
        from ...base.spelling import likely

        word = likely(key, Profile._fields[1:])
        fix = f"did you mean `{word}`?" if word else f"use {', '.join(Profile._fields[1:])}"
        raise Refusal(f"a profile has no key `{printable(key)}`", fix)
    if key == "description":
        return str(value)
    if key == "loopback_servers":
        if not isinstance(value, bool):
            raise Refusal(f"`{key}` must be true or false", f"write {key} = true")
        return value
    if key in ("set", "optional_hosts", "model_keys"):
        if not isinstance(value, dict) or not all(
            _is_text(name) and "=" not in name and (text == "" or _is_text(text))
            for name, text in value.items()
        ):
            raise Refusal(
                f"`{key}` must be a table of strings", f'write NAME = "value" under [{key}]'
            )
        return tuple(value.items())
    if key in ("settings", "borrows"):
        if not isinstance(value, dict):
            raise Refusal(f"`{key}` must be a table", f"write its entries under [{key}]")
        return tuple((_settings if key == "settings" else _borrowing)(*e) for e in value.items())
    items = [value] if isinstance(value, str) else value
    if not _is_texts(items):
        raise Refusal(f"`{key}` must be a list of strings", f'write {key} = ["…"]')
    if key in ("loads", "instructions", "packages"):
        for item in items:
            _check_name(key, item)
    if key == "hidden" and any("*" in os.path.dirname(item) for item in items):
        raise Refusal("`hidden` takes a wildcard only in its last name", "name the folder")
    if key == "prepare" and set(items) - {"gpg"}:
        raise Refusal("`prepare` knows only `gpg`", 'write prepare = ["gpg"], or leave it out')
    if key == "devices" and any("*" in item or "?" in item for item in items):
        raise Refusal("`devices` takes no wildcard", "list each device, or their folder")
    if key == "temporary" and not path.startswith(SHIPPED):
        for item in items:
            try:
                re.compile(item)
            except re.error as error:
                cause = f"`{printable(item)}` is not a regular expression: {error}"
                raise Refusal(cause, "mend it") from None
    return tuple(items)


def _settings(file: str, names: object) -> tuple[str, tuple[str, ...]]:
    if not (_is_text(file) and file.startswith("~/") and _is_texts(names)):
        cause = f"`{printable(file)}` in `settings` is not a file in HOME with a list of names"
        raise Refusal(cause, 'write "~/.toolrc" = ["registry"]')
    return file, tuple(names)


def _borrowing(folder: str, entry: object) -> Borrowing:
    _check_name("borrows", folder)
    if isinstance(entry, dict) and entry.keys() == {"from", "names"}:
        source, names = entry["from"], entry["names"]
        plain = _is_texts(names) and _is_texts([folder, source])
        if (
            plain
            and not any(".." in text or text[0] == "/" for text in names)
            and ".." not in source
        ):
            return Borrowing(folder=folder, source=source, names=tuple(names))
    cause = f"`{printable(folder)}` in `borrows` does not name files in a folder"
    raise Refusal(cause, 'write ".tool" = { from = "~/.tool", names = ["settings"] }')


def _is_texts(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(map(_is_text, value))


def _check_name(key: str, item: str) -> None:
    plain = {"", ".", "..", "~"}.isdisjoint(item.split("/")) and {"*", "?"}.isdisjoint(item)
    if not plain or (key == "packages" and "/" in item):
        cause = f"`{printable(item)}` in `{key}` is not a plain name"
        raise Refusal(cause, "write it without a wildcard or a leading folder, such as .tool")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != "" and "\0" not in value
