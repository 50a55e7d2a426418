"""However a series arrives, it ends in one right case."""

import copy
import io
import random
from datetime import timedelta
from zipfile import ZipFile

import pytest
from pydicom import dcmread, uid
from sqlalchemy import func, select, update

from drapnet.errors import TooLarge
from drapnet.pacs import peers, receiving, series
from drapnet.store.backup.restore import restore
from drapnet.store.backup.write import back_up
from drapnet.store.site import open_site
from drapnet.store.tables.base import now
from drapnet.store.tables.pacs import ReceivedSeries
from drapnet.store.tables.results import Result
from tests.live import run_due
from tests.pacs.network import name_peer, saved, scan
from tests.readers import listed
from worker.tasks import diagnose, leftovers


def cases(reader):
    """Every case, as the SOP Instance UIDs of its slices."""
    found = {}
    for case_id in listed(reader):
        for one in [
            case_id,
            *(other["id"] for other in reader.get(f"/cases/{case_id}").json()["other_series"]),
        ]:
            found[one] = [each["sop_uid"] for each in reader.get(f"/cases/{one}").json()["slices"]]
    return found


def uids(datasets):
    return [dataset.SOPInstanceUID for dataset in datasets]


def results(db):
    return db.scalar(select(func.count()).select_from(Result))


def received(client):
    return client("admin").get("/admin/pacs").json()["received"]


def kept_files(site):
    return len(list(site.blobs.keys("uploads")))


def test_a_series_is_read_only_once_it_is_quiet_and_gets_an_uploads_answer(
    site, receive, fall_quiet, work, client, tmp_path
):
    slices, reader = scan(), client("senior")
    site.settings.dicom_quiet_seconds = 3600
    receive(slices)
    series.queue_complete(site)
    work()
    assert [(one["state"], one["instances"], one["cases"]) for one in received(client)] == [
        ("arriving", 8, [])
    ]
    fall_quiet()
    [case_id] = listed(reader)
    files = [("files", path.read_bytes()) for path in saved(tmp_path / "upload", slices)]
    upload = reader.post("/predict?wait=0", files=files).headers["location"]
    work()
    [uploaded], pushed = reader.get(upload).json()["cases"], reader.get(f"/cases/{case_id}").json()
    assert pushed["probabilities"] == pytest.approx(uploaded["probabilities"], abs=1e-4)


@pytest.mark.both_databases
def test_interleaved_studies_sent_twice_in_any_order_give_one_case_each(
    site, db, receive, fall_quiet, client
):
    studies = [scan("CAP", 1), scan("HC", 2)]
    mixed = [*studies[0], *studies[1]] * 2
    random.Random(0).shuffle(mixed)
    receive(mixed)
    fall_quiet()
    first = cases(client("senior"))
    assert sorted(first.values()) == sorted(map(uids, studies))
    receive(mixed[:10])
    fall_quiet()
    assert (cases(client("senior")), results(db), kept_files(site)) == (first, 2, 16)


@pytest.mark.both_databases
def test_late_slices_make_a_new_result_and_those_who_voted_are_told(db, receive, fall_quiet, client):
    slices, ann, bob = scan(), client("junior", "ann"), client("junior", "bob")
    receive(slices[2:6])
    fall_quiet()
    [case_id] = listed(ann)
    assert ann.put(f"/cases/{case_id}/vote", json={"label": "CAP"}).is_success
    receive(slices[:2] + slices[6:])
    fall_quiet()
    assert (cases(ann), results(db)) == ({case_id: uids(slices)}, 2)
    assert (listed(ann, "updated"), listed(bob, "updated")) == ([case_id], [])


def test_a_slice_that_comes_during_the_reading_leaves_no_result_of_half_a_scan(
    db, receive, fall_quiet, client, monkeypatch
):
    slices, commit = scan(), diagnose.Work.commit
    receive(slices[:5])
    with monkeypatch.context() as patch:
        patch.setattr(diagnose.Work, "commit", lambda work: (receive(slices[5:]), commit(work)))
        fall_quiet()
    assert results(db) == 0
    fall_quiet()
    assert list(cases(client("senior")).values()) == [uids(slices)]


def test_a_copy_in_another_syntax_with_a_new_accession_replaces_the_first(
    site, db, receive, fall_quiet, client
):
    slices, reader = scan(), client("senior")
    receive(slices)
    fall_quiet()
    for dataset in slices:
        dataset.file_meta.TransferSyntaxUID, dataset.AccessionNumber = uid.ImplicitVRLittleEndian, "ORDER77"
    receive(slices)
    fall_quiet()
    assert (list(cases(reader).values()), results(db), kept_files(site)) == ([uids(slices)], 1, 8)
    assert listed(reader, text="order77") == listed(reader)


