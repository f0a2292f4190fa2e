"""The README and the docs, parsed."""

import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def inline_tokens(page):
    return [child for token in tokens(page) for child in token.children or ()]


def is_block(token, *languages):
    return token.type == "fence" and token.info.partition(" ")[0] in languages


def saved_files(page):
    """The blocks that the reader is told to save, or that show a file of the project, by their `title`."""
    return {found[1]: token.content for token in tokens(page) if (found := re.search('title="(.+)"', token.info))}


def code_blocks(language, containing=""):
    """As parameters of a test, each named after its page and line."""
    blocks = [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page in PAGES
        for token in tokens(page)
        if is_block(token, language) and containing in token.content
    ]
    assert blocks, f"the manual has no {language} block"
    return blocks
