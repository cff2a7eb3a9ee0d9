"""Which names are temporary: those that no program would look for.

Most programs save a file by writing it under another name and renaming that. The verdict denies
the other name, so the broker must tell it from one that means something, such as `conftest.py` or
`.npmrc`. Programs find files by a fixed name or by an extension. So a name is temporary if it ends
in something random, or in a word such as `tmp`:

    package.json.tmp.41.9f3c2a1b   targetq8Zk2P   named after what they will replace
    _tmp_41_07c19d6d               .lock-3e72bb46.tmp   say that they are temporary, and are random
    cfg-x7K2pQ                     tmpabcdefgh   count only if they are made as mkstemp(3) does it

All here is pure, and reads only the name. The broker adds the other conditions.
"""

import re
from typing import NamedTuple

from .profiles import toolchain_profiles
from .verdict import Rules

_SEPARATOR = re.compile(r"[._~-]+")
# A run of one kind of character. Words have few: `GNUmakefile` has two, and `x7K2pQ` has six.
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_WORDS = ("tmp", "temp", "new", "part", "partial")
_SAYS_TEMPORARY = re.compile(r"(?<![a-z])te?mp(?![a-z])", re.I)
_TMP_AND_ANY_DRAW = re.compile(r"(?:^|[._-])(?:tmp|temp[._-])[._-]?\w{6,}\Z", re.A)
_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_BEFORE_DIGITS = re.compile(r"\A(.*[^0-9])[0-9]{9,}\Z", re.S)
_RUST = re.compile(r"\.tmp[A-Za-z0-9]{6}")
DRAW = 6  # the random characters of mkstemp(3). No library draws fewer.


class TemporaryName(NamedTuple):
    reals: tuple[str, ...] = ()  # the paths that it may be named after, the longest first
    anywhere: bool = False  # it may stand for any file beside it
    if_private: bool = False  # so it may, if it is made exclusively and for its owner alone
    extension: str = ""  # it ends in this, so the file that it stands for must too

    @property
    def is_random(self) -> bool:
        """Is it beyond doubt that the program will pick another name next time?"""
        return self.anywhere or self.if_private


def read_name(rules: Rules, path: str, folder: bool = False) -> TemporaryName | None:
    """None if the name could mean something. `folder` says that it is a folder's."""
    above, _, name = path.rpartition("/")
    listed = rules.stands_for(path)
    reals = [f"{above}/{real}" for real in named_after(name)] + ([listed] if listed else [])
    marked = _is_marked(name)
    anywhere = marked or (listed == "" and not folder)
    if_private = bool(_TMP_AND_ANY_DRAW.search(name)) or (not folder and _ends_at_random(name))
    if reals or anywhere or if_private:
        return TemporaryName(tuple(dict.fromkeys(reals)), anywhere, if_private)
    base, extension = split_extension(name)
    if extension and not folder and _ends_at_random(base):
        return TemporaryName(if_private=True, extension=extension)
    return None


def split_extension(name: str) -> tuple[str, str]:
    base, dot, extension = name.rpartition(".")
    return (base, dot + extension) if base and len(extension) < DRAW else (name, "")


def _looks_random(token: str, runs: int) -> bool:
    """`runs` is how many a token needs in its last six characters."""
    if len(token) < DRAW or not (token.isascii() and token.isalnum()):
        return False
    if token.isdigit():  # one in forty draws of eight hexadecimal digits has no letter
        return len(token) >= 8 and not _DATE.fullmatch(token)
    if len(token) >= 8 and _is_hex(token):
        return True
    return len(_RUN.findall(token[-DRAW:])) >= runs


def _is_hex(token: str) -> bool:
    return not token.strip("0123456789abcdef")


def _ends_at_random(name: str) -> bool:
    last = _SEPARATOR.split(name)[-1]
    return _looks_random(last, 4) or bool(re.search(r"[0-9]{9}\Z", last))


def _is_marked(name: str) -> bool:
    """Does it both say that it is temporary and hold something random, with no extension?"""
    tokens = _SEPARATOR.split(name)
    if not _SAYS_TEMPORARY.search(name) or not _is_filler(tokens[-1], last=True):
        return bool(_RUST.fullmatch(name))
    return bool(_RUST.fullmatch(name)) or any(_looks_random(token, 3) for token in tokens)


def _is_filler(token: str, last: bool) -> bool:
    """The last token must not pass for an extension, as the hexadecimal `cc` or `db` would."""
    if _is_telling(token) or token.isdigit():
        return True
    return bool(token) and _is_hex(token) and (len(token) >= DRAW or not last)


def _is_telling(token: str) -> bool:
    if token.isdigit():
        return len(token) >= 3  # a pid; fewer digits are a version
    return token.lower() in _WORDS or _looks_random(token, 3) or token[:-DRAW] == "tmp"


def named_after(name: str) -> list[str]:
    """What is left of the name without a tail that only makes it unique, the longest first."""
    stems, telling, end = [], False, len(name)
    for separator in reversed([*_SEPARATOR.finditer(name)]):
        token = name[separator.end() : end]
        if not _is_filler(token, last=end == len(name)):
            break
        telling = telling or _is_telling(token)
        end = separator.start()
        stems += [name[:end]] if telling else []
    # Some programs put nothing between the name and the tail: cargo, and Go's library.
    stems += [name[:-DRAW]] if _looks_random(name[-DRAW:], 3) else []
    stems += _BEFORE_DIGITS.findall(name) if name[-1:].isdigit() else []
    stems += [stem[1:] for stem in stems if stem.startswith(".")]  # rsync hides the copy
    return sorted((stem for stem in stems if stem not in ("", ".", "..")), key=len, reverse=True)


def folder_made_by_a_toolchain(path: str) -> str | None:
    """`target` for `targetAbcdef`. This is looser than `read_name`, and so must allow nothing:
    it only keeps such a name out of requests and proposals."""
    above, _, name = path.rpartition("/")
    stem, draw = name[:-DRAW], name[-DRAW:]
    if not stem or not draw.isalnum() or (draw.isalpha() and draw.islower()):
        return None
    known = any(stem in profile.folders for profile in toolchain_profiles().values())
    return f"{above}/{stem}" if known else None
