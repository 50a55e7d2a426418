import os

import pytest

from drapnet.settings import Settings
from drapnet.store.site import open_blobs
from drapnet.uploads import completion, intake


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    url = request.getfixturevalue("s3_url") + "/site" if request.param == "s3" else None
    return open_blobs(Settings(data_dir=tmp_path, storage_url=url))


def test_blobs_are_written_read_listed_and_deleted(store):
    for key in ("cases/1/a", "cases/1/b", "cases/10/a"):
        store.write(key, b"0123456789")
    store.check()
    assert [store.read("cases/1/a", *span) for span in [(), (0, 2), (7, 3)]] == [b"0123456789", b"01", b"789"]
    with store.local("cases/1/b") as path:
        assert path.read_bytes() == b"0123456789"
    for _ in range(2):
        store.delete_tree("cases/1")
        store.delete("cases/2/a")
    assert list(store.keys()) == ["cases/10/a"]
    with pytest.raises(FileNotFoundError):
        store.read("cases/1/a")
    store.delete("cases/10/a")
    assert list(store.keys("cases/10")) == []


def test_a_write_that_fails_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.writing("half") as file:
        file.write(b"half")
        file.write(1 / 0)
    assert [*store.keys(), *store.scratch.iterdir()] == []


def test_what_a_killed_process_left_is_removed_and_a_waiting_upload_is_not(site, db, monkeypatch):
    monkeypatch.setattr(intake, "new_id", iter(f"{n:032x}" for n in range(9)).__next__)
    waiting = intake.submit_files(db, [("a", b"sent long ago")])
    site.blobs.write(f"incoming/{'0' * 31}f", b"never committed")
    with site.blobs.draft() as old, site.blobs.draft() as fresh:
        os.utime(old.name, (0, 0))
    completion.remove_abandoned(site)
    assert list(site.blobs.keys()) == [f"incoming/{waiting.id}"]
    assert list(map(str, site.blobs.scratch.iterdir())) == [fresh.name]
