"""A site proves the model on its own patients, from an import to the next upload's answer."""

import csv
from datetime import timedelta

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from app.cli.main import main
from drapnet.phantom.files import dicom_bytes
from drapnet.store.tables.uploads import Upload
from tests.browser.chromium import shows_slice

PATIENTS = 3
PHONE = {"width": 390, "height": 800}


def scan(seed):
    tags = {"PatientID": f"P{seed}", "AccessionNumber": f"A{seed}", "Manufacturer": "Acme"}
    return dicom_bytes("COVID-19", seed, 256, synthetic=False, **tags)


def read_every_case(page, label_key):
    page.get_by_role("link", name="Start reading").click()
    for position in range(1, PATIENTS + 1):
        expect(page.locator("h1")).to_have_text(f"Case {position} of {PATIENTS}")
        shows_slice(page)
        expect(page.locator("#finding")).to_contain_text("after your unaided read")
        expect(page.locator("#heat-tools")).to_be_hidden()
        # The second Enter comes too soon, and must not give the read with the model.
        for key in (label_key, "2", "Enter", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#finding")).to_contain_text("Most like COVID-19")
        page.get_by_role("radio", name="COVID-19").check()
        page.get_by_label("5", exact=True).check()
        page.get_by_role("button", name="Save and go on").click()
    expect(page.locator("main")).to_contain_text("nothing left to read")


def test_from_an_import_to_an_earned_name(
    visit, client, make_user, work, settings, site_environment, tmp_path
):
    settings.earned_name_ppv = 0.25
    (tmp_path / "cases" / "COVID-19").mkdir(parents=True)
    for seed in range(PATIENTS):
        (tmp_path / "cases" / "COVID-19" / f"{seed}.dcm").write_bytes(scan(seed))
    with pytest.raises(SystemExit, match="0"):
        main(["import", str(tmp_path / "cases")])

    admin = visit("/ui/evidence", "admin")
    expect(admin.locator("#flow")).to_contain_text("imported3")
    expect(admin.locator("#drift")).to_contain_text("Acme")
    results = "accession,label\n" + "".join(f"A{seed},covid\n" for seed in (*range(PATIENTS), 99))
    admin.get_by_label("File of results").set_input_files(
        {"name": "lab.csv", "mimeType": "text/csv", "buffer": results.encode()}
    )
    admin.get_by_label("Test, for rows").select_option("pcr")
    admin.get_by_role("button", name="Load results").dblclick()
    expect(admin.locator("#loaded")).to_have_text("4 rows: 3 confirmed, 1 not recorded.")
    expect(admin.locator("#outcomes")).to_contain_text("5A99No case")
    expect(admin.locator("#flow")).to_contain_text("laboratory3")

    readers = {"ann": "1", "bob": "1", "cy": "2"}
    for name in readers:
        make_user("junior", name)
    admin.get_by_role("link", name="Reader studies").click()
    admin.get_by_role("button", name="New study").click()
    admin.get_by_label("Name, which").fill("Pilot")
    for name in readers:
        admin.get_by_label(name, exact=True).check()
    admin.get_by_role("button", name="Start the study").click()
    expect(admin.locator("#studies")).to_contain_text("3 cases, 3 readers, 0 of 9 read")
    for name, key in readers.items():
        options = {"viewport": PHONE} if name == "cy" else {}
        read_every_case(visit("/ui/reader-studies", "junior", name, **options), key)
    admin.reload()
    admin.get_by_role("button", name="Results").click()
    expect(admin.locator("#stats")).to_contain_text("67%of reads were right unaided")
    expect(admin.locator("#by-reader tr", has_text="(cy)")).to_contain_text("0 of 3")
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Download reads.csv").click()
    rows = list(csv.DictReader(download.value.path().read_text(encoding="utf-8").splitlines()))
    assert len(rows) == 18
    assert {(row["arm"], row["confidence"]) for row in rows} == {("unaided", "2"), ("aided", "5")}

    admin.get_by_role("link", name="Evidence").click()
    for table, row, action, confirm in (
        ("thresholds", "0.5", "Use", "Set the threshold"),
        ("names", "COVID-19", "Let it stand alone", "Let it stand alone"),
    ):
        admin.locator(f"#{table} tr", has_text=row).get_by_role("button", name=action).click()
        admin.get_by_role("dialog").get_by_role("button", name=confirm).click()
        expect(admin.get_by_role("dialog")).to_have_count(0)
    expect(admin.locator("#names")).to_contain_text("Stands alone")
    expect(admin.locator("#threshold-now")).to_contain_text("probability of 0.5")

    def uploaded(seed):
        sender = client("junior", "ann")
        upload = sender.post("/predict", params={"wait": 0}, files={"files": ("new.dcm", scan(seed))}).json()
        work()
        return sender.get(f"/uploads/{upload['id']}").json()["cases"][0]

    case = uploaded(PATIENTS)
    assert (case["differential"], case["needs_review"]) == (["COVID-19"], False)
    viewer = visit(f"/ui/cases/{case['id']}", "junior", "ann")
    expect(viewer.locator(".impression")).to_have_text("Most like COVID-19.")

    client("admin").put("/admin/tuberculosis-threshold", json={"threshold": 1e-6})
    assert uploaded(PATIENTS + 1)["differential"][:2] == ["COVID-19", "SPT"]
    viewer.reload()
    expect(viewer.locator(".impression")).to_contain_text("tuberculosis")


def test_the_dashboard_never_rounds_a_wait_down(visit, make_case, db):
    for minutes in (1, 114.5):
        case = make_case()
        arrived = case.created_at - timedelta(minutes=minutes)
        db.execute(update(Upload).filter_by(id=case.upload_id).values(created_at=arrived))
        db.commit()
    page = visit("/ui/admin", "admin", viewport=PHONE)
    expect(page.locator("#turnaround tr").first).to_contain_text("58 min1 h 55 min")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
