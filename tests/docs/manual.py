"""The manual's pages, parsed as GitHub shows them."""

import re
from functools import cache

from markdown_it import MarkdownIt

from tests.servers import ROOT

PAGES = sorted(str(page.relative_to(ROOT)) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@cache
def tokens(page):
    blocks = MarkdownIt("js-default").parse((ROOT / page).read_text("utf-8"))
    return [token for block in blocks for token in [block, *(block.children or [])]]


def links(page):
    """Also the addresses of pictures."""
    return [
        address for token in tokens(page) if (address := token.attrs.get("href") or token.attrs.get("src"))
    ]


def anchors(page):
    parsed = tokens(page)
    headings = [parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(page, language="sh"):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def code(page):
    """Each span of code in the text, and each line of a block that is not Python."""
    spans = [token.content for token in tokens(page) if token.type == "code_inline"]
    fences = [token.content for token in tokens(page) if token.type == "fence" and token.info != "python"]
    return spans + [line.split(" #")[0] for text in fences for line in text.replace("\\\n", "").splitlines()]
