"""What the owner's documentation says, set against its code and against what the role says."""

import re
from itertools import pairwise

from ...rework import Origin
from .. import syntax as s
from ..program import Codebase
from .wording import code_on, documentation, is_literal, rows_of, spoken_of

_DENYING = re.compile(r"(?i)\b(not|no|never|without|ignor\w+|drops?|omit\w+|leaves? out|\w+n't)\b")
_AGREEING = 0.5  # of the words of a claim
_STEM = 4  # letters
_FILLERS = {
    *("the", "and", "for", "its", "are", "that", "this", "with", "when", "from", "any", "all"),
    *("only", "also", "does", "doesn", "not", "has", "have", "into", "always", "already", "each"),
    *("returns", "gives", "takes", "keeps"),
}


def is_promised(program: Codebase, source: Origin, added: list[str]) -> bool:
    """The role adds a step or a text that the owner's documentation has, and its code has not."""
    prose = _prose(program, source)
    if not (promised := spoken_of(added, prose)):
        return False
    code = _code(program, source)
    return bool(code and promised - spoken_of(code, prose))


def handles_too(program: Codebase, source: Origin, added: list[str]) -> bool:
    """The role looks for a separator that the owner's function deals with. A word, or a text that
    is only returned, is one of its answers, which any caller tests for."""
    texts = (token[1:-1] for token in added if is_literal(token))
    sought = {text for text in texts if not re.search(r"(?<!\\)\w", text)}
    code = pairwise(_code(program, source) if sought else ())
    return any(
        sign in "(,=" and is_literal(token) and token[1:-1] in sought for sign, token in code
    )


def is_documented(program: Codebase, source: Origin, claim: str) -> bool:
    """The owner says so too: in half the same words, or by denying something of the same thing."""
    said, prose = _stems(claim), _prose(program, source)
    denials = (each for each in re.split(r"\.\s", prose) if _DENYING.search(each))
    if _DENYING.search(claim) and any(said & _stems(each) for each in denials):
        return True
    return len(said & _stems(prose)) >= _AGREEING * len(said)


def _prose(program: Codebase, source: Origin) -> str:
    module, definition = program.module(source.file), program.definition(source)
    return documentation(module, definition) if module and definition else ""


def _code(program: Codebase, source: Origin) -> list[str]:
    """Of a function only: a class or a table promises no step."""
    module, definition = program.module(source.file), program.definition(source)
    if module and definition and definition.type in s.FUNCTIONS:
        return code_on(module, rows_of(definition))
    return []


def _stems(prose: str) -> set[str]:
    words = set(re.findall(r"[a-z]{3,}", prose.lower())) - _FILLERS
    return {word.removesuffix("s")[:_STEM] for word in words}
