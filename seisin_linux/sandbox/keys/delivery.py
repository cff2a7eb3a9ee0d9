"""Hand a role its keys, and gather the values that the journal and its output must not show."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ...base.errors import Refusal
from ...base.files import read_limited
from ...base.text import printable
from ...policy.parse.key_fields import mode_of, scheme_of, variable_of
from ...policy.rules import verdict
from ...policy.rules.marks import MarkKind
from ...policy.rules.model import Entry, Policy, Role
from ...policy.rules.paths import base_of
from . import key_files
from .exposure import Exposure

_MAX_VARIABLE = 128 * 1024 - 2  # the kernel's MAX_ARG_STRLEN, less `=` and the closing NUL
_RESERVED = re.compile(r"PATH|HOME|TMPDIR|NODE_OPTIONS|SEISIN_\w*|(?i:(https?|all|no)_proxy)")


class Delivery(NamedTuple):
    env: dict[str, str]
    secrets: tuple[bytes, ...]

    def __repr__(self) -> str:
        return f"Delivery({', '.join(self.env)})"


class Reference(NamedTuple):
    entry: Entry
    name: str
    scheme: str
    ref: str
    as_file: bool


def deliver(policy: Policy, role: Role, folder: str, environ: Mapping[str, str]) -> Delivery:
    """Resolve the role's references. `folder` is the run's own, and takes the run-files.

    A key that is to be injected is in `env` too, until `inject.stand_ins` takes it out."""
    exposure = Exposure(policy)
    env: dict[str, str] = {}
    values = []
    for reference in references(policy, role):
        try:
            value = _resolve(reference, policy, exposure, environ)
            env |= _hand_over(reference, value, folder)
        except Refusal as refusal:
            raise _about(reference.entry, policy, refusal) from None
        values.append(value)
    values += _key_file_contents(exposure.rules, role)
    secrets = (secret for value in values for secret in key_files.secrets_in(value))
    return Delivery(env, tuple(dict.fromkeys(secrets)))


def references(policy: Policy, role: Role) -> list[Reference]:
    """The role's references, with their variable names checked. Nothing is resolved."""
    found = [_parse(entry, policy, role) for entry in role.keys if "://" in entry.text]
    taken: set[str] = set()
    for each in found:
        for name in (each.name, f"{each.name}_FILE") if each.as_file else (each.name,):
            if not name.isidentifier():
                problem = "which is not a variable's name"
            elif _RESERVED.fullmatch(name):
                problem = "which the run needs itself"
            elif name in taken:
                problem = "as another key does"
            else:
                taken.add(name)
                continue
            fix = f'name it yourself: "MY_KEY={each.scheme}://{printable(each.ref)}"'
            raise _about(each.entry, policy, Refusal(f"it would arrive as {name}, {problem}", fix))
    return found


def obstacles(
    wanted: Iterable[Reference], exposure: Exposure, environ: Mapping[str, str]
) -> Iterator[Entry]:
    """What would stop a launch here, as far as it shows with no key read and no provider run."""
    from .providers import invocation

    providers = dict(exposure.rules.policy.providers)
    for entry, _, scheme, ref, _ in wanted:
        about = f"key {printable(entry.text)}"
        try:
            if scheme != "file":
                invocation(providers[scheme].command, ref, exposure, environ)
            elif not os.path.isfile(exposure.real_path(exposure.absolute(ref.partition("#")[0]))):
                yield Entry(f"{about}: there is no such file, from the policy's folder", entry.line)
        except Refusal as refusal:
            yield Entry(f"{about}: {refusal.cause}", entry.line)


def _parse(entry: Entry, policy: Policy, role: Role) -> Reference:
    text = entry.text
    as_file = mode_of(text, role, policy) == "run-file"
    return Reference(entry, variable_of(text), scheme_of(text), text.partition("://")[2], as_file)


def _about(entry: Entry, policy: Policy, refusal: Refusal) -> Refusal:
    place = f"{refusal.file}:{refusal.line}" if refusal.line else refusal.file
    cause = f"key {printable(entry.text)}: {f'{printable(place)}: ' if place else ''}"
    return Refusal(cause + refusal.cause, refusal.fix, file=policy.path, line=entry.line)


def _resolve(
    reference: Reference, policy: Policy, exposure: Exposure, environ: Mapping[str, str]
) -> bytes:
    if reference.scheme == "file":
        name, _, field = reference.ref.partition("#")
        path = exposure.absolute(name)
        value = key_files.value_of(exposure.read(path, key_files.MAX_KEY), path, field)
    else:
        from .providers import ask_provider

        command = dict(policy.providers)[reference.scheme].command
        value = ask_provider(command, reference.ref, exposure, environ)
    if not value.strip():
        raise Refusal("its value is empty", "store a value there, or take the key off the list")
    return value


def _hand_over(reference: Reference, value: bytes, folder: str) -> dict[str, str]:
    name = reference.name
    if not reference.as_file:
        if b"\0" in value or len(name) + len(value) > _MAX_VARIABLE:
            cause = "a variable holds no NUL byte, and at most 128 KiB"
            raise Refusal(cause, 'set key_mode = "run-file"')
        return {name: os.fsdecode(value)}
    if b"\n" in value and key_files.is_text(value):
        value += b"\n"  # ssh rejects a key whose last line is not ended
    path = f"{folder}/keys/{name}"
    try:
        os.makedirs(f"{folder}/keys", 0o700, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(value)
    except OSError as error:
        raise Refusal(f"cannot write it: {error.strerror}", "make room there", file=path) from None
    return {name: path, f"{name}_FILE": path}


def _key_file_contents(rules: verdict.Rules, role: Role) -> Iterator[bytes]:
    for pattern, mark in rules.marks:
        if mark.kind != MarkKind.OWN_KEY or mark.role != role.name:
            continue
        top = base_of(pattern)
        below = (f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names)
        for path in (top, *below):
            try:
                yield read_limited(path, key_files.MAX_KEY)
            except Refusal:
                continue  # absent, a folder, or past the size that is masked
