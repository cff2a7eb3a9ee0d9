"""The line of every key and array item in a TOML text, which `tomllib` does not keep.

The scan runs before `tomllib`, which recurses on nesting and is quadratic in a key's dots. So it
must survive any text; for text that is not TOML its answer is never used.
"""

import re
import tomllib

from ...base.errors import Refusal

Place = tuple[str | int, ...]

MAX_DEPTH = 16

# Closing quotes are optional: no alternative can fail half-way, so none backtracks.
_TOKEN = re.compile(
    r"""[^\s\[\]{}=,.#"']+|[\[\]{}=,.\n]|#[^\n]*"""
    r'|"""(?:[^"\\]+|\\.|"(?!""))*"{0,5}|"(?:[^"\\\n]+|\\.)*"?'
    r"|'''(?:[^']+|'(?!''))*'{0,5}|'[^'\n]*'?",
    re.DOTALL,
)


def tidy(text: str) -> str:
    """Undo what pasting adds, keeping each line in its place: a code fence and odd spaces."""
    lines = text.split("\n") if text.lstrip().startswith("```") else []
    filled = [at for at, line in enumerate(lines) if line.strip()]
    if len(filled) > 1 and lines[filled[-1]].strip() == "```":
        for at in (filled[0], filled[-1]):
            lines[at] = f"# {lines[at]}"
        text = "\n".join(lines)
    if text.isascii():
        return text
    # All that lies between tokens is white space; strings and comments stay as they are.
    pieces = re.split(f"({_TOKEN.pattern})", text, flags=re.DOTALL)
    pieces[::2] = (gap if gap.isascii() else " " * len(gap) for gap in pieces[::2])
    return "".join(pieces)


def find_lines(text: str, path: str) -> dict[Place, int]:
    scanner = _Scanner(path)
    for token in _TOKEN.findall(text):
        if token[0] != "#":
            scanner.state(token)
            scanner.line += token.count("\n")
    return scanner.lines


class _Scanner:
    """A state machine; `state` is the method that takes the next token."""

    def __init__(self, path: str):
        self.path = path
        self.lines: dict[Place, int] = {}
        self.line = 1
        self.table: Place = ()  # of the last header
        self.place: Place = ()  # of the key or item at hand
        self.open: list[tuple[str, Place]] = []  # brackets, with the place of what they hold
        self.state = self.key

    def key(self, token: str) -> None:
        if token == "=":
            self.state = self.value
        elif token == "[" and not self.open:
            self.place = ()
            self.state = self.header
        elif token == "}":
            self.after(token)
        elif token == "\n":
            self.place = self.open[-1][1] if self.open else self.table
        elif token == ".":
            self.check_depth(len(self.place))
        else:
            self.descend(_unquote(token))

    def header(self, token: str) -> None:
        if token in ("]", "\n"):
            self.table = self.place
            self.state = self.after
            self.after(token)
        elif token == ".":
            self.check_depth(len(self.place))
        elif token != "[":
            self.descend(_unquote(token))

    def value(self, token: str) -> None:
        if token in ("]", "\n"):
            self.after(token)
            return
        self.lines.setdefault(self.place, self.line)
        if token in ("[", "{"):
            self.check_depth(len(self.open))
            self.open.append((token, self.place))
            self.begin(0)
        else:
            self.state = self.after

    def after(self, token: str) -> None:
        if not self.open:
            if token == "\n":
                self.place = self.table
                self.state = self.key
        elif token in ("]", "}"):
            self.place = self.open.pop()[1]
            self.state = self.after
        elif token == ",":
            last = self.place[-1] if self.place else None
            self.begin(last + 1 if isinstance(last, int) else 0)

    def begin(self, index: int) -> None:
        """Start the next member of the innermost array or inline table."""
        bracket, holder = self.open[-1]
        self.place = (*holder, index) if bracket == "[" else holder
        self.state = self.value if bracket == "[" else self.key

    def descend(self, name: str) -> None:
        if len(self.place) < MAX_DEPTH:  # more words than that, undotted, are a stray sentence
            self.place = (*self.place, name)
            self.lines.setdefault(self.place, self.line)

    def check_depth(self, depth: int) -> None:
        if depth >= MAX_DEPTH:
            cause = f"keys or brackets nest deeper than the limit of {MAX_DEPTH}"
            raise Refusal(cause, "flatten or remove this entry", file=self.path, line=self.line)


def _unquote(token: str) -> str:
    if token[0] == '"' and "\\" in token:
        try:
            return str(tomllib.loads(f"key = {token}")["key"])
        except tomllib.TOMLDecodeError:
            return token
    return token[1:-1] if token[0] in "\"'" else token