def test_equal_uids_neither_join_two_patients_nor_lose_a_slice(receive, fall_quiet, client):
    same = {"StudyInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2.3.4", "SOPInstanceUID": "1.2.3.4.5"}
    receive(scan("CAP", 1, **same) + scan("HC", 2, **same))
    fall_quiet()
    assert [len(slices) for slices in cases(client("senior")).values()] == [8, 8]


@pytest.mark.both_databases
def test_two_stacks_of_one_series_keep_their_own_cases_and_files(site, receive, fall_quiet, client):
    soft, sharp = (scan(ConvolutionKernel=kernel) for kernel in ("B30f", "B70f"))
    reader = client("senior")
    receive(soft[1:] + sharp[1:])
    fall_quiet()
    ids = {slices[-1]: case_id for case_id, slices in cases(reader).items()}
    soft_id, sharp_id = ids[soft[-1].SOPInstanceUID], ids[sharp[-1].SOPInstanceUID]
    receive(soft[:1])
    fall_quiet()
    assert cases(reader) == {soft_id: uids(soft), sharp_id: uids(sharp[1:])}
    assert client("admin").delete(f"/cases/{soft_id}").status_code == 204
    assert kept_files(site) == 7
    receive(sharp[:1])
    fall_quiet()
    assert cases(reader) == {sharp_id: uids(sharp)}
    assert client("admin").delete(f"/cases/{sharp_id}").status_code == 204
    assert (kept_files(site), list(site.blobs.keys("cases")), received(client)) == (0, [], [])


@pytest.mark.both_databases
def test_other_series_are_skipped_with_a_reason_and_later_forgotten(site, db, receive, fall_quiet, client):
    scout = scan(slices=1, SeriesInstanceUID="1.2.1", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    pet = scan(slices=2, SeriesInstanceUID="1.2.2", Modality="PT", SOPClassUID="1.2.840.10008.5.1.4.1.1.128")
    receive(scout + pet + scan())
    fall_quiet()
    found = [(one["state"], [why["code"] for why in one["skipped"]]) for one in received(client)]
    assert found == [("read", []), ("skipped", ["not_ct"]), ("skipped", ["not_axial"])]
    series.forget_skipped(site)
    assert kept_files(site) == 11
    db.execute(update(ReceivedSeries).values(last_at=now() - timedelta(days=8)))
    db.commit()
    series.forget_skipped(site)
    assert ([one["state"] for one in received(client)], kept_files(site)) == (["read"], 8)


@pytest.mark.both_databases
def test_a_series_that_broke_the_worker_is_kept_and_can_be_read_again(
    site, db, receive, fall_quiet, work, client, monkeypatch
):
    receive(scan())
    with monkeypatch.context() as patch:
        patch.setattr(diagnose.Work, "commit", lambda work: 1 / 0)
        fall_quiet()
    db.execute(update(ReceivedSeries).values(last_at=now() - timedelta(days=8)))
    db.commit()
    series.forget_skipped(site)
    leftovers.remove(site)
    monkeypatch.setattr("drapnet.pacs.traffic.MOST_ENDED", 0)
    [failed] = received(client)
    assert failed["state"] == "failed"
    path, admin = f"/admin/pacs/series/{failed['id']}", client("admin")
    assert admin.post(f"{path}/retry").status_code == 204
    assert admin.delete(path).status_code == 409
    work()
    assert len(listed(admin)) == 1
    assert "Delete the case" in admin.delete(path).json()["detail"]


def test_our_own_results_routed_back_make_no_case(receive, fall_quiet, client):
    reader = client("senior")
    receive(scan())
    fall_quiet()
    [case_id] = listed(reader)
    archive = ZipFile(io.BytesIO(reader.get(f"/cases/{case_id}/dicom").content))
    receive(dcmread(archive.open(name)) for name in archive.namelist())
    fall_quiet()
    assert list(cases(reader)) == [case_id]
    assert [why["code"] for one in received(client) for why in one["skipped"]] == ["own_result"] * 3


def test_an_instance_past_the_limit_is_refused_and_leaves_nothing(site, receive, client, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_FILES", 2)
    with pytest.raises(TooLarge, match="limit of 2"):
        receive(scan(slices=3))
    assert (kept_files(site), received(client)[0]["instances"]) == (2, 2)


def test_a_backup_in_mid_series_keeps_the_peers_and_what_was_acknowledged(site, receive, tmp_path):
    slices = scan()
    name_peer(site, "SCANNER")
    receive(slices)
    backup = io.BytesIO()
    back_up(site, backup)
    settings = copy.copy(site.settings)
    settings.data_dir, settings.dicom_quiet_seconds = tmp_path / "restored", 0
    restored = open_site(settings)
    restore(restored, backup)
    series.queue_complete(restored)
    run_due(restored)
    with restored.session() as db:
        assert (results(db), kept_files(restored), peers.named(db, "SCANNER").port) == (1, 8, None)
    restored.close()
