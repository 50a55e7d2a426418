"""Reformats, the slab MIP and the ruler, on a volume with one small nodule in a known place."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from sqlalchemy import delete, update

from drapnet.store.tables.cases import Slice
from tests.browser.chromium import drag, outlined, picture, shows_slice

ROWS, COLUMNS, SLICES = 48, 64, 12
BETWEEN_ROWS, BETWEEN_COLUMNS, STEP = 1.5, 1.0, 5


@pytest.fixture
def case(make_case, db):
    pixels = np.full((SLICES, ROWS, COLUMNS), -900, np.int16)
    pixels[3, 11:14, 47:50] = 100
    case = make_case("CAP", pixels=list(pixels), keys=[4])
    db.execute(update(Slice).values(row_spacing=BETWEEN_ROWS, column_spacing=BETWEEN_COLUMNS, thickness=1.25))
    db.commit()
    return case


def opened(visit, case):
    page = visit(f"/ui/cases/{case.id}", "junior")
    shows_slice(page)
    expect(page.locator("#slice-place")).not_to_contain_text("loaded")
    page.keyboard.press("h")
    return page


def place(page, canvas, height_mm, width_mm):
    """Turns millimetres from the picture's corner into screen pixels from the canvas's middle."""
    box = page.locator(canvas).bounding_box()
    scale = 0.97 * min(box["width"] / width_mm, box["height"] / height_mm)
    return lambda down, across: ((across - width_mm / 2) * scale, (down - height_mm / 2) * scale)


def measured(page, corner):
    expect(page.locator(corner)).to_contain_text("Ruler")
    page.evaluate("new Promise(requestAnimationFrame)")
    return float(re.search(r"Ruler ([\d.]+) mm", page.locator(corner).inner_text())[1])


def test_the_crosshair_finds_one_point_in_all_three_planes_with_no_more_requests(visit, case):
    page = opened(visit, case)
    page.context.set_offline(True)
    page.get_by_role("button", name="Coronal").click()
    assert outlined(page, "#coronal-canvas").any()
    axial = place(page, "#canvas", ROWS * BETWEEN_ROWS, COLUMNS)
    coronal = place(page, "#coronal-canvas", SLICES * STEP, COLUMNS)
    sagittal = place(page, "#sagittal-canvas", SLICES * STEP, ROWS * BETWEEN_ROWS)
    down, back, across = 3.5 * STEP, 12.5 * BETWEEN_ROWS, 48.5

    drag(page, (0, 0), axial(back, 10))
    expect(page.locator("#coronal-slice-place")).to_have_text("Coronal 13 / 48")
    assert not outlined(page, "#coronal-canvas").any()
    drag(page, (0, 0), coronal(down, across), canvas="#coronal-canvas")

    shows_slice(page, 3)
    expect(page.locator("#coronal-slice-probe")).to_contain_text("100 HU")
    drag(page, sagittal(down, back), canvas="#sagittal-canvas")
    expect(page.locator("#sagittal-slice-probe")).to_contain_text("100 HU")
    page.mouse.wheel(0, 120)
    expect(page.locator("#sagittal-slice-place")).to_have_text("Sagittal 50 / 64")
    page.keyboard.press("PageDown")
    expect(page.locator("#coronal-slice-place")).to_have_text("Coronal 23 / 48")

    drag(page, coronal(down, across), canvas="#coronal-canvas")
    expect(page.locator("#coronal-slice-probe")).to_contain_text("-900 HU")
    page.keyboard.press("PageUp")
    for _ in range(4):
        page.keyboard.press("ArrowDown")
    page.keyboard.press("p")
    expect(page.locator("#coronal-slice-probe")).to_contain_text("100 HU")


def test_a_slab_shows_a_nodule_from_the_next_slice_and_no_further(visit, case):
    page = opened(visit, case)
    page.keyboard.press("e")
    expect(page.locator("#slice-place")).to_contain_text("1.25 mm thick")
    assert picture(page).max() < 100
    page.get_by_label("Slab MIP").select_option("MIP 10 mm")
    expect(page.locator("#slice-place")).to_contain_text("MIP of 3 slices, 15 mm")
    assert picture(page).max() > 200
    page.locator("#canvas").press("ArrowDown")
    assert picture(page).max() < 100


def test_the_ruler_gives_millimetres_where_pixels_are_not_square(visit, case):
    page = opened(visit, case)
    page.keyboard.press("r")
    axial = place(page, "#canvas", ROWS * BETWEEN_ROWS, COLUMNS)
    drag(page, axial(10, 10), axial(40, 50))
    assert measured(page, "#slice-window") == pytest.approx(50, abs=0.3)
    page.keyboard.press("ArrowDown")
    expect(page.locator("#slice-window")).not_to_contain_text("Ruler")

    page.keyboard.type("vvr")
    sagittal = place(page, "#sagittal-canvas", SLICES * STEP, ROWS * BETWEEN_ROWS)
    drag(page, sagittal(10, 10), sagittal(50, 40), canvas="#sagittal-canvas")
    assert measured(page, "#sagittal-slice-window") == pytest.approx(50, abs=0.3)
    page.keyboard.press("Delete")
    expect(page.locator("#sagittal-slice-window")).not_to_contain_text("Ruler")


def test_a_reformat_keeps_a_gap_open_and_a_tilted_one_has_no_ruler(visit, case, db):
    db.execute(delete(Slice).where(Slice.index > 7))
    db.execute(update(Slice).where(Slice.index > 3).values(position=Slice.position - 4 * STEP))
    db.execute(update(Slice).values(placement=[[0, 0, 0], [1, 0, 0, 0, 0.966, 0.259], [False] * 3]))
    db.commit()
    page = opened(visit, case)
    page.keyboard.type("ver")
    drag(page, (0, 0), (50, 50), canvas="#coronal-canvas")

    assert picture(page, "#coronal-canvas")[[24, 44, 72], 70, 0].tolist() == [77, 0, 77]
    expect(page.locator("#coronal-slice-finding")).to_contain_text("Black bands are missing slices")
    expect(page.locator("#coronal-slice-window")).not_to_contain_text("Ruler")


def test_without_pixel_spacing_nothing_is_measured(visit, case, db):
    db.execute(update(Slice).values(row_spacing=None, column_spacing=None))
    db.commit()
    page = opened(visit, case)
    page.keyboard.type("rvp")
    drag(page, (0, 0), (100, 0))
    shows_slice(page)

    for name in ("Ruler", "Coronal", "Sagittal"):
        expect(page.get_by_role("button", name=name)).to_be_disabled()
    assert not re.search("Ruler|MIP|Coronal", page.locator("#panes").inner_text())
