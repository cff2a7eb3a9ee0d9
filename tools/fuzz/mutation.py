"""Seeded changes to an input: to its bytes, its lines, its words and, in JSON, its values."""

import json
import re

MAX_INPUT = 64 * 1024
ODD = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#$%'*,-./:=?@[\\]{}~\x1b\x7f\x80\xff"),
    *(text.encode() for text in ("\ufeff", "\u00a0", "\u00b2", "\u00df", "\u0130", "\u0663")),
    *(text.encode() for text in ("\u201c", "\u2028", "\u202e", "\u3002", "\U0001f600")),
    *(b"\r\n", b"..", b"../", b"**", b"//", b"\\u0000", b"\\ud800", b"\xed\xa0\x80"),
    *(b"0", b"-1", b"65536", b"1e999", b"9" * 20, b"9" * 5000),
]
VALUES = [None, True, 0, -1, 2**64, 1.5, "", "\0", "\ud800", "\udcff", [], [[]], [""], [None], {}]
_WORD = re.compile(rb"[\w*./@-]+")
_STRING = re.compile(rb'"[^"\n]*"')


def mutate(random, pool, words):
    data = random.choice(pool)
    for _ in range(random.choice((1, 1, 1, 2, 2, 3, 6))):
        if data[:1] in (b"{", b"[") and random.random() < 0.8:
            data = _in_json(random, data, pool, words)
        else:
            data = _in_bytes(random, data, pool, words)
    return data[:MAX_INPUT]


def _in_bytes(random, data, pool, words):
    start = random.randint(0, len(data))
    end = start + random.choice((0, 0, 1, 1, 2, 4, 8, 40))
    word = random.choice(words if words and random.random() < 0.6 else ODD)
    match random.randrange(12):
        case 0:
            new = b""
        case 1:
            new = random.randbytes(end - start)
        case 2:  # keeps the length, so that the fields of a binary record stay in place
            new = bytes([random.choice((0, 1, 2, 3, 4, 5, 6, 127, 255))]) * (end - start)
        case 3:  # long runs find recursion, and what is worse than linear
            new = (data[start:end] or word)[:16] * random.choice((2, 2, 3, 3, 20, 20, 300, 4000))
        case 4:
            new, end = b"", len(data)
        case 5 | 6:
            lines = data.split(b"\n")
            at = random.randrange(len(lines))
            other = random.choice(random.choice(pool).split(b"\n"))
            lines[at : at + random.randint(0, 1)] = [other] * random.randint(0, 2)
            return b"\n".join(lines)
        case 7 | 8 | 9 as way if found := list((_WORD if way < 9 else _STRING).finditer(data)):
            new, (start, end) = word, random.choice(found).span()
        case _:
            new = word
    return data[:start] + new + data[end:]


def _in_json(random, data, pool, words):
    try:
        return json.dumps(_in_value(random, json.loads(data), pool, words)).encode()
    except (ValueError, RecursionError):
        return _in_bytes(random, data, pool, words)


def _in_value(random, value, pool, words):
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if random.random() < 0.1:
            del value[key]
        else:
            value[key] = _in_value(random, value[key], pool, words)
        return value
    if isinstance(value, str) and random.random() < 0.75:
        changed = _in_bytes(random, value.encode(errors="surrogatepass"), pool, words)
        return changed.decode(errors="surrogateescape")
    return random.choice([*VALUES, [value], {"": value}, *(w.decode() for w in words[:20])])
