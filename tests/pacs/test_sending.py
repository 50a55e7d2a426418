"""Who sends a result, when, and what happens while the destination is away."""

from dataclasses import replace

import pytest
from pydicom import uid
from pynetdicom import build_context

from drapnet.cases import results
from drapnet.cases.scans import slices_of, stored_scan
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.pacs.deliveries import pause_after, send_corrections
from drapnet.schema import ReviewReason
from tests.dicom_results.sources import case_of, encoded
from tests.dicom_results.validation import errors
from tests.pacs.network import archive, name_peer, scan
from tests.readers import listed, vote
from tests.servers import free_port
from tests.stored_cases import finding_of


@pytest.fixture
def port(site):
    return name_peer(site, "ARCHIVE", free_port()).port


@pytest.fixture
def case(make_case):
    return make_case("CAP", keys=[0, 2], study_uid="1.2.3", series_uid="1.2.3.4", patient_id="7")


@pytest.fixture
def flag(monkeypatch):
    """flag(code) gives the model's findings that one reason for review, whatever the weights make of them."""
    real = Diagnoser.diagnose_all

    def choose(code):
        reasons = [ReviewReason(code=code, reason="A reason.")]

        def diagnose_all(*arguments):
            return (replace(finding, review_reasons=reasons) for finding in real(*arguments))

        monkeypatch.setattr(Diagnoser, "diagnose_all", diagnose_all)

    return choose


def send(client, case, **order):
    return client("junior", "ann").post(f"/cases/{case.id}/deliveries", json=order)


def deliveries(client):
    return client("admin").get("/admin/pacs").json()["deliveries"]


def renew(db, blobs, case, *codes):
    reasons = [ReviewReason(code=code, reason="A reason.") for code in codes]
    finding = replace(finding_of(stored_scan(db, blobs, case), "SPT"), review_reasons=reasons)
    results.add_result(db, case.id, [one.id for one in slices_of(db, case.id)], finding)
    send_corrections(db, case.id)
    db.commit()


@pytest.mark.both_databases
def test_a_result_waits_for_as_long_as_the_destination_is_away(client, case, port, later):
    assert send(client, case).status_code == 202
    for _ in range(6):
        later()
    [waiting] = deliveries(client)
    assert (waiting["state"], waiting["attempts"], waiting["reader"]) == ("waiting", 6, "ann")
    assert "Nothing answers" in waiting["problem"]
    with archive(port, status=0xA700):
        later()
    assert "A700" in deliveries(client)[0]["problem"]
    with archive(port) as got:
        later()
    assert [(one.Modality, one.StudyInstanceUID) for one in got] == [(m, "1.2.3") for m in ("OT", "OT", "SR")]
    assert [(one["state"], one["problem"]) for one in deliveries(client)] == [("sent", None)]
    [event] = client("admin").get("/admin/audit?action=send").json()["events"]
    assert (event["user"], event["detail"]) == ("ann", {"destination": "ARCHIVE"})


def test_pauses_grow_to_five_minutes():
    assert [pause_after(attempts) for attempts in (0, 1, 7, 8, 10**6)] == [2, 4, 256, 300, 300]


@pytest.mark.parametrize(
    ("quirk", "named"),
    [
        ({"status": 0xC000}, "status C000"),
        ({"senders": ["SOMEONE"]}, "does not know us"),
        ({"contexts": [build_context(uid.SecondaryCaptureImageStorage)]}, "not accept Comprehensive SR"),
    ],
)
def test_a_refusal_is_shown_to_the_admin_who_can_try_again(client, case, port, work, quirk, named):
    send(client, case)
    with archive(port, **quirk) as got:
        work()
    [failed] = deliveries(client)
    assert (failed["state"], len(got)) == ("failed", "status" in quirk)
    assert named in failed["problem"]
    assert client("admin").post(f"/admin/pacs/deliveries/{failed['id']}/retry").status_code == 204
    with archive(port, status=0xB000) as got:
        work()
    assert (deliveries(client)[0]["state"], len(got)) == ("sent", 3)


