"""The commands, links and anchors of the documentation, as a Markdown parser sees them."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.conftest import CHECKOUT

PAGES = sorted(
    str(path.relative_to(CHECKOUT))
    for glob in ("*.md", "docs/*.md")
    for path in CHECKOUT.glob(glob)
)
_DATA = ("toml", "json", "python", "ini", "sql", "rsyslog")
# In running text, only these are told from a name or a path.
_INLINE_COMMAND = re.compile(
    r"(\w+=\S+ )*((seisin-linux|make|sudo|python3?|pipx?|uv|pytest|sqlite3|vagrant|apt) \S"
    r"|\.venv/bin/|scripts/\S+ |\.ci/run)"
)


class Shown(NamedTuple):
    command: str
    output: str = ""


def tokens(page):
    for token in MarkdownIt("commonmark").enable("table").parse((CHECKOUT / page).read_text()):
        yield from (token, *(token.children or ()))


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def blocks(page, language):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info == language]


def commands(page):
    """In the page's order. Any block is taken for commands unless it is data or our message."""
    for token in tokens(page):
        if token.type == "code_inline" and _INLINE_COMMAND.match(token.content):
            yield Shown(token.content)
        elif token.type in ("fence", "code_block") and token.info not in _DATA:
            yield from in_block(token.content)


def in_block(text):
    if text.startswith("$ "):
        for step in re.split(r"(?m)^\$ ", text)[1:]:
            yield Shown(*step.split("\n", 1))
    elif not text.startswith("seisin:") and "─" not in text:  # the second is a diagram
        lines = (re.sub(r"(^|\s+)# .*", "", line) for line in text.replace("\\\n", "").splitlines())
        yield from map(Shown, filter(None, lines))


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [link for link in found if link and not re.match("https?://", link)]


def anchors(page):
    """As GitHub names its headings."""
    stream = list(tokens(page))
    titles = (stream[at + 1].content for at, t in enumerate(stream) if t.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
