"""No patient stays on a shared workstation's screen, and a link from a RIS finds its study."""

import pytest
from playwright.sync_api import expect

from drapnet.accounts import users
from tests.browser.chromium import shows_slice
from tests.browser.test_accounts import sign_in, sign_out
from tests.live import PASSWORD, token_for


def tab_beside(page, path):
    tab = page.context.new_page()
    tab.goto(path)
    return tab


@pytest.mark.parametrize("session_ended", [False, True])
def test_signing_out_clears_every_tab_and_the_back_button(visit, make_case, db, session_ended):
    case = make_case(patient_name="Roe^Jane")
    page = visit("/", "junior")
    page.get_by_role("searchbox").fill("roe")
    page.goto(f"/ui/cases/{case.id}/report")
    viewer = tab_beside(page, f"/ui/cases/{case.id}")
    shows_slice(viewer)
    if session_ended:
        users.end_sessions(db, users.named(db, "junior"))
        db.commit()
    viewer.get_by_label("Comment").fill("Not saved yet")
    viewer.on("dialog", lambda asked: asked.dismiss())

    sign_out(page)
    viewer.wait_for_url("/sign-in")
    page.go_back()
    for tab in (page, viewer):
        expect(tab.locator("h1")).to_have_text("Sign in")
        assert "roe" not in (tab.content() + tab.evaluate("JSON.stringify(sessionStorage)")).lower()


def test_a_sign_out_that_does_not_reach_the_server_hides_the_patients_and_says_so(visit, make_case):
    make_case(patient_name="Roe^Jane")
    page = visit("/", "junior")
    expect(page.get_by_text("Roe, Jane")).to_be_visible()
    page.route("/session", lambda route: route.abort(), times=1)
    page.locator(".top summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("alert")).to_contain_text("You are still signed in")
    expect(page.get_by_text("Roe, Jane")).to_be_hidden()
    page.get_by_role("button", name="Try again").click()
    page.wait_for_url("/sign-in")
    assert page.request.get("/account").status == 401


def test_another_persons_sign_in_clears_the_first_ones_tabs(visit, site):
    token_for(site, "senior", "sue", PASSWORD)
    page = visit("/", "junior")
    sign_in(tab_beside(page, "/sign-in"), "sue")
    page.wait_for_url("/sign-in")


def test_a_link_opens_its_study_through_signing_in_and_is_in_no_url_or_referer(visit, make_case, site):
    token_for(site, "junior", "ann", PASSWORD)
    case = make_case(accession="CT+26/7 é")
    make_case(accession="CT+26/7 é2")
    for name in ("Roe^Jane", "Doe^John"):
        make_case(accession="TWICE", patient_id=name[:3], patient_name=name)
    page, sent = visit("/healthz"), []
    page.on("request", lambda request: sent.append(request.url + request.headers.get("referer", "")))
    page.goto("/ui/open#accession=CT+26/7%20%C3%A9")
    sign_in(page, "ann")
    page.wait_for_url(f"/ui/cases/{case.id}")
    assert not [one for one in sent if "26/7" in one or "accession" in one]

    page.goto("/ui/open#accession=TWICE")
    expect(page.locator("#studies a")).to_have_count(2)
    page.goto("/ui/open#accession=LATE")
    expect(page.locator("#outcome")).to_contain_text("No case has accession LATE")
    assert "LATE" not in page.url
    late = make_case(accession="LATE")
    page.get_by_role("button", name="Look again").click()
    page.wait_for_url(f"/ui/cases/{late.id}")
    page.goto("/ui/open#accession=")
    expect(page.locator("#outcome")).to_contain_text("names no study")
