"""From dropped files to a heatmap and a final label, on `drapnet serve` with the shipped model."""

import re

import pytest
from playwright.sync_api import expect

from drapnet.files.dataset import load_dataset
from drapnet.labels import LABELS, NOTICE
from drapnet.phantom.files import dicom_bytes, write_scan
from tests.browser.chromium import coloured, shows_slice
from tests.live import PASSWORD
from tests.servers import ROOT

MANIFEST = ROOT.parent / "shared" / "data" / "slices.csv"

CAP = "Community-acquired pneumonia"


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def opened(page):
    page.wait_for_url("**/ui/cases/*")
    shows_slice(page)
    return page.request.get(page.url.replace("/ui", "")).json()


def assert_shows_its_answer_and_heat(page):
    case = opened(page)
    expect(page.locator(".answer strong")).to_have_text(case["headline"])
    expect(page.locator("#slice-finding")).to_contain_text("Grad-CAM for")
    expect(page.get_by_text(NOTICE)).to_have_count(1)
    return case


def test_a_reader_signs_in_sends_a_slice_and_sees_its_heatmap(visit, live):
    live.client("junior", "newcomer").close()
    page = visit("/ui/upload", on=live)
    page.get_by_label("Name").fill("newcomer")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{live.url}/ui/upload")

    page.set_input_files("#files", file("slice", dicom_bytes("COVID-19", seed=501)))

    assert_shows_its_answer_and_heat(page)
    painted = 0
    for _disease in range(3):
        page.keyboard.press("c")
        painted += coloured(page).sum()
    assert painted
    page.keyboard.press("h")
    assert not coloured(page).any()


@pytest.mark.skipif(not MANIFEST.exists(), reason="The real CT data is not here.")
def test_real_slices_of_all_four_classes_show_a_heatmap(visit, live):
    rows = load_dataset(MANIFEST, "test")
    page = visit("/", "junior", on=live)
    painted = 0
    for label in LABELS:
        page.goto("/ui/upload")
        page.set_input_files("#files", next(row.file for row in rows if row.label == label))
        assert_shows_its_answer_and_heat(page)
        painted += coloured(page).sum()
    assert painted


def test_two_juniors_disagree_on_a_whole_scan_and_a_senior_decides(visit, live, tmp_path):
    write_scan(tmp_path / "scan", "CAP", seed=502, size=192, slices=16, PatientName="Phantom^Disputed")
    live.client("senior", "sam").close()
    ann = visit("/ui/upload", "junior", "ann", on=live)
    ann.set_input_files("#folder", tmp_path / "scan")
    case = assert_shows_its_answer_and_heat(ann)
    assert len(case["slices"]) == 16
    shows_slice(ann, case["key_slices"][0])

    ann.keyboard.press("s")
    ann.keyboard.press("2")
    expect(ann.locator("#vote-note")).to_have_text(f"You voted {CAP}, on slice {case['key_slices'][0] + 1}.")

    ben = visit(ann.url, "junior", "ben", on=live)
    expect(ben.locator("#readers")).to_contain_text("once you have voted")
    expect(ben.locator("#readers")).not_to_contain_text(CAP)
    ben.keyboard.press("4")
    expect(ben.locator("#consensus")).to_have_text("Needs a senior")
    expect(ben.locator("#readers li", has_text="ann junior")).to_contain_text(CAP)

    senior = visit("/", "senior", "sam", on=live)
    senior.get_by_role("button", name="Needs a senior").click()
    senior.get_by_role("link", name="Phantom, Disputed").click()
    expect(senior.locator("#readers")).to_contain_text("once you have voted")
    senior.keyboard.press("2")
    expect(senior.locator("#consensus")).to_have_text(f"Final{CAP}")
    assert opened(ben)["consensus"] == {"state": "final", "label": "CAP"}


def test_an_upload_and_its_skipped_files_outlive_the_tab(visit, live):
    page = visit("/ui/upload", "junior", "leaver", on=live)
    page.set_input_files("#files", [file("good.dcm", dicom_bytes(seed=503)), file("<b>notes.txt", b"no CT")])
    page.wait_for_url(re.compile("#"))
    page.close()

    page = visit("/ui/upload", "junior", "leaver", on=live)
    page.get_by_role("link", name="Details").click()

    expect(page.locator("#outcome")).to_contain_text("1 case read")
    skipped = page.request.get(page.url.replace("/ui/upload#", "/uploads/")).json()["skipped"]
    expect(page.locator("#skipped li")).to_have_text(skipped[0]["reason"] + "<b>notes.txt")


def test_the_sample_is_marked_as_synthetic(visit, live):
    page = visit("/ui/upload", "admin", on=live)
    page.get_by_role("button", name="Try the sample").click()

    assert assert_shows_its_answer_and_heat(page)["synthetic"]
    expect(page.locator("#patient")).to_contain_text("Synthetic")
