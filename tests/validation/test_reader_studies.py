import csv
import io
import re

import pytest
from sqlalchemy import func, select, update
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from drapnet.reading_room.independence import independent_labels
from drapnet.store.tables.reading_room import Vote
from drapnet.store.tables.uploads import Upload
from drapnet.store.tables.validation import StudyRead
from drapnet.validation.reader_studies.reads import majority
from tests.readers import agree, listed, put, vote


def start(client, cases, *readers, name="Pilot"):
    for reader in readers:
        client("junior", reader)
    plan = {"name": name, "readers": readers, "cases": [case.id for case in cases]}
    answer = client("admin").post("/admin/reader-studies", json=plan)
    assert answer.status_code == 201, answer.text
    return f"/reader-studies/{answer.json()['id']}"


def give(reader, step, label, confidence=3, **more):
    read = {"label": label, "confidence": confidence, **more}
    return reader.put(f"{step['case']['url']}/reads/{step['arm']}", json=read)


def read_all(reader, study, unaided, aided=None):
    """The labels are by each case's number of slices, from 1."""
    step = reader.post(f"{study}/next").json()
    while step["arm"]:
        labels = aided if aided and step["arm"] == "aided" else unaided
        step = give(reader, step, labels[len(step["case"]["slices"]) - 1]).json()


@pytest.mark.parametrize(
    ("labels", "expected"), [("a", None), ("aa", "a"), ("ab", None), ("aba", "a"), ("aabc", None), ("", None)]
)
def test_a_label_needs_two_readers_and_more_than_half(labels, expected):
    assert majority(list(labels)) == expected


@pytest.mark.both_databases
def test_three_readers_give_accuracy_kappa_a_csv_and_independent_labels(client, make_case, db):
    admin, truths = client("admin"), ["SPT", "CAP", "other"]
    cases = [make_case("SPT", slices=slices, patient_id=f"Roe-{slices}") for slices in (1, 2, 3, 4)]
    for case, truth in zip(cases, truths, strict=False):
        put(client("senior"), case, "confirmation", label=truth, method="culture")
    study = start(client, cases, "ann", "bob", "cy", name="=cmd()")
    said = {"ann": [*truths, "HC"], "bob": ["CAP", "CAP", "other", "HC"], "cy": ["HC", "SPT", "other", "CAP"]}
    for name, labels in said.items():
        read_all(client("junior", name), study, labels, ["SPT", "CAP", "SPT", "SPT"])

    found = admin.get(study).json()
    right = {
        one["name"]: (one["unaided"]["accuracy"]["count"], one["aided"]["accuracy"]["count"])
        for one in found["by_reader"]
    }
    assert right == {"ann": (3, 2), "bob": (2, 2), "cy": (1, 2)}
    assert (found["all_readers"]["put_right"], found["all_readers"]["put_wrong"]) == (3, 3)
    table = aggregate_raters(list(zip(*said.values(), strict=True)))[0]
    assert found["kappa"] == {"cases": 4, "unaided": pytest.approx(fleiss_kappa(table), abs=1e-4), "aided": 1}
    assert found["closed_at"] and {
        one["name"] for one in client("senior").get(study).json()["by_reader"]
    } == {None}

    text = admin.get(f"/admin{study}/reads.csv").text
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == 3 * 4 * 2 and {row["study"] for row in rows} == {"'=cmd()"}
    assert not any(secret in text for secret in ("ann", "Roe", cases[0].id))
    orders = {tuple(row["case"] for row in rows if row["reader"] == reader) for reader in ("R1", "R2", "R3")}
    assert len(orders) == 3
    assert sum(row["correct"] == "1" for row in rows) == 12

    assert independent_labels(db) == dict(zip([case.id for case in cases], [*truths, "HC"], strict=True))
    assert db.scalar(select(func.count()).select_from(Vote)) == 0
    assert admin.get(f"/cases/{cases[3].id}").json()["consensus"] == {"state": "pending", "label": None}


def test_the_study_shows_the_model_only_after_the_unaided_read_and_never_names_the_case(client, make_case):
    case = make_case("SPT", patient_name="Roe^Jane", accession="A77")
    study, ann = start(client, [case, make_case("SPT")], "ann"), client("junior", "ann")
    first = ann.post(f"{study}/next")
    step, url = first.json(), first.json()["case"]["url"]
    assert ann.post(f"{study}/next").json() == step
    assert not any(secret in first.text for secret in ("SPT", "abnormal", "Roe", "A77", "0.dcm", case.id))
    assert ann.get(step["case"]["slices"][0]["pixels_url"]).status_code == 200
    assert ann.get(f"{url}/heat").status_code == ann.get(f"{url}/masks").status_code == 403
    assert ann.get(f"{study}/cases/2/slices/0/pixels").status_code == 404
    assert client("junior", "bob").get(step["case"]["slices"][0]["pixels_url"]).status_code == 404
    assert give(ann, step | {"arm": "aided"}, "CAP").status_code == 409

    aided = give(ann, step, "CAP", seconds=3600)
    assert aided.json()["case"]["differential"] == ["SPT", "other"] and "Roe" not in aided.text
    assert ann.get(f"{url}/heat").status_code == ann.get(f"{url}/masks").status_code == 200
    assert give(ann, step, "CAP").json() == aided.json()
    assert give(ann, step, "SPT").status_code == 409
    (row,) = csv.DictReader(io.StringIO(client("admin").get(f"/admin{study}/reads.csv").text))
    assert row["label"] == "CAP" and float(row["seconds"]) < 600


