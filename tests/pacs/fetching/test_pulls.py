"""Lists of accessions and earlier scans, from DCMTK's dcmqrscp and from a PACS that misbehaves."""

import pytest
from sqlalchemy import select, update

from app.cli.main import main
from drapnet.pacs import receiving, series
from drapnet.pacs.fetching import pulls
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.pacs import Delivery, ReceivedSeries
from drapnet.store.tables.pulls import Pull, WantedStudy
from drapnet.store.tables.reading_room import Ruling
from tests.pacs.fetching.scripted import chest, other_series, scripted_pacs
from tests.pacs.network import Dcmqrscp, listener, name_peer
from tests.servers import wait_until

PULLS = "/admin/pacs/pulls"


@pytest.fixture
def admin(client):
    return client("admin")


@pytest.fixture
def start(admin):
    def post(text, peer="PACS"):
        answer = admin.post(PULLS, params={"peer": peer}, content=text, headers={"Content-Type": "text/csv"})
        return answer.raise_for_status().json()["id"]

    return post


@pytest.fixture
def finish(admin, later):
    """finish() works until the newest list has ended, and gives its progress."""

    def run():
        wait_until(lambda: later() or admin.get(PULLS).json()[0]["state"] != "running", "the pull to end")
        return admin.get(PULLS).json()[0]

    return run


def counts(progress):
    return progress["state"], progress["fetched"], progress["known"], progress["missed"]


def confirmed(db):
    return sorted(db.execute(select(Case.accession, Case.slice_count, Ruling.label).outerjoin(Ruling)).all())


def test_the_command_fetches_from_dcmqrscp_by_c_get_with_no_server_running(
    site, db, site_environment, tmp_path, capsys, monkeypatch
):
    arrived, keep = [], receiving.keep
    monkeypatch.setattr(receiving, "keep", lambda *given: arrived.append(given[1].sop_uid) or keep(*given))
    listed = tmp_path / "list.csv"
    listed.write_text("accession,label\nA1,CAP\nA404,HC\n")
    with Dcmqrscp(tmp_path / "pacs", chest(1, "A1") + other_series(1, "A1") + chest(2, "A11")) as pacs:
        name_peer(site, "DCMTK", pacs.port, automatic=True)
        for summary in ("fetched: 1. Here already: 0. Missed: 1.", "fetched: 0. Here already: 1. Missed: 1."):
            with pytest.raises(SystemExit, match="0"):
                main(["pull", str(listed), "--peer", "DCMTK"])
            printed = capsys.readouterr().out
            assert (summary in printed, "Line 3, A404: Not found" in printed) == (True, True)
    assert confirmed(db) == [("A1", 3, "CAP")]
    # The chest series, and a sample of each other CT series, since this archive describes none.
    assert len(arrived) == len(set(arrived)) == 3 + 3
    assert db.scalars(select(ReceivedSeries.instances)).all() == [3]
    assert set(db.scalars(select(WantedStudy.accession))) == {None, "A404"}
    assert db.scalars(select(Delivery)).all() == []


@pytest.mark.both_databases
def test_c_move_is_used_where_the_pacs_can_call_back_and_c_get_where_it_cannot(
    site, db, admin, start, finish, tmp_path
):
    with listener(site, tmp_path) as ours:
        wait_until(lambda: admin.get("/admin/pacs").json()["listening"], "the listener")
        for seed, back in enumerate((ours.port, None)):
            with Dcmqrscp(tmp_path / str(seed), chest(seed, f"B{seed}"), back) as pacs:
                name_peer(site, "DCMTK", pacs.port)
                start(f"accession,label\nB{seed},other", "DCMTK")
                assert counts(finish()) == ("done", 1, 0, 0)
    assert db.scalars(select(Pull.retrieval).order_by(Pull.created_at)).all() == ["C-MOVE", "C-GET"]
    assert confirmed(db) == [("B0", 3, "other"), ("B1", 3, "other")]


