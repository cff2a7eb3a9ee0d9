"""Readers for key providers, and for the `keys` that a role lists."""

import os
import re

from ...base.text import quoted
from ..rules.hiding import with_contents
from ..rules.model import Entry, Policy, Provider, Role
from ..rules.patterns import is_wild
from .fields import is_name, is_variable
from .table import Table

KEY_MODES = ("env", "run-file", "inject")
_BUILT_IN = "file"


def providers(table: Table) -> tuple[tuple[str, Provider], ...]:
    found = []
    for scheme in table.values:
        if scheme == _BUILT_IN:
            raise table.refuse(scheme, "is built in", "give your provider another name")
        if not is_name(scheme, "+._-"):
            raise table.refuse(scheme, "is not a scheme", "use letters, digits and -")
        provider = table.table(scheme)
        provider.only(("command", "mode"))
        command = provider.argv("command")
        if not any("{ref}" in word for word in command):
            fix = 'put {ref} where the reference goes: command = ["pass", "show", "{ref}"]'
            raise provider.refuse("command", "must hold {ref}", fix)
        mode = provider.choice("mode", KEY_MODES)
        found.append((scheme, Provider(command, mode, provider.line())))
    return tuple(found)


def keys(table: Table, policy: Policy) -> tuple[Entry, ...]:
    found = table.entries("keys")
    for entry in found:
        (_check_reference if "://" in entry.text else _check_file)(table, entry, policy)
    return found


def scheme_of(reference: str) -> str:
    return reference.partition("://")[0].rpartition("=")[2]


def variable_of(reference: str) -> str:
    head, _, ref = reference.partition("://")
    last = re.split(r"[/#]", ref.rstrip("/#"))[-1]
    return head.rpartition("=")[0] or re.sub(r"[^A-Za-z0-9]", "_", last).upper()


def mode_of(reference: str, role: Role, policy: Policy) -> str:
    provider = dict(policy.providers).get(scheme_of(reference))
    return role.key_mode or (provider.mode if provider else None) or "env"


def _check_reference(table: Table, entry: Entry, policy: Policy) -> None:
    head, _, ref = entry.text.partition("://")
    name, named, scheme = head.rpartition("=")
    if not ref.strip() or not is_name(scheme, "+._-") or (named and not is_variable(name)):
        fix = 'write "scheme://ref" or "NAME=scheme://ref"'
        raise table.reject("keys", entry, "is not a key reference", fix)
    known = [_BUILT_IN, *dict(policy.providers)]
    if scheme not in known:
        from ...base.spelling import likely

        meant = likely(scheme, known)
        fix = f"add a table [keys.providers.{scheme}] with a command"
        fix = f"did you mean `{meant}`? Else {fix}" if meant else fix
        raise table.reject("keys", entry, f"needs the provider {quoted(scheme)}", fix)


def _check_file(table: Table, entry: Entry, policy: Policy) -> None:
    name, named, _ = entry.text.partition("=")
    if named and is_variable(name):
        fix = f'write "{name}=file://PATH" for a variable, or only the name of a key file'
        shown = Entry(f"{name}=...", entry.line)  # the rest may be the secret itself
        raise table.reject("keys", shown, "names a variable but no scheme://", fix)
    names = tuple(os.path.normpath(entry.text).split("/"))
    is_plain = names[0] not in ("", "..") and not is_wild(entry.text)
    if is_plain and any(with_contents(pattern).covers(names) for pattern in policy.hide):
        return
    if policy.hide and not policy.key_dirs:
        fix = "give the path of one file that it hides, from the policy's folder"
        raise table.reject("keys", entry, "is not a file that runtime.hide hides", fix)
    if not policy.key_dirs:
        fix = 'add a table [keys] with dir = ".secrets", and keep the file there'
        raise table.reject("keys", entry, "is a key file, but there is no key folder", fix)
    if "*" in entry.text or "?" in entry.text:
        raise table.reject("keys", entry, "has a wildcard", "list each key file")
    for folder in policy.key_dirs:
        base = os.path.normpath(os.path.join(policy.root, os.path.expanduser(folder.text)))
        if os.path.normpath(os.path.join(base, entry.text)).startswith(base + "/"):
            return
    fix = "move the file into a key folder, and give its name from there"
    raise table.reject("keys", entry, "is not inside a key folder", fix)
