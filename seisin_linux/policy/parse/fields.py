"""Readers for the kinds of value that a policy holds. Each refuses what it cannot mean."""

import os
import socket

from ..rules.model import Advice, Entry
from ..rules.patterns import ANY_DEPTH, Pattern, parse_pattern
from .table import Table

MAX_PATTERNS = 100_000


def is_name(text: str, also: str = "") -> bool:
    """ASCII letters and digits, and the characters of `also`."""
    return bool(text) and text.isascii() and all(c.isalnum() or c in also for c in text)


def is_variable(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def patterns(table: Table, key: str) -> tuple[Pattern, ...]:
    return tuple(one_pattern(table, key, entry) for entry in table.entries(key))


def one_pattern(table: Table, key: str, entry: Entry) -> Pattern:
    table.source.patterns += 1
    if table.source.patterns > MAX_PATTERNS:
        cause = f"the policy has more than the limit of {MAX_PATTERNS:,} patterns"
        raise table.source.refuse(entry.line, cause, "name folders instead of single files")
    if entry.text.startswith(("/", "\\", "~/")):
        fix = "write it relative to the policy's folder; list scratch in runtime.writes"
        raise table.reject(key, entry, "is absolute", fix)
    try:
        pattern = parse_pattern(entry.text, entry.line)
    except ValueError as error:
        raise table.reject(key, entry, f"is ambiguous: {error}", "remove the `..`") from None
    if not entry.text.isprintable() and key != "writes" and set(entry.text) & set("\b\t\n\f\r"):
        # "src\build" is TOML for a backspace: as an exception it would silently except nothing.
        fix = "use / between folders; write ? for the character if it is meant"
        raise table.reject(key, entry, "holds a control character", fix)
    if doubt := _doubt(pattern):
        table.warn(key, entry, doubt)
    return pattern


def _doubt(pattern: Pattern) -> str | None:
    """Why a legal pattern may not mean what its writer thinks."""
    text = pattern.text
    if pattern.prefix[:1] == ("..",):
        return "reaches outside the repository"
    if any(ANY_DEPTH in name and name != ANY_DEPTH for name in pattern.rest):
        return "has `**` inside a name, where it acts as `*`; write `**/` for any depth"
    if text != text.strip() or not text.isprintable():
        return "holds spaces or invisible characters, which count as part of the name"
    if text.startswith("!"):
        return "starts with `!`, which is an ordinary character; use never_writes for exceptions"
    if "," in text.partition("{")[2].rpartition("}")[0]:
        return "has braces, which are ordinary characters; list each alternative"
    return None


def private_folders(table: Table) -> tuple[Pattern, ...]:
    found = patterns(table, "private")
    for pattern in found:
        entry = Entry(pattern.text, pattern.line)
        if not pattern.is_tree:
            raise table.reject("private", entry, "has a wildcard", "name a folder, such as notes")
        if pattern.prefix[:1] in ((), ("..",)):
            problem = "is not a folder inside the repository"
            raise table.reject("private", entry, problem, "name a folder, such as notes")
    return found


def advice(table: Table) -> tuple[Advice, ...]:
    found = []
    for entry in table.entries("advice"):
        where, _, sentence = (part.strip() for part in entry.text.partition("=>"))
        if not (where and sentence):
            fix = 'write "PATTERN => what to do instead"'
            raise table.reject("advice", entry, "lacks a pattern or a sentence", fix)
        found.append(Advice(one_pattern(table, "advice", Entry(where, entry.line)), sentence))
    return tuple(found)


def folders(table: Table, key: str) -> tuple[Entry, ...]:
    """Paths that stand for all below them; a closing `/**` is dropped."""
    found = []
    for entry in table.entries(key):
        text = entry.text.replace("\\", "/")
        text = (text.removesuffix("/**") if text != "**" else ".").rstrip("/") or "/"
        if "*" in text or "?" in text:
            raise table.reject(key, entry, "has a wildcard", "name a folder or a file")
        found.append(Entry(text, entry.line))
    return tuple(found)


def key_folders(table: Table) -> tuple[Entry, ...]:
    found = folders(table, "dir")
    for entry in found:
        if set(os.path.normpath(entry.text).split("/")) <= {"", ".", ".."}:
            fix = 'give keys a folder of their own, such as dir = ".secrets"'
            raise table.reject("dir", entry, "would hide the whole repository", fix)
    return found


def hosts(table: Table, key: str) -> tuple[Entry, ...]:
    found = table.entries(key)
    if found:
        from ..rules.network.hosts import check_host_pattern

        for entry in found:
            if problem := check_host_pattern(entry.text):
                fix = 'write a name such as "github.com", "*.github.com", "github.com:22" or "*"'
                raise table.reject(key, entry, f"is not a host: {problem}", fix)
    return found


def addresses(table: Table, key: str) -> tuple[Entry, ...]:
    found = table.entries(key)
    for entry in found:
        if not _is_range(entry.text):
            fix = 'write one such as "192.168.1.10", "10.0.0.0/8" or "fc00::/7"'
            raise table.reject(key, entry, "is not an address or a range", fix)
    return found


def _is_range(text: str) -> bool:
    address, slash, size = text.partition("/")
    family, bits = (socket.AF_INET6, 128) if ":" in address else (socket.AF_INET, 32)
    try:
        socket.inet_pton(family, address)
    except OSError:
        return False
    return not slash or _is_number(size, 0, bits)


def _is_number(text: str, lowest: int, highest: int) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 9 and lowest <= int(text) <= highest


def ports(table: Table, key: str) -> tuple[Entry, ...]:
    found = table.entries(key, numbers=True)
    for entry in found:
        named = entry.text[0] == "$" and is_variable(entry.text[1:].strip("{}"))
        if not named and not _is_number(entry.text, 1, 65535):
            fix = 'write a number from 1 to 65535, or "$NAME" to fill it from --var'
            raise table.reject(key, entry, "is not a port", fix)
    return found


def variables(table: Table, key: str) -> tuple[str, ...]:
    for entry in table.entries(key):
        if not is_variable(entry.text):
            name = Entry(entry.text.partition("=")[0], entry.line)  # the rest may be a secret
            problem = "is given a value" if "=" in entry.text else "is not a variable's name"
            fix = "list names only (letters, digits, _); values come from the environment"
            raise table.reject(key, name, problem, fix)
    return table.texts(key)


def names(table: Table, key: str) -> tuple[Entry, ...]:
    found = table.entries(key)
    for entry in found:
        if not is_name(entry.text, "._-") or not entry.text[0].isalnum():
            raise table.reject(key, entry, "is not a name", "use letters, digits, `.`, _ and -")
    return found
