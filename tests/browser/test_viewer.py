"""The viewer's keys and gestures, on stored cases whose values are known."""

import numpy as np
import pytest
from playwright.sync_api import expect

from drapnet.imaging.heatmap import png
from tests.browser.chromium import coloured, drag, picture, shows_slice


@pytest.fixture
def case(make_case):
    """Slice n is -900 + 10n HU on the left, 40 HU on the right. Each disease's heat has its own column."""
    pixels = np.full((30, 64, 64), 40, np.int16)
    pixels[:, :, :32] = (-900 + 10 * np.arange(30))[:, None, None]
    return make_case("COVID-19", pixels=list(pixels), keys=[20, 5])


@pytest.fixture
def page(visit, case):
    page = visit(f"/ui/cases/{case.id}", "junior")
    shows_slice(page, 20)
    return page


def test_keys_wheel_and_strip_move_through_the_slices_with_no_more_requests(page):
    expect(page.locator("#slice-place")).not_to_contain_text("loaded")
    page.context.set_offline(True)
    moves = [
        ("ArrowDown", 21),
        ("ArrowUp", 20),
        ("End", 29),
        ("ArrowDown", 29),
        ("Home", 0),
        ("PageDown", 10),
    ]
    for key, index in [*moves, ("ArrowRight", 20), ("ArrowRight", 5)]:
        page.keyboard.press(key)
        shows_slice(page, index)
    drag(page, (0, 0))
    page.mouse.wheel(0, 120)
    shows_slice(page, 6)
    page.locator("#strip").click(position={"x": 20, "y": 2})
    shows_slice(page, 0)


def test_the_window_works_on_hounsfield_units(page):
    page.keyboard.press("h")
    page.keyboard.press("e")
    drag(page, (-100, 0))
    expect(page.locator("#slice-probe")).to_contain_text("-700 HU")
    assert picture(page)[48, [35, 60], 0].tolist() == [111, 236]

    page.get_by_role("button", name="Mediastinum").click()
    assert picture(page)[48, [35, 60], 0].tolist() == [0, 128]
    drag(page, (0, 0), (0, 50))
    expect(page.locator("#slice-window")).to_contain_text("W 400 L 90")
    assert picture(page)[48, 60, 0] == 96
    expect(page.locator("#right-marker")).to_be_visible()


def test_middle_drag_pans_right_drag_zooms_and_space_resets(page):
    before = picture(page)
    drag(page, (0, 0), (120, 0), button="middle")
    drag(page, (60, 0))
    expect(page.locator("#slice-probe")).to_contain_text("-700 HU")
    drag(page, (0, 0), (0, -111), button="right")
    expect(page.locator("#slice-window")).to_contain_text("Zoom 200%")
    page.get_by_role("button", name="Bone").click()

    page.keyboard.press("Space")

    assert np.array_equal(picture(page), before)


def test_one_finger_scrolls_and_two_zoom(visit, case):
    page = visit(f"/ui/cases/{case.id}", "junior", has_touch=True, is_mobile=True)
    shows_slice(page, 20)
    screen = page.context.new_cdp_session(page)

    def swipe(before, after):
        for phase, fingers in (("touchStart", before), ("touchMove", after), ("touchEnd", [])):
            points = [{"id": at, "x": x, "y": y} for at, (x, y) in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": phase, "touchPoints": points})

    swipe([(600, 300)], [(600, 340)])
    shows_slice(page, 25)
    swipe([(550, 400), (650, 400)], [(500, 400), (700, 400)])
    expect(page.locator("#slice-window")).to_contain_text("Zoom 200%")


def test_heat_lies_where_its_class_puts_it_and_can_be_faded(page):
    middles = []
    for disease in ("COVID-19", "Community-acquired pneumonia", "Tuberculosis"):
        expect(page.locator("#slice-finding")).to_contain_text(f"Grad-CAM for {disease}")
        middles.append(np.nonzero(coloured(page))[1].mean())
        page.keyboard.press("c")
    assert middles[0] < middles[1] < middles[2]
    assert middles[1] == pytest.approx(47.5, abs=1)
    for _ in range(6):
        page.keyboard.press("[")
    assert not coloured(page).any()


def test_heat_that_was_faded_to_nothing_is_plainly_off_in_the_next_case(page, make_case):
    page.get_by_label("Heatmap strength").fill("0")
    expect(page.locator("#heat-on")).to_have_text("Heatmap off")

    page.goto(f"/ui/cases/{make_case('CAP').id}")

    assert not coloured(page).any()
    expect(page.locator("#heat-on")).to_have_text("Heatmap off")
    expect(page.locator("#slice-finding")).not_to_contain_text("Grad-CAM")
    page.keyboard.press("h")
    assert coloured(page).any()


def test_another_method_is_asked_for_until_the_worker_has_it(page):
    heat = np.zeros((64, 64), np.uint8)
    heat[:16] = 255
    answers = iter([{"status": 202, "json": {}}, {"body": png(heat), "content_type": "image/png"}])
    page.route(
        lambda url: url.endswith("label=COVID-19&method=gradcam%2B%2B"),
        lambda route: route.fulfill(**next(answers)),
    )

    page.get_by_text("Method", exact=True).click()
    page.get_by_role("button", name="Grad-CAM++").click()

    expect(page.locator("#slice-finding")).to_contain_text("Grad-CAM++")
    assert 0 < np.nonzero(coloured(page))[0].max() < 27


def test_a_heatmap_that_failed_says_so(page):
    page.route("**/heat?*", lambda route: route.abort())
    page.keyboard.press("c")
    expect(page.locator("#slice-status")).to_contain_text("No heatmap. The server did not answer.")


def test_feedback_and_outlines_are_saved_and_typing_casts_no_vote(page, case, client):
    page.get_by_role("button", name="Misled").click()
    page.keyboard.press("o")
    drag(page, (0, 0), (100, 0), (900, 100), (0, 100))
    page.keyboard.press("f")
    page.keyboard.type("1 <b>nodule</b>")
    page.keyboard.press("Escape")
    page.keyboard.press("w")
    page.wait_for_url("/")

    reading = client("junior").get(f"/cases/{case.id}").json()["reading"]
    given = reading["my_feedback"]
    assert (given["answer_right"], given["heatmap"], given["comment"]) == (None, "misled", "1 <b>nodule</b>")
    [outline] = given["outlines"]
    assert (outline["slice"], outline["points"][0], outline["points"][2][0]) == (20, [32, 32], 63)
    assert reading["my_vote"] is None


def test_feedback_that_could_not_be_saved_stays_to_be_sent_again(page):
    page.context.set_offline(True)
    page.get_by_role("button", name="Helped").click()
    again = page.get_by_role("button", name="Not saved")
    expect(again).to_be_visible()
    page.context.set_offline(False)
    again.click()
    expect(page.locator("#feedback-state")).to_have_text("Saved")
