"""One scan is one case, in however many parts and by whichever ways it comes."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier

import numpy as np
import pytest
from sqlalchemy import func, select

from drapnet.cases.scans import slices_of
from drapnet.diagnosis.slice_reader import SliceReader
from drapnet.jobs import job_queue, leases
from drapnet.phantom.files import png_bytes
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result, SliceResult
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import intake
from tests.pacs.network import name_peer, scan
from worker.tasks import diagnose

NO_UIDS = {"StudyInstanceUID": "", "SeriesInstanceUID": "", "AccessionNumber": ""}


@cache
def _drawn(**tags):
    return scan(size=128, **tags)


def slices(**tags):
    return copy.deepcopy(_drawn(**tags))


def as_files(datasets, prefix=""):
    files = []
    for dataset in datasets:
        dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
        files.append((f"{prefix}{dataset.InstanceNumber}.dcm", file.getvalue()))
    return files


@pytest.fixture
def send(work):
    def upload(sender, files):
        sent = sender.post("/predict?wait=0", files=[("files", file) for file in files])
        work()
        return sender.get(sent.headers["location"]).json()

    return upload


def sizes(db):
    return db.scalars(select(Case.slice_count).order_by(Case.created_at)).all()


def count(db, table):
    return db.scalar(select(func.count()).select_from(table))


def test_later_parts_join_their_case_and_keep_its_votes_and_slices(site, db, client, send):
    ann, bob, whole = client("junior", "ann"), client("junior", "bob"), slices()
    [case] = send(ann, as_files(whole[2:4]))["cases"]
    assert ann.put(f"/cases/{case['id']}/vote", json={"label": "CAP"}).is_success
    before = [one.id for one in slices_of(db, case["id"])]
    for part in (whole[4:], whole[:1], whole[1:3]):
        answer = send(bob, as_files(part))
        assert ([one["id"] for one in answer["cases"]], answer["skipped"]) == ([case["id"]], [])
    db.expire_all()
    stored = slices_of(db, case["id"])
    assert [one.sop_uid for one in stored] == [one.SOPInstanceUID for one in whole]
    assert [one.id for one in stored[2:4]] == before
    assert ann.get(f"/cases/{case['id']}").json()["reading"]["my_vote"]["label"] == "CAP"
    [alone] = send(client("service"), as_files(whole))["cases"]
    assert answer["cases"][0]["probabilities"] == pytest.approx(alone["probabilities"], abs=1e-4)

    for one in (case, alone):
        assert client("admin").delete(f"/cases/{one['id']}").status_code == 204
    assert (count(db, Upload), list(site.blobs.keys("cases"))) == (0, [])


def test_a_repeat_leads_to_its_case_under_the_senders_own_names(site, db, client, send):
    ann, whole = client("junior"), slices()
    [first] = send(ann, as_files(whole))["cases"]
    [again] = send(ann, as_files(whole, "copy-"))["cases"]
    [some] = send(ann, as_files(whole[3:4]))["cases"]
    assert first["id"] == again["id"] == some["id"]
    assert again["slices"][0]["file"] == "copy-1.dcm"
    assert (count(db, Result), len(list(site.blobs.keys("cases")))) == (1, 1)


def test_a_repeated_picture_leads_to_its_case(db, client, send):
    ann, picture = client("junior"), png_bytes(size=128)
    first = send(ann, [("a.png", picture), ("b.png", picture)])
    [again] = send(ann, [("c.png", picture)])["cases"]
    assert [(one["file"], one["code"]) for one in first["skipped"]] == [("b.png", "duplicate")]
    assert (again["id"], again["slices"][0]["file"], sizes(db)) == (first["cases"][0]["id"], "c.png", [1])


@pytest.mark.both_databases
def test_uploads_and_dicom_make_one_case_and_go_with_it(site, db, client, send, receive, fall_quiet):
    ann, whole = client("junior"), slices()
    [case] = send(ann, as_files(whole[2:4]))["cases"]
    receive(whole[3:5])
    fall_quiet()
    send(ann, as_files(whole[5:]))
    receive(whole[:2])
    fall_quiet()
    assert sizes(db) == [8]
    assert [one["cases"] for one in client("admin").get("/admin/pacs").json()["received"]] == [[case["id"]]]
    assert client("admin").delete(f"/cases/{case['id']}").status_code == 204
    assert (count(db, Upload), list(site.blobs.keys("uploads"))) == (0, [])


@pytest.mark.both_databases
def test_parts_that_are_read_at_once_make_one_case(site, db, work, monkeypatch):
    work()
    for part in (slices()[2:4], slices()[4:6], slices()[2:4]):
        intake.submit_files_and_commit(db, as_files(part))
    together, commit = Barrier(3), diagnose.Work.commit
    monkeypatch.setattr(diagnose.Work, "commit", lambda work: (together.wait(60), commit(work)))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(diagnose.run, leases.claim(site, job_queue.SLICES, most=3)))
    assert (sizes(db), len(list(site.blobs.keys("cases")))) == ([4], 1)


@pytest.mark.parametrize(
    ("second", "cancelled", "cases", "commits"),
    [("repeat", False, [2, 2], 1), ("part", False, [2, 4], 3), ("repeat", True, [2], 2)],
)
def test_uploads_that_share_a_commit_end_as_they_would_alone(
    site, db, work, monkeypatch, second, cancelled, cases, commits
):
    work()
    parts = (
        slices(PatientID="OTHER")[2:4],
        slices()[2:4],
        slices()[4:6] if second == "part" else slices()[2:4],
    )
    uploads = [intake.submit_files_and_commit(db, as_files(part)) for part in parts]
    commit_together, committed = diagnose.Work.commit_together, []

    def watched(works):
        if cancelled:
            job_queue.cancel(db, uploads[0].job_id)
            db.commit()
        commit_together(works)
        committed.append(works)

    monkeypatch.setattr(diagnose.Work, "commit_together", staticmethod(watched))
    work()
    assert (sizes(db), len(committed)) == (cases, commits)
    assert len(list(site.blobs.keys("cases"))) == len(cases)


def test_a_service_account_learns_nothing_of_what_others_sent(db, client, send):
    ann, ours, theirs, whole = (
        client("junior"),
        client("service", "ours"),
        client("service", "theirs"),
        slices(),
    )
    [own] = send(ours, as_files(whole[2:4]))["cases"]
    assert [case["id"] for case in send(ann, as_files(whole[2:3]))["cases"]] == [own["id"]]
    send(ann, as_files(whole[4:6]))
    [other] = send(theirs, as_files(whole[2:4]))["cases"]
    [joined] = send(ours, as_files(whole[4:5]))["cases"]
    assert other["id"] != own["id"] == joined["id"]
    assert sizes(db) == [3, 2, 2]


def test_an_import_keeps_to_the_files_that_its_label_is_for(db, client, send, work):
    ann, whole = client("junior"), slices()
    send(ann, as_files(whole[2:3]))
    intake.submit_files_and_commit(db, as_files(whole[3:5]), origin="import")
    work()
    send(ann, as_files(whole[5:6]))
    assert sizes(db) == [2, 2]


@pytest.mark.parametrize(
    ("first", "second", "cases"),
    [
        (NO_UIDS, NO_UIDS, 1),
        ({"SeriesInstanceUID": "1.1"}, {"SeriesInstanceUID": "1.2"}, 2),
        (NO_UIDS, NO_UIDS | {"StudyDate": "20260101"}, 2),
        (NO_UIDS | {"PatientID": "ANON"}, NO_UIDS | {"PatientID": "ANON"}, 2),
        ({}, {"PatientID": "another"}, 2),
        ({}, {"AcquisitionNumber": 2}, 2),
    ],
    ids=["empty UIDs", "two series", "two visits", "a placeholder", "two patients", "two passes"],
)
def test_only_parts_of_one_scan_are_joined(first, second, cases, db, client, send):
    for tags, part in ((first, slices()[2:6:2]), (second, slices()[3:6:2])):
        for dataset in part:
            dataset.update(tags)
        send(client("junior"), as_files(part))
    assert len(sizes(db)) == cases


def test_slices_that_come_by_dicom_with_new_uids_each_are_one_case(db, receive, fall_quiet):
    part = slices()[2:5]
    for number, dataset in enumerate(part):
        dataset.StudyInstanceUID = dataset.SeriesInstanceUID = f"1.2.3.4.5.6.7.8.9.{number}"
    receive(part)
    fall_quiet()
    assert sizes(db) == [3]


def test_a_series_that_can_no_longer_be_read_is_marked_until_it_can(site, db, client, receive, fall_quiet):
    ann, blank = client("junior"), slices(label="HC")
    name_peer(site, "PACS", port=1)
    receive(blank)
    fall_quiet()
    path = f"/cases/{db.scalar(select(Case.id))}"
    before = ann.get(path).json()
    for dataset in blank:
        dataset.PixelData = np.zeros((128, 128), "u2").tobytes()
    receive(blank)
    fall_quiet()
    marked = ann.get(path).json()
    assert (marked["needs_review"], marked["review_reasons"][0]["code"]) == (True, "stale")
    assert marked["finding"] != "clear"
    assert marked["slices"] == before["slices"]
    assert ann.post(f"{path}/deliveries", json={}).status_code == 409
    receive(slices(label="HC"))
    fall_quiet()
    assert ann.get(path).json()["review_reasons"] == before["review_reasons"]


@pytest.mark.both_databases
def test_late_slices_that_break_the_worker_mark_the_answer_until_they_are_read(
    db, client, receive, fall_quiet, work, monkeypatch
):
    admin, series = client("admin"), slices(label="HC")
    receive(series[:-2])
    fall_quiet()
    path = f"/cases/{db.scalar(select(Case.id))}"
    receive(series[-2:])
    with monkeypatch.context() as patch:
        patch.setattr(diagnose.Work, "commit", lambda work: 1 / 0)
        fall_quiet()
    marked = admin.get(path).json()
    assert (marked["needs_review"], marked["review_reasons"][0]["code"]) == (True, "stale")
    assert marked["finding"] != "clear"
    admin.post(f"/admin/pacs/series/{marked['upload_id']}/retry").raise_for_status()
    work()
    read = admin.get(path).json()
    assert len(read["slices"]) == len(series)
    assert "stale" not in [reason["code"] for reason in read["review_reasons"]]


def test_a_scan_sent_slice_by_slice_is_not_read_or_stored_again_for_each(db, client, send, monkeypatch):
    files, read, looked_at = as_files(slices(PatientID="ONE-BY-ONE")), SliceReader.read, []
    [whole] = send(client("service", "other"), files)["cases"]
    before = count(db, SliceResult)

    def counted(reader, groups):
        looked_at.extend(one for group in groups for one in group)
        read(reader, groups)

    monkeypatch.setattr(SliceReader, "read", counted)
    sender = client("service", "slow")
    send(sender, files[:3])
    for file in files[3:]:
        [grown] = send(sender, [file])["cases"]
    assert len(looked_at) <= 2 * len(files)
    assert count(db, SliceResult) == 2 * before
    assert (grown["finding"], grown["extent"]) == (whole["finding"], whole["extent"])
    assert grown["probabilities"] == pytest.approx(whole["probabilities"], abs=1e-4)
