from playwright.sync_api import expect

from drapnet.jobs import job_queue, leases
from drapnet.uploads import failures, intake


def test_an_admin_gives_one_failed_upload_up_and_tries_the_others_again(visit, site, db, make_user):
    sender = make_user("service", "<b>ris")
    for _ in range(3):
        intake.submit_files_and_commit(db, [("a.dcm", b"x")], sender)
    reason = f"The worker failed on this 7 times (KeyError). Its log has the job {'0' * 32}."
    for lease in leases.claim(site, job_queue.SLICES, most=3):
        with lease.finishing(reason) as own:
            failures.hold(own, lease.payload, reason)

    page = visit("/ui/admin/uploads", "admin")
    rows = page.locator("#uploads tr")
    expect(rows).to_have_count(3)
    expect(rows.first).to_contain_text("from <b>ris")
    rows.first.get_by_role("button", name="Give up").dblclick()
    page.get_by_role("dialog").get_by_role("button", name="Give up").click()
    expect(rows).to_have_count(2)
    page.get_by_role("button", name="Try all again").dblclick()
    expect(rows).to_have_text(["No upload has failed."])
    assert job_queue.waiting(db, job_queue.SCANS) == len(list(site.blobs.keys("incoming"))) == 2
