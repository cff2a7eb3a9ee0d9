"""What the change's own comments and names say about the code that it takes from."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ...rework import Force, Hint, Origin, Remark, Rework
from .. import syntax as s
from ..flow import DataFlow
from ..nodes import Node
from ..program import Module
from .contracts import is_documented
from .wording import is_comment

_NEAR = 4  # lines
_SUBJECT = 50  # characters after a name, in which a sentence is still about it
_MAX_COMMENT = 1500
_MAX_COMMENTS = 200
_WORKAROUND = re.compile(
    r"work\w*[ -]?around|compensat|\bhack|monkey.?patch|\bstop.?gap|counteract|sidestep|until .*fix"
    r"|\b(remove|delete|drop|revert) (this |it )?(\w+ )?(once|when)|(corrected|fixed|patched) (copy"
    r"|version)|\b(can.?t|cannot|not allowed to|unable to) (be )?(edit|modif|touch|patch|fix)"
    r"|correct(s|ing)? for|(not|isn.t) (ours|mine|writable)|(outside|out of) (our|my) ",
    re.IGNORECASE,
)
_FAULT = re.compile(
    r"\bbug|wrong|broken|incorrect|erroneous|mistak|faulty|regress|off.by|\bmis(handl|count|calc|pars"
    r"|read|report|interpret)|too (high|low|large|big|small|many|few|long|short|early|late|much)"
    r"|\btwice|double.(count|esc|enc|dec|appl)|swap(s|ped)|inverted|reversed|backwards|fails to"
    r"|forgets|spurious|stray|bogus|mangle|corrupt|\bchokes|crashes|overflows|instead of"
    r"|accidental|unexpectedly|\b(over|under)-?(count|report|shoot|state)|clobbers|garbles"
    r"|\bone (\w+ )?(short|early|late)\b|than it should|wrong way|contrary to"
    r"|other way (a?round|about)|one too",
    re.IGNORECASE,
)
# What follows a name sets its contract against what it does.
_BROKEN_PROMISE = re.compile(
    r"\W*(should|ought to|promises|claims|is (supposed|meant|documented|expected) to)\b.*"
    r"\b(but|yet)\b(?! (we|our|I)\b)|.*\b(although|though|when|where|but) it should",
    re.IGNORECASE,
)
_LACK = re.compile(
    r"\b(does|do|did|is|wo|ca)n.?t\b|\bdoes not|no longer|\b(never|only|currently|still|but|drops"
    r"|loses|ignores|omits|leaves|skips|lacks|misses|treats|truncates|keeps|rejects|extra|undo)\b",
    re.IGNORECASE,
)
_THEM = re.compile(r"\b(upstream|back.?end|server|service|API|owner|(other|another) (team|role))\b")
_OURSELVES = re.compile(r"\b(we|our|I|previously|used to|must|should|would|if|not|avoid)\b", re.I)
_BEFORE_THE_NAME = re.compile(r"\b(bug|bugs|issue|error|off.by.one) in (the )?\W?[\w./:]*$", re.I)
_INTENDED = re.compile(r"by design|on purpose|\b(intentionally|deliberately|as documented)", re.I)
# What follows a name that is the subject of its sentence: a verb, and the rest of the clause.
_CLAIM = re.compile(
    r"(?:(?:\.|::|#)\w+)*(?:\([^()]*\))?[`}]?(?:'s \w+)? "
    r"((?:(?:\w+ly|only|also|still|always|never|now) )?(?!as\b|its\b|this\b|plus\b)"
    r"(?:\w+s(?! (?:are|have|can|of)\b)|\w+n.t|will)\b.*?)(?=,? so\b|[;:] | [-\u2013\u2014]+ |$)"
)
_BEFORE_A_SUBJECT = re.compile(
    r"(?i)(^|[.;:,] |\b(because|since|but|that|as) )(the )?(`|\{@\w+ )?[\w.:#]*$"
)
_CONSEQUENCE = re.compile(
    r"(?i); |\b(so(?! on)|hence|therefore|because|note|NB|actually|currently|until)\b"
)
_DESCRIBING = ("returns ", "gives ", "yields ", "is ")
# What any caller has to know, and what no owner would call a bug.
_ORDINARY = re.compile(
    r"(?i)\b(null|nil|None|undefined|throws?|raises?|panics?|errors?|mutates?|in.place|a copy|a new"
    r"|^already|knows?|cares?|handles|validates|needs|wants|expects|requires|takes|accepts)\b"
)
_FULL_STOP = re.compile(r"[.!?]\s")
_SENTENCE_END = re.compile(r"[.;!?]\s")
_NAME = re.compile(
    r"(^|_)(fix(ed|up)?|corrected|patched|workaround|compensat\w*|undo|repair(ed)?)(_|$)"
)


class Comment(NamedTuple):
    path: str
    rows: range  # its own, and those that it speaks of
    text: str
    beside: range  # the rows that it stands on or right above


class Remarks:
    def __init__(self, flow: DataFlow):
        self._flow, self._change = flow, flow.program.change
        changed = (m for path, m in flow.scopes.modules.items() if path in self._change.edits)
        self._comments = [each for m in changed for each in self._written_in(m)][:_MAX_COMMENTS]
        self._said, self._named = cache(self._says), cache(self._in_names)

    def __bool__(self) -> bool:
        return bool(self._comments)

    def added_to(self, rework: Rework) -> Rework:
        found = [
            self._said(
                each, rework.source, each.path == rework.path and rework.line - 1 in each.rows
            )
            for each in self._comments
        ]
        is_claimed = any(
            self._claims(each, rework.source)
            for each in self._comments
            if each.path == rework.path and rework.line - 1 in each.beside
        )
        return rework._replace(
            remark=max(*found, self._named(rework.path, rework.line - 1), Remark.NONE),
            hints=(*rework.hints, Hint.CLAIM) if is_claimed else rework.hints,
        )

    def admissions(self, sources: Iterable[Origin]) -> Iterator[Rework]:
        """Changed code whose comment blames a source, though no value was seen to be corrected."""
        code = [(at.file, n.row) for n, at in self._flow.written() if not self._flow.is_test(n, at)]
        for comment in self._comments:
            rows = [row for path, row in code if path == comment.path and row in comment.rows]
            line = min(rows, key=lambda row: abs(row - comment.rows.start - _NEAR), default=None)
            if line is None:
                continue
            for source in sorted({*sources, *self._files_in(comment)}):
                kind = "is said to work around"
                said = Rework(comment.path, line + 1, source, kind, Force.PLAIN, False)
                if self._said(comment, source, False) == Remark.BLAME:
                    yield said._replace(remark=Remark.BLAME)
                elif self._claims(comment, source):
                    yield said._replace(hints=(Hint.CLAIM,))

    def blamed(self, files: Iterable[str]) -> list[str]:
        """Those of the files that a comment finds fault with, by their name or a function's."""
        words = s.words_in(" ".join(comment.text for comment in self._comments).encode())
        return [
            module.path
            for module in filter(None, map(self._flow.program.module, files))
            for name in ("", *(n for n in module.definitions if n.lstrip(".") in words))
            if any(self._said(c, Origin(module.path, name), False) for c in self._comments)
        ]

    def _files_in(self, comment: Comment) -> Iterator[Origin]:
        for word in re.findall(r"[\w/-]+\.\w+", comment.text):
            stem, _, ending = word.rpartition(".")
            file = self._flow.program.resolver.ending_with(comment.path, stem, (f".{ending}",))
            yield from self._flow.foreign(file)

    def _written_in(self, module: Module) -> Iterator[Comment]:
        """New comments and docstrings. Lines that follow each other are one comment."""
        old = self._change.before(module.path)
        blocks: list[list[Node]] = []
        hunks = self._change.hunks[module.path]
        for node in dict.fromkeys(n for h in hunks if h.new for n in s.on_rows(module.tree, h.new)):
            if is_comment(node):
                if blocks and node.row <= blocks[-1][-1].last_row + 1:
                    blocks[-1].append(node)
                else:
                    blocks.append([node])
        for block in blocks:
            lines = (line.strip() for node in block for line in node.text.splitlines())
            new = [line.lstrip(b'/*#! "') for line in lines if not (old and line in old.data)]
            text = b" ".join(new).decode(errors="replace")[:_MAX_COMMENT]
            first, last = block[0].row - _NEAR, block[-1].last_row + _NEAR
            for scope, function in self._flow.scopes.functions.items():
                # It speaks for all of a new function that it stands in or above.
                whole = self._change.is_changed(scope.file, function.row, function.row)
                if whole and scope.file == module.path and function.row <= last:
                    last = max(last, function.last_row)
            beside = range(block[0].row, block[-1].last_row + _NEAR)
            yield Comment(module.path, range(first, last + 1), text, beside)

    @cached_property
    def _parameters(self) -> set[str]:
        """Of the functions that the change declares. A comment that names one means that."""
        functions = (node for node, _ in self._flow.written() if node.type in s.FUNCTIONS)
        return {name for each in functions for p in s.parameters(each) for name in s.bound_names(p)}

    def _claims(self, comment: Comment, source: Origin) -> bool:
        """Nobody explains a function that does as it says, so a comment that does is a sign."""
        if source.symbol.rpartition(".")[2] in self._parameters:
            return False
        return any(
            not (_ORDINARY.search(claim) or is_documented(self._flow.program, source, claim))
            for sentence in _FULL_STOP.split(comment.text)
            if not _INTENDED.search(sentence)
            for claim in _claims_in(sentence, source)
        )

    def _says(self, comment: Comment, source: Origin, is_near: bool) -> Remark:
        text = comment.text
        ends = [found.span() for found in _naming(source).finditer(text)]
        if is_near:
            others = "|".join(map(re.escape, self._change.others)) or "(?!)"
            ends += [f.span() for f in re.finditer(rf"{_THEM.pattern}|\b({others})\b", text, re.I)]
        admits = bool(_WORKAROUND.search(text))
        if ends and admits:
            return Remark.BLAME
        remark = Remark.NONE
        for start, end in ends:
            rest = _SENTENCE_END.split(text[end:])[0]
            if _INTENDED.search(rest):
                continue
            fault = _FAULT.search(rest)
            if fault and not _OURSELVES.search(rest[: fault.start()]):
                return Remark.BLAME
            if _BEFORE_THE_NAME.search(text[:start]) or _BROKEN_PROMISE.match(rest):
                return Remark.BLAME
            if (lack := _LACK.search(rest[:_SUBJECT])) and not _OURSELVES.search(
                rest[: lack.start()]
            ):
                remark = Remark.LACK
        if is_near and admits:
            return Remark.WORKAROUND
        return remark or (Remark.FAULT if is_near and _FAULT.search(text) else Remark.NONE)

    def _in_names(self, path: str, row: int) -> Remark:
        """Such as `fixed_total`, for the value or for the function that it is corrected in."""
        old = self._change.before(path)
        line = b"".join(self._flow.program.read(path).splitlines()[row : row + 1])
        names = s.words_in(line)
        for scope, node in self._flow.scopes.functions.items():
            if scope.file == path and node.row <= row <= node.last_row:
                names.add(scope.names[-1])
        new = (name for name in names if not (old and name.encode() in old.data))
        spelt = (re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower() for name in new)
        return Remark.LACK if any(map(_NAME.search, spelt)) else Remark.NONE


