"""axe-core finds no serious fault on any page."""

import pytest
from playwright.sync_api import expect

from drapnet.registry.versions import register_shipped_and_commit
from tests.browser.chromium import shows_slice
from tests.servers import TOOLS, missing

AXE = TOOLS / "node_modules" / "axe-core" / "axe.min.js"


@pytest.fixture(scope="module")
def faults():
    source = AXE.read_text(encoding="utf-8") if AXE.exists() else missing("axe-core")

    def of(page):
        expect(page.locator("[aria-busy]")).to_have_count(0)
        page.evaluate(source)
        found = page.evaluate("axe.run({resultTypes: ['violations']}).then(results => results.violations)")
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        return [(page.url, fault["id"], node["html"]) for fault in serious for node in fault["nodes"]]

    return of


def test_the_pages_before_sign_in(visit, faults):
    page = visit("/")
    for path in ("/sign-in", "/set-up", "/ui/nowhere"):
        page.goto(path)
        assert faults(page) == []


def test_the_readers_pages(visit, faults, make_case, client, make_user):
    case = make_case("COVID-19", needs_review=True, owner=make_user("senior"))
    make_case("HC", synthetic=True)
    for role, name, label in (("junior", "ann", "CAP"), ("junior", "ben", "SPT"), ("senior", None, "HC")):
        client(role, name).put(f"/cases/{case.id}/vote", json={"label": label})
    page = visit(f"/ui/cases/{case.id}", "senior")
    shows_slice(page)
    assert faults(page) == []
    for opener in ("Keys", "Settle the case"):
        page.get_by_role("button", name=opener).click()
        assert faults(page) == []
        page.keyboard.press("Escape")
    for path in ("/", f"/ui/upload#{case.upload_id}", f"/ui/cases/{case.id}/report", "/ui/model-card"):
        assert page.goto(path).ok
        assert faults(page) == []


def test_the_admins_pages(visit, faults, make_case, client, db, blobs):
    register_shipped_and_commit(db, blobs)
    case = make_case("CAP")
    for name in ("ann", "ben"):
        client("junior", name).put(f"/cases/{case.id}/vote", json={"label": "CAP"})
    page = visit("/ui/admin", "admin")
    expect(page.locator("#stats")).to_contain_text("100%the model was right on 1 of 1 label given")
    for path in [
        *page.locator("main nav a").evaluate_all("links => links.map(link => link.href)"),
        "/ui/password",
    ]:
        assert page.goto(path).ok
        assert faults(page) == []
        assert page.locator("#problem").text_content() == "", path


def test_the_evidence_and_reader_study_pages(visit, faults, make_case, client, db, blobs):
    register_shipped_and_commit(db, blobs)
    plan = {"name": "Pilot", "readers": ["lead"], "cases": [make_case("CAP").id]}
    study = client("lead").post("/admin/reader-studies", json=plan).json()
    page = visit(f"/ui/reader-studies/{study['id']}", "lead")
    shows_slice(page)
    assert faults(page) == []
    for path in ("/ui/reader-studies", "/ui/evidence"):
        assert page.goto(path).ok
        assert faults(page) == []