def test_a_double_click_sends_once_and_sending_again_repeats_the_same_objects(client, case, port, work):
    with archive(port) as got:
        send(client, case), send(client, case), work()
        send(client, case), work()
    assert len(got) == 6
    assert got[:3] == got[3:]


def test_a_withdrawn_result_is_not_sent(client, case, port, work):
    path = f"/admin/pacs/deliveries/{send(client, case).json()['deliveries'][0]['id']}"
    assert client("admin").delete(path).status_code == 204
    assert client("admin").post(f"{path}/retry").status_code == 409
    with archive(port) as got:
        work()
    assert got == []


def test_a_delivered_result_whose_repeat_is_withdrawn_still_shows_as_sent(client, case, port, work):
    with archive(port) as got:
        send(client, case), work()
        path = f"/admin/pacs/deliveries/{send(client, case).json()['deliveries'][0]['id']}"
        assert client("admin").delete(path).status_code == 204
        work()
    [delivery] = deliveries(client)
    assert (delivery["state"], len(got)) == ("sent", 3)
    assert delivery["problem"].startswith("It was not sent again.")


def test_a_peer_that_takes_no_segmentation_gets_the_rest(site, client, port, work):
    case = case_of(site, map(encoded, scan(slices=2, size=128)))
    older = [build_context(uid.SecondaryCaptureImageStorage), build_context(uid.ComprehensiveSRStorage)]
    with archive(port, contexts=older) as got:
        send(client, case), work()
    [delivery] = deliveries(client)
    assert ([one.Modality for one in got], delivery["state"]) == (["OT", "SR"], "sent")
    assert "does not accept Segmentation Storage" in delivery["problem"]


def test_only_the_result_that_the_reader_saw_is_sent(client, db, blobs, case, port, work):
    seen = client("junior", "ann").get(f"/cases/{case.id}").json()["result_id"]
    assert send(client, case, result_id=seen).status_code == 202
    renew(db, blobs, case)
    assert send(client, case, result_id=seen).status_code == 409
    with archive(port) as got:
        work()
    assert (got, deliveries(client)[0]["state"]) == ([], "withdrawn")


@pytest.mark.both_databases
def test_a_new_report_names_the_one_that_it_replaces(client, db, blobs, case, port, work):
    with archive(port) as got:
        send(client, case), work()
        renew(db, blobs, case)
        assert deliveries(client)[0]["superseded"]
        send(client, case), work()
    first, second = (one for one in got if one.Modality == "SR")
    [series] = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == first.SeriesInstanceUID != second.SeriesInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert client("admin").delete(f"/cases/{case.id}").status_code == 204
    assert deliveries(client) == []


def test_what_cannot_be_sent_is_refused_with_its_cause(site, client, case, make_case):
    name_peer(site, "SCANNER")
    assert "No peer takes results" in send(client, case).json()["detail"]
    name_peer(site, "A", free_port()), name_peer(site, "B", free_port())
    assert "one of A, B" in send(client, case).json()["detail"]
    assert "one of A, B" in send(client, case, destination="SCANNER").json()["detail"]
    assert "no DICOM study" in send(client, make_case(), destination="A").json()["detail"]


def test_a_blind_reader_gets_and_sends_the_result_only_after_voting(client, settings, case, port):
    settings.blind_reading = True
    ann = client("junior", "ann")

    def statuses():
        return ann.get(f"/cases/{case.id}/dicom").status_code, send(client, case).status_code

    assert statuses() == (403, 403)
    vote(ann, case, "CAP")
    assert statuses() == (200, 202)


def test_nothing_is_sent_by_default(client, port, receive, fall_quiet, flag):
    flag("cause_unclear")
    receive(scan())
    fall_quiet()
    assert (len(listed(client("admin"))), deliveries(client)) == (1, [])


