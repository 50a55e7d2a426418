import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select, update

from drapnet.jobs import job_queue
from drapnet.phantom.files import dicom_bytes
from drapnet.store import sqlite
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job
from tests.servers import wait_until
from worker.runtime import runner
from worker.tasks import diagnose

SLICE = dicom_bytes("COVID-19", size=256)


def send(client, key="k"):
    return client.post(
        "/predict?wait=0", files=[("files", ("a.dcm", SLICE))], headers={"Idempotency-Key": key}
    )


def skip_the_pause(db):
    db.execute(update(Job).values(run_after=now()))
    db.commit()


@pytest.fixture
def break_on(work, monkeypatch):
    """Use up the tries of the waiting uploads."""

    def run():
        with monkeypatch.context() as patch:
            patch.setattr(diagnose, "_open", lambda *_: 1 / 0)
            work()

    return run


def test_uploads_outlast_storage_that_is_away(client, site, db, work):
    work()
    ris = client("service")
    location = send(ris).headers["Location"]
    away = site.blobs.root.rename(site.blobs.root.with_name("away"))
    for _ in range(10):
        runner.run(runner.claim(site, job_queue.SLICES))
        skip_the_pause(db)
    assert send(ris, "other").status_code == 503
    waiting = ris.get(location).json()
    assert (waiting["status"], "storage" in waiting["detail"]) == ("queued", True)
    [listed] = client("admin").get("/admin/uploads").json()["uploads"]
    assert (listed["state"], "storage" in listed["reason"]) == ("retrying", True)
    away.rename(site.blobs.root)
    work()
    assert len(ris.get(location).json()["cases"]) == 1


@pytest.mark.both_databases
def test_a_resend_queues_a_failed_upload_again_even_if_its_files_were_lost(client, site, db, work, break_on):
    ris = client("service")
    first = send(ris).json()["id"]
    break_on()
    assert "files are kept" in ris.get(f"/uploads/{first}").json()["detail"]
    site.blobs.delete(f"incoming/{first}")
    assert [(one.status_code, one.json()["id"]) for one in (send(ris), send(ris))] == [(202, first)] * 2
    work()
    assert (send(ris).status_code, db.scalar(select(func.count(Case.id)))) == (200, 1)
    assert list(site.blobs.keys("incoming")) == []


def test_a_sender_who_waits_through_our_own_failure_gets_a_500(client, db, break_on):
    ris = client("service")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(ris.post, "/predict?wait=90", files=[("files", ("a.dcm", SLICE))])
        wait_until(lambda: db.scalar(select(Job.id)), "the upload")
        break_on()
    assert (waiting.result().status_code, waiting.result().json()["status"]) == (500, "failed")


@pytest.mark.both_databases
def test_an_admin_sees_retries_and_gives_up_failed_uploads(client, site, work, break_on):
    ris, admin = client("service"), client("admin")
    ids = [send(ris, key).json()["id"] for key in "abc"]
    break_on()
    listed = admin.get("/admin/uploads").json()["uploads"]
    assert [(one["id"], one["state"], one["size"]) for one in listed] == [
        (i, "failed", len(SLICE)) for i in ids
    ]
    assert len(list(site.blobs.keys("incoming"))) == 3

    assert [admin.delete(f"/admin/uploads/{ids[0]}").status_code for _ in range(2)] == [204, 409]
    assert [admin.post(f"/admin/uploads/{ids[1]}/retry").status_code for _ in range(2)] == [204, 409]
    assert admin.post("/admin/uploads/retry").json() == {"queued": 1}
    work()
    assert [ris.get(f"/uploads/{one}").json()["status"] for one in ids] == ["failed", "done", "done"]
    assert (admin.get("/admin/uploads").json()["total"], list(site.blobs.keys("incoming"))) == (0, [])
    assert send(ris, "a").status_code == 202


def test_a_commit_that_is_refused_leaves_no_pixels(client, site, db, work, monkeypatch):
    work()
    send(client("service"))
    commit = sqlite.Connection.commit

    def refusing_cases(connection):
        if connection.execute("SELECT 1 FROM cases").fetchone():
            connection.rollback()
            full = sqlite3.OperationalError("database or disk is full")
            full.sqlite_errorname = "SQLITE_FULL"
            raise full
        commit(connection)

    with monkeypatch.context() as patch:
        patch.setattr(sqlite.Connection, "commit", refusing_cases)
        runner.run(runner.claim(site, job_queue.SLICES))
    assert "disk is full" in db.scalar(select(Job.error))
    assert list(site.blobs.keys("cases")) == []
    skip_the_pause(db)
    work()
    assert len(list(site.blobs.keys("cases"))) == 1
