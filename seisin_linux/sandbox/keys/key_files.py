"""What a key file holds: one value, dotenv lines or a JSON object. No error quotes the file."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ...base.errors import Refusal
from ...base.files import decode
from ...base.text import printable

MAX_KEY = 1 << 20
_MAX_PARTS = 200
_LONG_PART = 16
_SECRET_NAME = r"(?i)key|token|secret|pass|pwd|auth|credential"
_HAS_FIELDS = r"\A\s*\{|(?m:^[ \t]*(export[ \t]+)?[\w.-]+[ \t]*=[ \t]*[^=\s])"


class Field(NamedTuple):
    name: str
    value: str | None  # None: it is there, but is neither text nor a number
    line: int | None = None


def is_text(data: bytes) -> bool:
    return _text(data) is not None


def _text(data: bytes) -> str | None:
    try:
        text = decode(data, "")
    except Refusal:
        return None
    return None if "\0" in text else text


def value_of(data: bytes, path: str, name: str) -> bytes:
    """The field `name`; with no name, the whole file less the blank space around its text."""
    if not name:
        text = _text(data)
        return data if text is None else text.strip().encode()
    fields = _fields(decode(data, path), path)
    found = next((field for field in reversed(fields) if field.name == name), None)
    if found is None:
        broken = next((field.line for field in fields if not field.name), None)
        if broken:
            cause = f"{printable(name)} is not found, and this line is not NAME=value"
            fix = "check the line's quotes and its `=`; a JSON file must start with `{`"
            raise Refusal(cause, fix, file=path, line=broken)
        fix = "check the name and its letter case; the file must be dotenv lines or a JSON object"
        raise Refusal(f"it has no {printable(name)}", fix, file=path)
    if found.value is None:
        cause = f"{printable(name)} holds neither text nor a number"
        fix = "name a single value; `#outer.inner` reaches into a JSON object"
        raise Refusal(cause, fix, file=path, line=found.line)
    if found.line and re.fullmatch("[\u201c\u201e\u2018].*[\u201c\u201d\u2019]", found.value):
        cause = f"{printable(name)} stands in typographic quotes"
        raise Refusal(cause, 'use plain " quotes', file=path, line=found.line)
    return found.value.encode(errors="surrogatepass")


def _fields(text: str, path: str) -> list[Field]:
    """In rising precedence. A line that cannot be read is a field with no name."""
    return _json_fields(text, path) if text.lstrip().startswith("{") else _dotenv_fields(text)


def _dotenv_fields(text: str) -> list[Field]:
    import io

    from dotenv.parser import parse_stream

    fields = []
    for key, value, (source, line), error in parse_stream(io.StringIO(text)):
        blank = source[: len(source) - len(source.lstrip())]
        if key or error:
            fields.append(Field(key or "", value, line + blank.count("\n")))
    return fields


def _json_fields(text: str, path: str) -> list[Field]:
    import json

    try:
        # Numbers stay as they were written.
        level = [("", json.loads(text, parse_int=str, parse_float=str))]
    except json.JSONDecodeError as error:
        cause = f"this is not JSON: {error.msg}"
        raise Refusal(cause, "correct it", file=path, line=error.lineno) from None
    except RecursionError:
        raise Refusal("it is nested too deeply", "flatten it", file=path) from None
    fields: list[Field] = []
    for _ in range(8):  # level by level, so that a name with a dot wins over a nested one
        level = [(f"{at}{name}.", value) for at, table in level for name, value in _items(table)]
        fields[:0] = (Field(at[:-1], v if isinstance(v, str) else None) for at, v in level)
        level = [
            (at, value) for at, value in level if isinstance(value, dict | list) and len(at) < 256
        ]
    return fields


def _items(table: dict[str, Any] | list[Any]) -> Iterable[tuple[object, Any]]:
    return table.items() if isinstance(table, dict) else enumerate(table)


def secrets_in(data: bytes) -> Iterator[bytes]:
    """A key as output could show it: whole, by its parts, and inside a JSON string."""
    yield data.strip()
    if text := (_text(data) or "").strip():
        for part in (text, *islice(_parts(text), _MAX_PARTS)):
            yield from (form.encode(errors="surrogatepass") for form in (part, *_in_json(part)))


def _in_json(text: str) -> Iterator[str]:
    if re.search(r'[^ -~]|["\\]', text):
        import json

        yield from (json.dumps(text, ensure_ascii=escape)[1:-1] for escape in (False, True))


def _parts(text: str) -> Iterator[str]:
    """Leaves out what is too ordinary to mask, such as `PORT=8080` and a PEM file's frame."""
    try:
        fields = _fields(text, "") if re.search(_HAS_FIELDS, text) else []
    except Refusal:
        fields = []
    for name, value, _ in fields:
        if value and (len(value) >= _LONG_PART or re.search(_SECRET_NAME, name)):
            yield value
    for at, line in enumerate(map(str.strip, text.split("\n"))):
        is_plain = not line.startswith(("-----", "#")) and not re.search(_HAS_FIELDS, line)
        # `pass` prints the password first, and notes below it.
        is_telling = len(line) >= _LONG_PART or (at == 0 and not re.search(r"^\[|:(\s|$)", line))
        if is_telling and is_plain and not text.startswith("{"):
            yield line
