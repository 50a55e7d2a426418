import shutil

from playwright.sync_api import expect

from drapnet.model.manifest import MANIFEST_FILE, SHIPPED, Manifest
from drapnet.registry import runs, versions
from drapnet.registry.comparison import Judged, Said, compare
from drapnet.store.tables.registry import ModelComparison


def test_an_admin_reads_why_overrides_rolls_back_and_cancels(visit, db, blobs, tmp_path):
    versions.register_shipped(db, blobs)
    first = versions.serving_version(db)
    folder = shutil.copytree(SHIPPED, tmp_path / "next")
    (folder / MANIFEST_FILE).write_text(
        Manifest.load().model_copy(update={"version": "next"}).model_dump_json()
    )
    versions.enter(db, blobs, folder, "added")
    right, wrong = Said(label="CAP", needs_review=False), Said(label="HC", needs_review=False)
    judged = [Judged(case_id="0" * 32, patient="1", truth="CAP", serving=right, candidate=wrong)]
    db.add(ModelComparison(candidate="next", report=compare("next", first, judged).model_dump(mode="json")))
    db.commit()

    page = visit("/ui/admin/models", "admin")
    for text in (
        "10 more HC",
        "It is worse: its balanced",
        "Too little evidence",
        "Unchecked",
        "Case …000000",
    ):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.get_by_role("button", name="Retrain")).to_be_disabled()

    page.get_by_role("button", name="Override…").click()
    page.get_by_role("textbox").fill("<b>A trial</b>")
    page.get_by_role("dialog").get_by_role("button", name="Override").click()
    expect(page.locator("#changes")).to_contain_text("<b>A trial</b>")
    assert versions.serving_version(db) == "next"

    page.get_by_role("button", name="Roll back").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.locator("#changes")).to_contain_text("Rollback")
    assert versions.serving_version(db) == first

    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#job")).to_contain_text("No retraining worker is running")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Stop the job").click()
    expect(page.locator("#job")).to_be_hidden()
    assert runs.latest(db).state == "cancelled"