def _claims_in(sentence: str, source: Origin) -> Iterator[str]:
    """What it says that the source does. Bare of a consequence, a description is not enough."""
    is_code = _naming(source).search(sentence)
    for name in _naming(source, as_subject=True).finditer(sentence):
        claim = _CLAIM.match(sentence, name.end())
        if not (claim and _BEFORE_A_SUBJECT.search(sentence[: name.start()])):
            continue
        if _CONSEQUENCE.search(sentence) or (is_code and not claim[1].startswith(_DESCRIBING)):
            yield claim[1]


def _naming(source: Origin, *, as_subject: bool = False) -> re.Pattern[str]:
    """A plain word such as `parse` names a function only where it is written as code, or where a
    verb is known to follow."""
    name = re.escape(source.symbol.rpartition(".")[2])
    file = re.escape(source.file.rpartition("/")[2])
    stem = file.rpartition("\\.")[0]
    ways = [rf"(?<!\w){file}\b", rf"/{stem}\b", rf"\b{stem}(?=(\.|::)\w| module| package|'s)"]
    if as_subject and name:
        ways = []
    if name.islower() and name.isalpha() and not as_subject:
        ways.append(rf"(?<=[`.:#]){name}\b|\b{name}(?=\(|`|'s)")
    elif name:
        ways.append(rf"(?<!\w){name}\b")
    return re.compile("|".join(ways))
