"""A key's stand-in, and the swap of one for the other.

Both have the same length, so a swap never moves the end of a message.
"""

import base64
import json
import re
import secrets
import string
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote_plus

from ...base.errors import Refusal
from ...policy.rules.model import KeyHost
from ...policy.rules.network.hosts import covers_port
from ...policy.rules.network.injection import model_variables
from ...policy.rules.verdict import Rules
from ..keys.redact import unfinished

MIN_KEY, MAX_KEY = 8, 8192

_RANDOM = 16  # characters of a stand-in that are drawn, if the key is as long
# Clients tell kinds of key apart by these beginnings, which are no secret.
_KIND = re.compile(
    r"sk-(ant-[a-z]{3}\d\d-|proj-|or-v1-)?|gh[opsu]_|github_pat_|glpat-|xox[bp]-|AIza|hf_|npm_"
    r"|pypi-|[rs]k_(live|test)_|"
)


class InjectedKey(NamedTuple):
    variable: str
    value: bytes
    stand_in: bytes
    hosts: tuple[KeyHost, ...]
    is_models: bool  # bodies then hold a conversation, in which the stand-in must stay

    def __repr__(self) -> str:
        return f"InjectedKey({self.variable})"

    def goes_to(self, host: str, port: int) -> bool:
        return any(each.host == host and covers_port(each.port, port) for each in self.hosts)


def take_keys(
    rules: Rules, hosts: tuple[KeyHost, ...], env: Mapping[str, str]
) -> tuple[list[InjectedKey], dict[str, str]]:
    """The keys that `hosts` name, and `env` with stand-ins wherever it held them."""
    keys, of_models = [], model_variables(rules)
    for name in dict.fromkeys(each.variable for each in hosts):
        own, value = tuple(each for each in hosts if each.variable == name), env[name].strip()
        if not (MIN_KEY <= len(value) <= MAX_KEY and value.isascii() and value.isprintable()):
            cause = f"{name} cannot be injected: it is not one line of {MIN_KEY} to {MAX_KEY:,}"
            fix = 'use key_mode = "env" or "run-file"' if own[0].line else "list it in `env`"
            raise Refusal(
                f"{cause} ASCII characters",
                f"correct it; to let it into the run, {fix}",
                file=rules.policy.path,
                line=own[0].line or None,
            )
        keys.append(InjectedKey(name, value.encode(), _stand_in(value), own, name in of_models))
    hidden = dict(env)
    for key in sorted(keys, key=lambda key: -len(key.value)):
        value, stand_in = key.value.decode(), key.stand_in.decode()
        hidden = {name: text.replace(value, stand_in) for name, text in hidden.items()}
    return keys, hidden | {key.variable: key.stand_in.decode() for key in keys}


def _stand_in(value: str) -> bytes:
    kind = _KIND.match(value)
    start = f"{kind[0] if kind else ''}seisin"[: max(0, len(value) - _RANDOM)]
    drawn = (secrets.choice(string.ascii_letters + string.digits) for _ in value[len(start) :])
    return (start + "".join(drawn)).encode()


class Swap:
    """Replaces bytes in a stream. It holds back only an end that could begin one of them."""

    def __init__(self, pairs: Iterable[tuple[bytes, bytes]]):
        self._pairs = sorted(dict(pairs).items(), key=lambda pair: -len(pair[0]))
        self._held = b""

    def whole(self, data: bytes) -> bytes:
        for old, new in self._pairs:
            data = data.replace(old, new)
        return data

    def feed(self, chunk: bytes) -> bytes:
        data = self.whole(self._held + chunk)
        cut = min((unfinished(data, old) for old, _ in self._pairs), default=len(data))
        self._held = data[cut:]
        return data[:cut]

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return held


def masks(keys: Iterable[InjectedKey]) -> Iterator[tuple[bytes, bytes]]:
    """Each spelling in which a server may echo a key, and what the run gets in its place."""
    for key in keys:
        text = key.value.decode()
        in_json, in_url = json.dumps(text)[1:-1], quote_plus(text)
        for spelling in (text, in_json, in_json.replace("/", "\\/"), in_url):
            yield spelling.encode(), key.stand_in.ljust(len(spelling), b"x")
        for offset in range(3):
            yield _in_base64(key.value, offset), _in_base64(key.stand_in, offset)


def _in_base64(data: bytes, offset: int) -> bytes:
    """The characters that `data` alone decides, when `offset` bytes stand before it."""
    encoded = base64.b64encode(bytes(offset) + data)
    return encoded[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]


def basic_login(value: bytes) -> bytes | None:
    """The `user:password` in a header's value, if it is Basic authentication."""
    scheme, _, encoded = value.partition(b" ")
    try:
        return base64.b64decode(encoded + b"==") if scheme.lower() == b"basic" else None
    except ValueError:
        return None
