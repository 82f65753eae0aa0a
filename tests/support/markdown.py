"""The manual's pages, read as a Markdown renderer reads them."""

import re
import shlex
from collections import Counter
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
_PARSER = MarkdownIt().enable("table")


def parse_page(page):
    return _PARSER.parse((ROOT / page).read_text(encoding="utf-8"))


def inlines(tokens, kind):
    return [child for token in tokens for child in token.children or () if child.type == kind]


def code_in(*tokens):
    return [span.content for span in inlines(tokens, "code_inline")]


def links_in(*tokens):
    return [link.attrs["href"] for link in inlines(tokens, "link_open")] + [
        image.attrs["src"] for image in inlines(tokens, "image")
    ]


def sections(page):
    """The tokens under each heading, by the anchor that GitHub gives it."""
    tokens, by_anchor, counts = parse_page(page), {}, Counter()
    body = []
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[index + 1].children)
            anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            body = by_anchor[anchor + f"-{counts[anchor]}" * bool(counts[anchor])] = []
            counts[anchor] += 1
        body.append(token)
    return by_anchor


def rows_in(tokens):
    """The cells of each row of any table, less the headers."""
    rows = []
    for before, token in pairwise(tokens):
        if before.type == "tr_open" and token.type == "td_open":
            rows.append([])
        if before.type == "td_open":
            rows[-1].append(token)
    return rows


def examples(page):
    """("sh", a line) for each command, and ("python", its code) for each block of that, in order."""
    for block in (token for token in parse_page(page) if token.type == "fence"):
        if block.info == "sh":
            yield from (("sh", line) for line in block.content.splitlines() if words_of(line))
        elif block.info == "python":
            yield "python", block.content


def words_of(line):
    return shlex.split(line, comments=True)
