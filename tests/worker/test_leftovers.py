import os
from datetime import timedelta

import pytest

from drapnet.jobs import job_queue, leases
from drapnet.registry.versions import register_shipped_and_commit
from drapnet.settings import Settings
from drapnet.store import ownership
from drapnet.store.site import open_site
from drapnet.store.tables.base import now
from drapnet.uploads import intake
from worker.tasks import leftovers


def stored(site):
    return {key for key in site.blobs.keys("") if not key.startswith(ownership.MARKS)}


def backdate(*folders):
    for path in (path for folder in folders for path in folder.rglob("*")):
        os.utime(path, (0, 0))


@pytest.mark.both_databases
def test_whatever_no_row_names_is_removed_once_it_is_old(site, db, make_case):
    register_shipped_and_commit(db, site.blobs)
    case = make_case()
    intake.submit_files_and_commit(db, [("a", b"sent long ago")])
    for key in (f"cases/{case.id}/layercam-1-2", "not-ours/notes"):
        site.blobs.write(key, b"x")
    kept = stored(site)
    for key in (
        f"cases/{case.id}/pixels-1",
        "cases/gone/layercam-1-2",
        "incoming/1",
        "uploads/1/2",
        "models/1.zip",
    ):
        site.blobs.write(key, b"x")
    for scratch in (site.blobs.scratch, site.settings.scratch_dir):
        (scratch / "tables").mkdir()
        (scratch / "tables" / "cases").write_text("Doe^Jane")
        (scratch / "draft").write_text("Doe^Jane")
    backdate(site.settings.data_dir)
    site.blobs.write("incoming/about-to-be-committed", b"x")
    with site.blobs.draft() as fresh:
        leftovers.remove(site)
    assert stored(site) == kept | {"incoming/about-to-be-committed"}
    assert [*map(str, site.blobs.scratch.iterdir()), *site.settings.scratch_dir.iterdir()] == [fresh.name]


def test_what_a_running_job_has_stored_stays(site, db):
    site.settings.leftover_seconds = 0.001
    job_queue.enqueue(db, "task", job_queue.SCANS, {})
    db.commit()
    leases.claim(site, job_queue.SCANS)
    site.blobs.write("cases/1/pixels-1", b"x")
    os.utime(site.blobs.root / "cases/1/pixels-1", (now().timestamp(),) * 2)
    assert leftovers.unnamed(site, now() + timedelta(days=1)) == ["cases/1/pixels-1"]
    leftovers.remove(site)
    assert stored(site) == {"cases/1/pixels-1"}


def test_a_worker_with_the_wrong_database_sweeps_nothing(site, make_case, tmp_path, caplog):
    make_case()
    leftovers.remove(site)
    backdate(site.blobs.root)
    kept = stored(site)
    leftovers.remove(open_site(Settings(data_dir=tmp_path / "other", storage_url=str(site.blobs.root))))
    assert kept and stored(site) == kept
    assert "Another database" in caplog.text