@pytest.mark.both_databases
def test_automatic_sending_leaves_out_technical_doubts_captures_and_uploads(
    site, client, port, receive, fall_quiet, work, flag, tmp_path
):
    name_peer(site, "ARCHIVE", port, automatic=True)
    sure, capture = scan(seed=1), scan(seed=2, SOPClassUID=uid.SecondaryCaptureImageStorage)
    scan(seed=3)[4].save_as(tmp_path / "upload.dcm", enforce_file_format=True)
    with archive(port) as got:
        flag("partial_lungs")
        receive(scan(seed=4)), fall_quiet()
        flag("cause_unclear")
        client("senior").post("/predict?wait=0", files={"files": (tmp_path / "upload.dcm").read_bytes()})
        receive(sure + capture), fall_quiet()
        sure[0].StationName = "ROUTER"
        receive(sure), fall_quiet()
    assert len(listed(client("admin"))) == 4
    assert [one.StudyInstanceUID for one in got if one.Modality == "SR"] == [sure[0].StudyInstanceUID]
    assert [(one["state"], one["reader"]) for one in deliveries(client)] == [("sent", None)]


def test_an_automatic_result_is_held_back_once_late_slices_are_known(
    site, client, port, receive, fall_quiet, later, flag
):
    name_peer(site, "ARCHIVE", port, automatic=True)
    slices = scan()
    flag("cause_unclear")
    receive(slices[:6]), fall_quiet()
    with archive(port) as got:
        receive(slices[6:]), later()
        assert got == []
        fall_quiet(), later()
    assert len([one for one in got if one.Modality == "SR"]) == 1
    assert [one["state"] for one in deliveries(client)] == ["sent", "withdrawn"]


def test_a_result_that_was_sent_is_corrected_after_late_slices_and_a_rerun_whatever_the_doubt(
    site, client, port, receive, fall_quiet, work, flag
):
    name_peer(site, "ARCHIVE", port, automatic=True)
    slices = scan(slices=6)
    with archive(port) as got:
        flag("cause_unclear")
        receive(slices[:4]), fall_quiet()
        flag("missing_slices")
        receive(slices[5:]), fall_quiet()
        [case_id] = listed(client("admin"))
        client("admin").post(f"/cases/{case_id}/rerun?wait=0").raise_for_status()
        work()
    reports = [one for one in got if one.Modality == "SR"]
    assert ["PredecessorDocumentsSequence" in one for one in reports] == [False, True, True]


def test_a_stale_answer_cannot_be_sent_and_a_peer_that_holds_it_is_told(
    site, client, db, blobs, case, port, work, tmp_path
):
    name_peer(site, "ARCHIVE", port, automatic=True)
    name_peer(site, "OTHER", free_port(), automatic=True)
    with archive(port) as got:
        send(client, case, destination="ARCHIVE"), work()
        got.clear()
        renew(db, blobs, case, "stale"), work()
    assert send(client, case, destination="OTHER").status_code == 409
    assert client("admin").get(f"/cases/{case.id}/dicom").status_code == 409
    assert {one["destination"] for one in deliveries(client)} == {"ARCHIVE"}
    capture, report = got
    assert capture.ImageComments.startswith("WITHDRAWN")
    assert ("WITHDRAWN" in str(report), "ubercul" in str(report)) == (True, False)
    for one in got:
        one.save_as(tmp_path / "one.dcm", implicit_vr=True, enforce_file_format=True)
        assert errors(tmp_path / "one.dcm") == []


def test_a_lead_who_reads_blind_is_not_shown_which_cases_were_sent(client, settings, case, port):
    send(client, case)
    settings.blind_reading = True
    traffic = client("lead").get("/admin/pacs").json()
    assert (traffic["deliveries"], traffic["open_deliveries"], len(deliveries(client))) == ([], 0, 1)