def test_a_pull_goes_on_after_a_break_and_no_image_is_sent_twice(site, db, admin, start, finish, work):
    wanted = chest(1, "SECRET1", 4)
    with scripted_pacs(wanted + other_series(1, "SECRET1")) as pacs:
        name_peer(site, "PACS", pacs.port)
        pacs.breaks_at = 2
        pull_id = start("accession\nSECRET1")
        work()
        assert "broke off" in admin.get(PULLS).json()[0]["problem"]
        site.settings.dicom_quiet_seconds = 0
        series.queue_complete(site), work()
        assert confirmed(db) == []
        pacs.breaks_at = None
        assert start("accession\nSECRET1\n") == pull_id
        assert counts(finish()) == ("done", 1, 0, 0)
    assert sorted(pacs.sent) == sorted(one.SOPInstanceUID for one in wanted)
    assert confirmed(db) == [("SECRET1", 4, None)]
    assert "SECRET" not in admin.get("/admin/audit").text + admin.get(PULLS).text


def test_each_study_that_gives_no_case_is_listed_with_its_reason(site, db, admin, start, finish):
    held = chest(1, "TWO", 1) + chest(2, "TWO", 1) + other_series(3, "HEAD") + chest(4, "BROKEN", 1)
    with scripted_pacs(held) as pacs:
        name_peer(site, "PACS", pacs.port)
        pacs.breaks_at = 0
        pull_id = start("accession,label\nBROKEN,CAP\nTWO,CAP\nHEAD,CAP\nNONE,CAP")
        assert counts(finish()) == ("done", 0, 0, 4)
    missed = admin.get(f"{PULLS}/{pull_id}/missed").json()
    causes = {"BROKEN": "broke off", "TWO": "Several patients", "HEAD": "no axial chest", "NONE": "Not found"}
    assert [(one["accession"], causes[one["accession"]] in one["reason"]) for one in missed] == [
        (accession, True) for accession in causes
    ]
    db.execute(update(Pull).values(created_at=now().replace(year=2001)))
    db.commit()
    pulls.forget_old(site)
    assert db.scalars(select(WantedStudy)).all() == []


def test_a_pacs_that_cannot_deliver_says_what_to_do_and_one_that_lists_no_images_gives_whole_series(
    site, admin, start, finish
):
    with scripted_pacs(chest(1, "A1"), get=False) as pacs:
        name_peer(site, "PACS", pacs.port)
        pull_id = start("accession\nA1")
        failed = finish()
    assert (failed["state"], "--dicom-port" in failed["problem"]) == ("failed", True)
    with scripted_pacs(chest(1, "A1"), levels=("STUDY", "SERIES")) as pacs:
        name_peer(site, "PACS", pacs.port)
        admin.post(f"{PULLS}/{pull_id}/resume").raise_for_status()
        assert counts(finish()) == ("done", 1, 0, 0)
        start("accession\nA1")
        assert (counts(finish()), len(pacs.sent)) == (("done", 0, 1, 0), 3)


def test_a_new_scan_fetches_its_own_patients_earlier_chest_ct_and_a_placeholder_id_fetches_nothing(
    site, db, receive, fall_quiet, later
):
    def visit(seed, date, **tags):
        return chest(seed, f"A{seed}", 2, StudyDate=date, **{"PatientID": "P7", "PatientSex": "F"} | tags)

    held = [
        *visit(1, "20200101"),
        *visit(2, "20230101"),
        *visit(3, "20240101", PatientSex="M"),
        *visit(4, "20240201", BodyPartExamined="HEAD"),
        *visit(5, "20260101"),
        *visit(6, "20240101", PatientID="ANONYMOUS"),
    ]
    site.settings.dicom_priors_from, site.settings.dicom_priors_count = "PACS", 1
    with scripted_pacs(held) as pacs:
        name_peer(site, "PACS", pacs.port)
        receive(visit(7, "20250101") + visit(8, "20250101", PatientID="ANONYMOUS")), fall_quiet()
        wait_until(lambda: later() or db.scalars(select(Pull.state)).all() == ["done"], "the earlier scan")
    assert [accession for accession, *_ in confirmed(db)] == ["A2", "A7", "A8"]
    assert [query.PatientID for query in pacs.queries if "PatientID" in query] == ["P7"]
