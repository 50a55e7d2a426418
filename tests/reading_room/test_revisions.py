"""An action names the state that it was confirmed on."""

import pytest

from drapnet.cases import results
from drapnet.cases.scans import slices_of, stored_scan
from tests.readers import agree, put, vote
from tests.stored_cases import finding_of


def reading(client, case):
    return client.get(f"/cases/{case.id}").json()["reading"]


@pytest.fixture
def disputed(client, make_case):
    case = make_case("CAP")
    vote(client("junior", "ann"), case, "CAP")
    vote(client("junior", "bob"), case, "SPT")
    vote(client("senior", "sue"), case, "HC")
    return case


@pytest.mark.both_databases
def test_no_action_is_taken_on_a_state_that_has_changed(client, disputed):
    sue, admin, url = client("senior", "sue"), client("admin"), f"/cases/{disputed.id}"
    old = {"revision": reading(sue, disputed)["revision"]}
    shown_to_admin = {"revision": reading(admin, disputed)["revision"]}
    vote(client("junior", "ann"), disputed, "COVID-19")
    before = reading(sue, disputed)

    answers = [
        sue.put(f"{url}/vote", json={"label": "SPT", **old}),
        sue.put(f"{url}/settlement", json={"label": "SPT", "reason": "Cavity.", **old}),
        sue.put(f"{url}/confirmation", json={"label": "SPT", "method": "pcr", **old}),
        sue.delete(f"{url}/confirmation", params=old),
        admin.delete(url, params=shown_to_admin),
    ]

    assert [answer.status_code for answer in answers] == [409] * 5
    assert reading(sue, disputed) == before
    assert vote(sue, disputed, "SPT", revision=before["revision"])["consensus"]["label"] == "SPT"
    assert admin.delete(url, params={"revision": reading(admin, disputed)["revision"]}).status_code == 204


def test_a_new_result_changes_the_revision_and_a_hidden_vote_does_not(client, make_case, db, blobs):
    ann, case = client("junior", "ann"), make_case("HC")
    shown = reading(ann, case)["revision"]
    vote(client("junior", "bob"), case, "CAP")
    assert reading(ann, case)["revision"] == shown
    finding = finding_of(stored_scan(db, blobs, case), "SPT")
    results.add_result(db, case.id, [one.id for one in slices_of(db, case.id)], finding)
    db.commit()
    assert reading(ann, case)["revision"] != shown


def test_a_reader_is_told_which_votes_would_undo_the_final_label(client, make_case):
    ann, cyd, case = client("junior", "ann"), client("junior", "cyd"), make_case("CAP")
    assert vote(ann, case, "CAP")["reading"]["undoing_votes"] == []
    agree(client, case, "CAP")
    assert reading(ann, case)["undoing_votes"] == ["COVID-19", "SPT", "HC", "other", "pass"]
    assert vote(cyd, case, "SPT")["reading"]["undoing_votes"] == []
    put(client("senior"), case, "confirmation", label="CAP", method="culture")
    assert reading(ann, case)["undoing_votes"] == []


def test_a_second_confirmation_can_be_held_back_and_both_stay_in_the_history(client, make_case):
    sue, sam, case = client("senior", "sue"), client("senior", "sam"), make_case("CAP")
    put(sue, case, "confirmation", label="SPT", method="culture", note="Week 6")
    second = {"label": "CAP", "method": "pcr"}
    refusal = sam.put(f"/cases/{case.id}/confirmation", json=second | {"replace": False})
    assert (refusal.status_code, reading(sam, case)["confirmation"]) == (409, None)

    seen = put(sam, case, "confirmation", **second)["reading"]

    assert seen["confirmation"]["reader"] == "sam"
    assert [(one["reader"], one["label"], one["reason"]) for one in seen["earlier_rulings"]] == [
        ("sue", "SPT", "Week 6")
    ]
    assert reading(client("junior"), case)["earlier_rulings"] == []


def test_a_settlement_that_votes_overtake_no_longer_decides(client, disputed):
    settled = put(client("senior", "sue"), disputed, "settlement", label="HC", reason="Clear.")
    assert settled["reading"]["settlement"]["decides"]
    body = vote(client("junior", "bob"), disputed, "CAP")
    assert (body["consensus"]["label"], body["reading"]["settlement"]["decides"]) == ("CAP", False)
