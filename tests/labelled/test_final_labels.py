import pytest

from drapnet.cases import results
from drapnet.cases.scans import slices_of, stored_scan
from drapnet.labelled import final_labels as module
from drapnet.labelled.final_labels import final_labels
from drapnet.reading_room import rulings
from drapnet.reading_room.ballots import Confirmation
from tests.readers import agree, put, vote
from tests.stored_cases import finding_of


def taught(db):
    return {one.case_id: (one.label, [row.index for row in one.slices]) for one in final_labels(db)}


@pytest.mark.both_databases
def test_only_real_final_cases_teach(client, make_case, db, monkeypatch):
    monkeypatch.setattr(module, "BATCH", 2)
    ann, bob = client("junior", "ann"), client("junior", "bob")
    agreed, pending, disputed, unpicked = (make_case("CAP", patient_id="7") for _ in range(4))
    single, imported = make_case("HC", slices=1), make_case("HC")
    agree(client, agreed, "CAP")
    agree(client, make_case("CAP", synthetic=True), "CAP")
    agree(client, unpicked, "SPT")
    agree(client, single, "other")
    vote(ann, pending, "CAP")
    vote(ann, disputed, "CAP")
    vote(bob, disputed, "HC")
    rulings.confirm(db, imported, None, Confirmation(label="SPT", method="import", slices=[0, 2]))
    db.commit()
    assert taught(db) == {
        agreed.id: ("CAP", [1]),
        unpicked.id: ("SPT", []),
        single.id: ("other", [0]),
        imported.id: ("SPT", [0, 2]),
    }
    patients = {one.case_id: one.patient for one in final_labels(db)}
    assert patients[agreed.id] == patients[unpicked.id] != patients[single.id] is None


def test_only_those_who_gave_the_final_label_pick_its_slices(client, make_case, db):
    ann, bob, sue = client("junior", "ann"), client("junior", "bob"), client("senior")
    case = make_case("CAP", slices=8, keys=[7])
    vote(ann, case, "SPT", slices=[0])
    vote(ann, case, "SPT", slices=[1])
    vote(bob, case, "CAP", slices=[2])
    vote(sue, case, "SPT")
    put(bob, case, "feedback", key_slices=[3])
    put(sue, case, "feedback", key_slices=[4], outlines=[{"slice": 5, "points": [[1, 1], [9, 1], [9, 9]]}])
    assert taught(db) == {case.id: ("SPT", [1, 4, 5])}


def test_a_later_model_that_agrees_does_not_lend_its_key_slices(client, make_case, db, blobs):
    case = make_case("HC")
    agree(client, case, "SPT")
    finding = finding_of(stored_scan(db, blobs, case), "SPT")
    results.add_result(db, case.id, [one.id for one in slices_of(db, case.id)], finding)
    db.commit()
    assert taught(db) == {case.id: ("SPT", [])}
