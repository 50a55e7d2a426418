"""What the server itself puts in pages."""

import re

from hypothesis import given, settings
from hypothesis.strategies import lists, sampled_from

from app.web.pages.model_card import as_html

BROWSER = {"Accept": "text/html,*/*"}


def test_a_page_sends_no_one_to_sign_in_and_back(client):
    answer = client().get("/ui/cases/abc", follow_redirects=False)
    assert (answer.status_code, answer.headers["location"]) == (303, "/sign-in?next=%2Fui%2Fcases%2Fabc")


def test_a_refusal_is_a_page_for_a_browser_and_json_for_a_program(client):
    page = client("junior").get("/ui/admin")
    assert page.status_code == 403
    assert "<h1>Not for this account</h1>" in page.text
    assert "no page at this address" in client().get("/nowhere", headers=BROWSER).text
    assert client("junior").get("/cases/nothing", headers=BROWSER).json()["detail"]


def test_an_account_name_stays_text(client):
    assert "&lt;b&gt;ann" in client("junior", "<b>ann").get("/").text


def test_the_model_card_needs_no_other_page_and_no_inline_style():
    html = as_html("[Training](training.md), [paper](https://doi.org/1) <script>\n\n|a|\n|-:|\n|1|")
    assert '<p>Training, <a href="https://doi.org/1">paper</a> &lt;script&gt;</p>' in html
    assert '<td class="numeric">1</td>' in html


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    lists(
        sampled_from(["<script>", "![a](b)", "[a](javascript:b)", "|", ":-:", "-:", "\n", "a"]), max_size=12
    )
)
def test_no_markdown_gives_the_model_card_a_script_a_style_or_a_picture(pieces):
    html = as_html("|a|b|\n|:-:|-:|\n" + "".join(pieces))
    assert not re.search("<script|<img|<a | style=", html)
