"""The answer on the viewer page: its words, its outline and its lesions, on a desk and on a phone."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from drapnet import wording
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result, SliceResult
from tests.browser.chromium import coloured, outlined, picture, shows_slice


def test_the_finding_leads_and_a_lesion_is_one_click_away(visit, make_case, client):
    case = make_case("SPT", slices=9, keys=[6], age="061Y", sex="F")
    answer = client("junior").get(f"/cases/{case.id}").json()
    page = visit(f"/ui/cases/{case.id}", "junior", permissions=["clipboard-read", "clipboard-write"])
    shows_slice(page, 6)

    said = page.locator("#finding").inner_text()
    assert " ".join(said.split()).startswith(f"{answer['headline']} {answer['impression']}")
    assert not re.search(r"\b(SPT|CAP|HC)\b|networks agree", page.locator("main").inner_text())
    expect(page.locator(".extent tbody tr").first.locator("*")).to_have_text(
        ["Right", "25%", "500 mL", "0%", "50%", "0%"]
    )
    expect(page.locator(".volumes dd")).to_have_text(["375 mL", "125 mL", "4,000 mL"])
    expect(page.locator("#patient")).to_contain_text(re.compile("61 years.*female"))

    unmarked = picture(page)
    page.keyboard.press("Home")
    page.get_by_role("button", name="Right middle zone").click()
    shows_slice(page, 6)
    rows, columns = np.nonzero((picture(page) != unmarked).any(axis=2))
    assert (rows.mean(), columns.mean()) == pytest.approx((48, 28), abs=2)

    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == answer["summary"]
    # As on a site without HTTPS.
    page.evaluate(
        "window.board = navigator.clipboard; delete Navigator.prototype.clipboard; board.writeText('')"
    )
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("board.readText()") == answer["summary"]


def test_the_outline_has_its_own_key_and_says_when_it_is_missing(visit, make_case):
    page = visit(f"/ui/cases/{make_case('SPT').id}", "junior")
    assert np.nonzero(outlined(page))[1].max() < 48 < np.nonzero(coloured(page))[1].min()
    page.keyboard.press("e")
    assert (outlined(page).any(), coloured(page).any()) == (False, True)
    page.keyboard.press("h")
    page.get_by_role("button", name="Opacities").click()
    assert (outlined(page).any(), coloured(page).any()) == (True, False)

    page.route("**/masks", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.locator("#slice-status")).to_contain_text("No opacity outline. The server did not answer.")
    page.keyboard.type("ee")
    assert outlined(page).any()


def test_the_pages_round_and_outline_as_the_server_does(visit):
    page = visit("/sign-in")
    rng = np.random.default_rng(0)
    values = [
        0,
        0.04,
        0.15,
        0.25,
        0.75,
        9.94,
        9.95,
        12.5,
        13.5,
        99.5,
        *rng.uniform(0, 30, 100).round(2).tolist(),
    ]
    said = page.evaluate(
        """async (values) => {
          const { lungPercent, millilitres } = await import("/static/js/words.js");
          return values.map((value) => [lungPercent(value), millilitres(value)]);
        }""",
        values,
    )
    assert said == [[wording.percent_text(value), wording.millilitres_text(value)] for value in values]

    grids = (rng.random((30, 9, 13)) < rng.random((30, 1, 1))).astype(int)
    enclosed = page.evaluate(
        """async (grids) => {
          const { borders } = await import("/static/js/opacities.js");
          const context = new OffscreenCanvas(1, 1).getContext("2d");
          return grids.map((grid) => {
            const loops = borders(Uint8Array.from(grid.flat()), 9, 13);
            const path = new Path2D(loops.map((loop) => `M${loop.join(" ")}z`).join(""));
            return grid.map((row, y) => row.map((_, x) => +context.isPointInPath(path, x + 0.5, y + 0.5)));
          });
        }""",
        grids.tolist(),
    )
    assert enclosed == grids.tolist()


def test_an_older_result_still_reads_well_and_offers_to_be_measured(visit, make_case, db):
    old, measured = make_case("SPT"), make_case("SPT")
    db.execute(update(Case).filter_by(id=old.id).values(finding=None, opacity_percent=None, opacity_ml=None))
    blank = dict.fromkeys(("finding", "differential", "extent", "lesions"))
    db.execute(update(Result).filter_by(id=old.result_id).values(blank))
    db.execute(update(SliceResult).filter_by(result_id=old.result_id).values(mask=None, opacity_percent=None))
    db.commit()
    page = visit(f"/ui/cases/{old.id}/report", "junior")
    expect(page.locator("#plates img")).to_have_count(2)
    page.get_by_role("link", name="Back to the viewer").click()

    expect(page.locator("#finding")).to_contain_text("Likeliest label: Tuberculosis.")
    expect(page.locator("#slice-finding")).to_contain_text("This slice: Tuberculosis 85%")
    assert (coloured(page).any(), outlined(page).any()) == (True, False)

    rerun = page.request.get(f"/cases/{measured.id}").json()
    page.route("**/rerun", lambda route: route.fulfill(json={"status": "done"}))
    page.route(f"**/cases/{old.id}", lambda route: route.fulfill(json=rerun))
    page.get_by_role("button", name="Run again to outline").click()
    expect(page.locator(".answer")).to_have_text(rerun["headline"])
    assert outlined(page).any()


@pytest.mark.parametrize(("width", "height"), [(390, 844), (640, 360)])
def test_a_phone_can_open_read_and_vote(visit, make_case, width, height):
    patient = {"patient_id": "P-4711", "patient_name": "W" * 60, "series_description": "Thorax " * 9}
    make_case("CAP", study_uid="1.2.1", study_date="20250101", **patient)
    case = make_case("CAP", slices=8, keys=[0, 2, 4, 6], study_uid="1.2.2", study_date="20250301", **patient)
    phone = {"viewport": {"width": width, "height": height}, "has_touch": True, "is_mobile": True}
    page = visit(f"/ui/cases/{case.id}", "junior", **phone)
    shows_slice(page)

    def out_of_reach():
        """The images and controls that are cut off at the side, or lie under something else."""
        return page.evaluate(
            """(width) => [...document.querySelectorAll("main :is(button, select, summary, a, [role=img])")]
              .filter((one) => one.checkVisibility())
              .filter((one) => {
                one.scrollIntoView({ block: "center" });
                const { left, right, top, bottom } = one.getClientRects()[0];
                const seen = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
                return left < 0 || right > width || !one.contains(seen) || document.body.scrollWidth > width;
              })
              .map((one) => one.outerHTML)""",
            width,
        )

    assert min(page.locator("#canvas").bounding_box()[side] for side in ("width", "height")) > 280
    assert out_of_reach() == []
    for view in ("Coronal", "Compare"):
        page.get_by_role("button", name=view).tap()
        expect(page.locator(".picture:not(.pane)").locator("visible=true")).to_have_count(
            2 if view == "Coronal" else 1
        )
        assert out_of_reach() == []
    page.locator("#vote button[value=CAP]").tap()
    expect(page.locator("#vote-note")).to_contain_text("You voted")

    page.get_by_role("link", name="Report").tap()
    expect(page.locator("#print")).to_be_enabled()
    assert out_of_reach() == []