def test_no_other_route_tells_a_studys_reader_the_answer_or_the_truth(client, make_case):
    admin, lead = client("admin"), client("lead")
    healthy = make_case("HC")
    case, earlier = (make_case("SPT", needs_review=True, patient_id="p7", study_uid=uid) for uid in "12")
    agree(client, case, "other")
    plan = {"name": "Pilot", "readers": ["lead"], "cases": [case.id]}
    study = f"/reader-studies/{admin.post('/admin/reader-studies', json=plan).json()['id']}"
    for one in (case, earlier):
        shown = vote(lead, one, "CAP")
        assert shown["model_hidden"] and shown["consensus"]["label"] is None
        assert [own["reader"] for own in shown["reading"]["votes"]] == ["lead"]
        for part in ("heat", "masks", "slices/0/mask.png", "slices/0/overlay.png", "dicom"):
            assert lead.get(f"/cases/{one.id}/{part}").status_code == 403, part
    for path in ("/cases", f"/cases/{case.id}", f"/uploads/{case.upload_id}", f"/cases/{case.id}/fhir"):
        assert not re.search("abnormal|uberculosis|:0[.]85", lead.get(path).text, re.IGNORECASE), path
    assert listed(lead) == [healthy.id, case.id, earlier.id]
    assert listed(lead, "needs_review") == listed(lead, "differs") == []
    assert lead.get(f"/cases/{healthy.id}").json()["label"] == "HC"
    assert lead.get(study).status_code == lead.get(f"/admin{study}/reads.csv").status_code == 403

    step = lead.post(f"{study}/next").json()
    admin.post(f"/admin{study}/close")
    assert give(lead, step, "CAP").status_code == 409
    assert lead.get(f"/cases/{case.id}").json()["consensus"]["label"] == "other"


def test_a_reader_who_has_met_the_patient_gives_no_independent_evidence(client, make_case, db):
    case, earlier = (make_case("CAP", slices=1, patient_id="p7", study_uid=uid) for uid in "12")
    client("junior", "ann").get(f"/cases/{earlier.id}")
    for name in ("first", "second"):
        study = start(client, [case], "ann", "bob", name=name)
        for reader in ("ann", "bob"):
            read_all(client("junior", reader), study, ["CAP"])
    assert sorted(db.scalars(select(StudyRead.seen_before))) == [False, True, True, True]
    assert independent_labels(db) == {}


def test_a_deleted_case_is_passed_over(client, make_case):
    case = make_case()
    study, ann = start(client, [case], "ann"), client("junior", "ann")
    step = ann.post(f"{study}/next").json()
    assert client("admin").delete(f"/cases/{case.id}").status_code == 204
    assert give(ann, step, "HC").status_code == 404
    assert ann.post(f"{study}/next").json()["arm"] is None
    assert client("admin").get(study).json()["by_reader"] == []


def test_a_draw_takes_one_case_for_each_patient(client, make_case):
    for patient, study in (("p1", "1"), ("p1", "2"), ("p2", "3")):
        agree(client, make_case(patient_id=patient, study_uid=study), "HC")
    make_case()
    plan = {"name": "Drawn", "readers": ["ann"], "draw_from": "labelled"}
    assert client("admin").post("/admin/reader-studies", json=plan).json()["cases"] == 2
    assert [one["my_finished"] for one in client("junior", "ann").get("/reader-studies").json()] == [0]
    assert client("junior", "bob").get("/reader-studies").json() == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "Pilot"}, "already has this name"),
        ({"readers": ["admin"]}, "not an active reader"),
        ({"cases": ["A1", "A2"]}, "Entry 2 in the list of cases matches no case"),
        ({"cases": [], "draw_from": "imported"}, "no such cases"),
        ({"cases": []}, "list the cases"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(client, make_case, change, message):
    start(client, [make_case(accession="A1")], "ann")
    plan = {"name": "Second", "readers": ["ann"], "cases": ["A1"]} | change
    assert message in client("admin").post("/admin/reader-studies", json=plan).json()["detail"]


def test_an_imported_case_is_hidden_whole_since_its_file_name_may_be_its_diagnosis(client, make_case, db):
    case, routine = make_case("SPT"), make_case()
    db.execute(update(Upload).filter_by(id=case.upload_id).values(origin="import"))
    db.commit()
    study, ann = start(client, [case], "ann"), client("junior", "ann")
    assert listed(ann) == [routine.id] and len(listed(client("junior", "bob"))) == 2
    assert (
        ann.get(f"/cases/{case.id}").status_code == ann.get(f"/uploads/{case.upload_id}").status_code == 403
    )
    read_all(ann, study, ["SPT"] * 3)
    assert ann.get(f"/cases/{case.id}").status_code == 200


def test_a_routine_vote_after_a_studys_read_is_not_taken_for_a_blind_one(client, make_case):
    cases = [make_case("SPT", slices=slices) for slices in (1, 2)]
    study, ann = start(client, cases, "ann"), client("junior", "ann")
    step = ann.post(f"{study}/next").json()
    give(ann, step, "CAP")
    saw = [vote(ann, case, "SPT")["reading"]["my_vote"]["saw_model"] for case in cases]
    assert saw == [case.slice_count == len(step["case"]["slices"]) for case in cases]
