import io
import tempfile

import pytest

from app.cli.main import main
from drapnet.settings import Settings
from drapnet.store import reserve, scratch
from drapnet.store.backup.restore import restore
from drapnet.store.site import open_site
from tests.small_disk import fill, small_disk


@pytest.fixture
def settings(tmp_path):
    with small_disk(tmp_path / "disk", 80) as mounted:
        if not mounted:
            pytest.skip("Mounting a small disk needs root.")
        yield Settings(data_dir=tmp_path / "disk", min_free_bytes=0)


def test_a_backup_to_another_disk_needs_no_room_on_the_full_one(site, site_environment, make_case, tmp_path):
    make_case()
    reserve.refill(site.settings)
    site.close()
    fill(site.settings.data_dir)
    with pytest.raises(SystemExit) as ended:
        main(["backup", str(tmp_path / "site.zip")])
    assert ended.value.code == 0
    other = open_site(Settings(data_dir=tmp_path / "other"))
    assert restore(other, io.BytesIO((tmp_path / "site.zip").read_bytes())).rows["cases"] == 1


def test_uploads_do_not_get_the_reserve_and_an_admin_does(site, client, make_case):
    admin, case = client("admin"), make_case()
    reserve.refill(site.settings)
    fill(site.settings.data_dir)
    for _ in range(2):
        for refused in (admin.post("/predict", files={"files": ("a", b"x")}), admin.get("/readyz")):
            assert (refused.status_code, "disk" in refused.json()["detail"]) == (503, True)
        assert admin.get("/cases").is_success
    assert admin.delete(f"/cases/{case.id}").status_code == 204


def test_temporary_files_go_where_there_is_more_room(site, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(site.settings.data_dir))
    roomy = open_site(Settings(data_dir=tmp_path / "roomy"))
    for one in (roomy, site):
        scratch.use_roomiest(one)
        assert tempfile.gettempdir() == str(roomy.settings.scratch_dir)
