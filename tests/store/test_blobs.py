import pytest

from drapnet.errors import StorageAway
from drapnet.settings import Settings
from drapnet.store.site import open_blobs, open_site


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    url = request.getfixturevalue("s3_url") + "/site" if request.param == "s3" else None
    blobs = open_blobs(Settings(data_dir=tmp_path, storage_url=url))
    blobs.create()
    return blobs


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


def test_a_folder_that_is_away_is_an_outage_and_is_not_made_anew(site, work):
    work()
    site.blobs.write("cases/1/a", b"x")
    site.blobs.root.rename(site.blobs.root.with_name("away"))
    blobs = open_site(site.settings).blobs
    for action in (
        blobs.check,
        blobs.free_bytes,
        lambda: blobs.read("cases/1/a"),
        lambda: blobs.delete("cases/1/a"),
        lambda: blobs.delete_tree("cases/1"),
        lambda: list(blobs.keys()),
    ):
        with pytest.raises(StorageAway, match="Mount it"):
            action()
    assert not site.blobs.root.exists()


def test_a_delete_that_s3_refuses_is_an_error(s3_url, tmp_path, seaweed, monkeypatch):
    def opened():
        return open_blobs(Settings(data_dir=tmp_path, storage_url=s3_url))

    writer = opened()
    writer.create()
    writer.write("cases/1/a", b"x")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", seaweed.reader_key)
    reader = opened()
    assert list(reader.keys("cases")) == ["cases/1/a"]
    for refused in (reader.check, lambda: reader.delete_tree("cases/1")):
        with pytest.raises(PermissionError):
            refused()
    with reader.open("cases/1/a") as blob:
        assert blob.read() == b"x"
