import shutil

from playwright.sync_api import expect

from drapnet.model.manifest import MANIFEST_FILE, SHIPPED, Manifest
from drapnet.registry import promotion, runs, versions
from drapnet.registry.comparison import Judged, Said, compare
from drapnet.registry.reports import store_comparison


def test_an_admin_reads_why_overrides_rolls_back_and_cancels(visit, db, blobs, tmp_path, make_case):
    case = make_case("CAP")
    versions.register_shipped_and_commit(db, blobs)
    first = versions.serving_version(db)
    folder = shutil.copytree(SHIPPED, tmp_path / "next")
    (folder / MANIFEST_FILE).write_text(
        Manifest.load().model_copy(update={"version": "next"}).model_dump_json()
    )
    versions.enter(db, blobs, folder, "added")
    right, wrong = Said(label="CAP", needs_review=False), Said(label="HC", needs_review=False)
    judged = [Judged(case_id=case.id, patient="1", truth="CAP", serving=right, candidate=wrong)]
    store_comparison(db, compare("next", first, judged, deleted=3))
    db.commit()

    page = visit("/ui/admin/models", "admin")
    for text in (
        "10 more HC",
        "It is worse: its balanced",
        "Too little evidence",
        "Unchecked",
        f"Case {case.id[-8:]}",
        "learnt from 3 cases that retention",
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

    page.get_by_role("button", name="Compare").dblclick()
    expect(page.locator("#job")).to_contain_text("No retraining worker is running")
    expect(page.locator("#toasts")).not_to_contain_text("already under way")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Stop the job").click()
    expect(page.locator("#job")).to_be_hidden()
    assert runs.latest(db).state == "cancelled"

    promotion.promote_and_commit(db, "next", None, "First")
    promotion.promote_and_commit(db, first, None, "Second")
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    page.get_by_role("button", name="Roll back").click()
    promotion.roll_back_and_commit(db, None)
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("dialog")).to_contain_text("Someone else has changed the serving model")
    assert versions.serving_version(db) == "next"
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
