"""The model card, served by the site itself, since a hospital may be offline."""

from functools import cache

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markdown_it import MarkdownIt
from markupsafe import Markup

from app.model_card import MODEL_CARD
from app.web.deps import UserDep
from app.web.pages.rendering import render

router = APIRouter()


def as_html(markdown: str) -> Markup:
    """Links to the other docs, which the site does not serve, become plain text."""
    parser = MarkdownIt("js-default").disable("image")
    blocks = parser.parse(markdown)
    for block in blocks:
        # The content security policy allows no inline style, which is how a table's columns are aligned.
        if block.attrs.pop("style", None) == "text-align:right":
            block.attrSet("class", "numeric")
        unserved = False
        for token in block.children or []:
            if token.type == "link_open":
                unserved = not str(token.attrs["href"]).startswith("https://")
            token.hidden = unserved and token.type in ("link_open", "link_close")
    return Markup(parser.renderer.render(blocks, parser.options, {}))


@cache
def _card() -> Markup:
    return as_html(MODEL_CARD.read_text(encoding="utf-8"))


@router.get("/ui/model-card")
def model_card_page(request: Request, user: UserDep) -> HTMLResponse:
    return render(request, "model-card.html", user, card=_card())
