"""Whatever the manual points to exists."""

import re
from urllib.parse import urlsplit

import pytest

from app.model_card import MODEL_CARD
from app.web.pages.model_card import as_html
from tests.docs.manual import PAGES, anchors, code, links
from tests.servers import ROOT

PACKAGES = ("app", "benchmarks", "drapnet", "tests", "training", "worker")


def resolves(page, address):
    parts = urlsplit(address)
    if parts.scheme:
        return parts.scheme == "https" or parts.hostname == "localhost"
    target = ((ROOT / page).parent / parts.path).resolve() if parts.path else ROOT / page
    inside = target.exists() and target.is_relative_to(ROOT)
    return inside and (not parts.fragment or parts.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_anchor_resolves(page):
    assert [address for address in links(page) if not resolves(page, address)] == []


@pytest.mark.parametrize("address", ["absent.md", "#absent", "CONTRIBUTING.md#absent", "..", "file:///etc"])
def test_a_broken_link_is_noticed(address):
    assert not resolves("README.md", address)


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {urlsplit(address).path for address in links("README.md")} == {"README.md"}


def test_the_served_model_card_links_to_no_page_that_the_site_lacks():
    served = re.findall(r'(?:href|src)="([^"]*)"', as_html(MODEL_CARD.read_text("utf-8")))
    assert [address for address in served if not address.startswith("https://")] == []


def test_every_source_file_that_is_named_exists():
    files = [f"/{file.relative_to(ROOT)}" for package in PACKAGES for file in ROOT.glob(f"{package}/**/*.*")]
    named = {span for page in PAGES for span in code(page) if re.fullmatch(r"[\w/-]+\.(py|js)", span)}
    assert named
    assert {name for name in named if not any(file.endswith(f"/{name}") for file in files)} == set()


def test_only_contributors_hear_of_the_shared_data():
    assert [page for page in PAGES if "../shared" in (ROOT / page).read_text("utf-8")] == ["CONTRIBUTING.md"]
