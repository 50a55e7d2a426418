"""The report as Chromium prints it."""

import io

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader
from sqlalchemy import update

from drapnet.diagnosis.review import REASONS, review_reasons
from drapnet.labels import NOTICE
from drapnet.store.tables.results import Result
from tests.readers import put, vote


@pytest.fixture
def case(make_case, client, db):
    """A disputed case with an earlier scan, five lesions and the three longest reasons for review."""
    patient = {"patient_id": "P-4711", "patient_name": "Phantom^Report", "needs_review": True}
    make_case("CAP", study_uid="1.2.1", study_date="20250101", **patient)
    case = make_case("CAP", slices=8, keys=[0, 2, 4, 6], study_uid="1.2.2", study_date="20250301", **patient)
    reasons = review_reasons(sorted(REASONS, key=lambda code: len(REASONS[code]))[-3:])
    lesions = db.get_one(Result, case.result_id).lesions * 5
    worst = {"review_reasons": [reason.model_dump() for reason in reasons], "lesions": lesions}
    db.execute(update(Result).filter_by(id=case.result_id).values(worst))
    db.commit()
    for name, label in (("ann", "CAP"), ("ben", "SPT"), ("cat", "HC")):
        vote(client("senior", name), case, label)
    return case


def printed(page, paper):
    """Each sheet's text, without its spaces, since a PDF breaks lines anywhere."""
    expect(page.locator("#print")).to_be_enabled()
    return [squeezed(sheet.extract_text()) for sheet in PdfReader(io.BytesIO(page.pdf(format=paper))).pages]


def squeezed(text):
    return "".join(text.replace("\N{LATIN SMALL LIGATURE FI}", "fi").split())


def test_an_ordinary_case_is_one_sheet_that_the_final_label_leads(visit, case, client):
    for later in range(12):
        vote(client("junior", f"reader {later}"), case, "CAP")
    put(client("senior", "cat"), case, "settlement", label="SPT", reason="A cavity in the right apex.")
    page = visit(f"/ui/cases/{case.id}/report", "admin")

    expect(page.locator("#plates img")).to_have_count(8)
    expect(page.locator("#plates polygon")).to_have_count(4)
    for paper in ("A4", "Letter"):
        [sheet] = printed(page, paper)
        assert (
            sheet.index("Finallabel:Tuberculosis")
            < sheet.index("Abnormal:opacities")
            < sheet.index("Mostlike")
        )
        assert squeezed(NOTICE) in sheet


def test_a_long_reason_is_printed_whole_with_the_notice_and_the_patient_on_every_sheet(visit, case, client):
    lines = [f"Point{number:03}" for number in range(120)]
    put(client("senior", "cat"), case, "settlement", label="CAP", reason="\n".join(lines))
    page = visit(f"/ui/cases/{case.id}/report", "admin")

    for paper in ("A4", "Letter"):
        sheets = printed(page, paper)
        assert len(sheets) > 1
        assert all(line in "".join(sheets) for line in lines)
        for sheet in sheets:
            assert squeezed(NOTICE) in sheet
            assert "Phantom,Report" in sheet
            assert "Point" in sheet or "Keyslices" in sheet
