"""One patient over two visits."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import delete, select

from drapnet.phantom.files import write_scan
from drapnet.store.tables.cases import Slice
from drapnet.store.tables.results import SliceResult
from tests.browser.chromium import drag, outlined, shows_slice


def beside(page, own, other):
    shows_slice(page, own)
    expect(page.locator("#prior-canvas")).to_have_attribute("data-shown", str(other))


@pytest.fixture
def visits(make_case, db):
    """The earlier scan has 11 slices of lung. The later has 21, with 6 slices of neck above them."""
    patient = {"patient_id": "P-4711"}
    earlier = make_case("CAP", slices=11, percent=20, study_uid="1.2.1", study_date="20250101", **patient)
    later = make_case(
        "CAP", slices=27, percent=5, keys=[16], study_uid="1.2.2", study_date="20250301", **patient
    )
    neck = select(Slice.id).where(Slice.case_id == later.id, Slice.index < 6)
    db.execute(delete(SliceResult).where(SliceResult.slice_id.in_(neck)))
    db.commit()
    return earlier, later


def test_two_scans_scroll_together_by_their_place_in_the_lungs(visit, visits):
    page = visit(f"/ui/cases/{visits[1].id}", "junior")
    expect(page.locator("#priors li")).to_contain_text(
        "Abnormal · 20%800 mLChange since then: \N{MINUS SIGN}15.0 points"
    )
    expect(page.get_by_role("img", name="1 Jan 2025: 20%; 1 Mar 2025: 5.0%")).to_be_visible()
    page.get_by_role("button", name="Side by side").click()
    beside(page, 16, 5)
    expect(page.locator("#prior-slice-place")).to_contain_text("Earlier scan, 1 Jan 2025")
    page.keyboard.press("PageUp")
    beside(page, 6, 0)
    drag(page, (0, 0), canvas="#prior-canvas")
    page.mouse.wheel(0, 120)
    beside(page, 8, 1)

    page.get_by_role("button", name="Scroll together").click()
    page.keyboard.press("PageDown")
    beside(page, 18, 1)
    page.locator("#linked").press("Enter")
    page.locator("#canvas").press("End")
    beside(page, 26, 5)
    page.keyboard.press("Space")
    beside(page, 26, 10)
    page.keyboard.press("d")
    expect(page.locator("#prior-canvas")).to_be_hidden()


def test_a_blind_reader_compares_the_images_but_sees_no_answer(visit, visits, client, settings):
    settings.blind_reading = True
    client("junior").put(f"/cases/{visits[0].id}/vote", json={"label": "HC"})
    page = visit(f"/ui/cases/{visits[1].id}", "junior")
    shows_slice(page)
    page.keyboard.press("d")
    beside(page, 13, 3)
    assert not outlined(page, "#prior-canvas").any()
    assert "%" not in page.locator(".panel").inner_text() + page.locator("#prior-slice-finding").inner_text()

    page.keyboard.press("4")

    expect(page.locator("#summary")).to_contain_text("from 20% (800 mL) to 5.0% (200 mL)")
    expect(page.locator("#prior-slice-finding")).to_contain_text("20%")
    assert outlined(page, "#prior-canvas").any()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_patient_is_followed_from_the_first_upload_to_the_second_report(visit, live, tmp_path):
    patient = {"seed": 504, "size": 192, "PatientID": "FOLLOWED-1", "PatientName": "Phantom^Followed"}
    page = visit("/", "junior", "follower", on=live)
    cases = []
    for label, day in (("HC", "20250101"), ("COVID-19", "20250301")):
        write_scan(tmp_path / day, label, slices=14, StudyDate=day, **patient)
        page.goto("/ui/upload")
        page.set_input_files("#folder", tmp_path / day)
        page.wait_for_url("**/ui/cases/*")
        shows_slice(page)
        cases.append(page.request.get(page.url.replace("/ui", "")).json())
    first, second = cases

    [prior] = second["priors"]
    assert (first["priors"], prior["id"]) == ([], first["id"])
    assert prior["change"]["ml"] == pytest.approx(
        second["extent"]["opacity_ml"] - first["extent"]["opacity_ml"], abs=0.1
    )
    assert prior["change"]["percent"] > 0
    expect(page.locator("#summary")).to_contain_text("Since the scan of 1 Jan 2025")
    page.keyboard.press("d")
    expect(page.locator("#prior-canvas[data-shown]:not([data-shown=''])")).to_be_visible()
    page.get_by_role("link", name="Report").click()
    expect(page.locator("#priors")).to_contain_text(prior["change"]["text"])
    page.goto(f"/ui/cases/{first['id']}")
    expect(page.locator("#priors")).to_contain_text("1 Mar 2025 (later)")
