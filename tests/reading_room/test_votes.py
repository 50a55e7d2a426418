from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import select

from drapnet.reading_room import votes
from drapnet.reading_room.ballots import Ballot
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import StoredFinalLabel, Vote
from tests.readers import agree, listed, put, vote


@pytest.fixture
def ann(client):
    return client("junior", "ann")


@pytest.fixture
def bob(client):
    return client("junior", "bob")


@pytest.fixture
def sue(client):
    return client("senior", "sue")


@pytest.fixture
def case(make_case):
    return make_case("CAP", slices=6, keys=[4, 1])


@pytest.mark.both_databases
def test_two_juniors_disagree_and_a_senior_decides(ann, bob, sue, client, case):
    assert vote(ann, case, "CAP")["consensus"] == {"state": "pending", "label": None}
    assert vote(bob, case, "SPT")["consensus"] == {"state": "needs_senior", "label": None}
    assert vote(client("junior", "cyd"), case, "CAP")["consensus"]["state"] == "needs_senior"
    body = vote(sue, case, "SPT")
    assert body["consensus"] == {"state": "final", "label": "SPT"}
    counts = {one["reader"]: one["counts"] for one in body["reading"]["votes"]}
    assert counts == {"ann": True, "bob": True, "cyd": False, "sue": True}


def test_a_changed_vote_keeps_its_place_and_history_and_reopens_the_case(ann, sue, client, case, db):
    agree(client, case, "other")
    body = vote(ann, case, "HC")
    assert body["consensus"] == {"state": "needs_senior", "label": None}
    assert db.get(StoredFinalLabel, case.id) is None
    reading = body["reading"]
    assert [(one["reader"], one["label"]) for one in reading["votes"]] == [("ann", "HC"), ("bob", "other")]
    assert [(one["label"], one["saw_others"]) for one in reading["history"]] == [("other", False)]
    assert reading["my_vote"]["saw_others"]


def test_one_person_has_one_vote(ann, case):
    vote(ann, case, "CAP")
    body = vote(ann, case, "CAP")
    assert body["consensus"]["state"] == "pending"
    assert (len(body["reading"]["votes"]), body["reading"]["history"]) == (1, [])


def test_a_pass_takes_no_place_and_withdraws_a_vote(ann, bob, sue, case):
    vote(ann, case, "pass")
    vote(bob, case, "HC")
    assert vote(sue, case, "HC")["consensus"]["label"] == "HC"
    assert not vote(ann, case, "SPT")["reading"]["my_vote"]["counts"]
    assert vote(bob, case, "pass")["consensus"]["state"] == "disputed"


@pytest.mark.both_databases
def test_no_senior_left_follows_the_accounts(ann, bob, client, case):
    admin = client("admin")

    def state():
        found = admin.get(f"/cases/{case.id}").json()["consensus"]["state"]
        assert admin.get("/cases").json()["cases"][0]["consensus"]["state"] == found
        assert listed(admin, "disputed") == [case.id] * (found == "disputed")
        assert listed(admin, "needs_senior") == [case.id] * (found == "needs_senior")
        return found

    vote(ann, case, "CAP")
    vote(bob, case, "SPT")
    assert state() == "disputed"
    sue = client("senior", "sue")
    assert state() == "needs_senior"
    vote(sue, case, "pass")
    assert state() == "disputed"
    client("senior", "sam")
    assert state() == "needs_senior"
    admin.patch("/admin/users/sam", json={"disabled": True})
    assert state() == "disputed"


def test_a_disabled_readers_vote_stays(ann, bob, client, case):
    vote(ann, case, "SPT")
    client("admin").patch("/admin/users/ann", json={"disabled": True})
    assert ann.get(f"/cases/{case.id}").status_code == 401
    assert vote(bob, case, "SPT")["consensus"]["label"] == "SPT"


def test_a_senior_settles_three_labels_with_a_written_reason(ann, bob, sue, case):
    url = f"/cases/{case.id}/settlement"
    vote(ann, case, "CAP")
    vote(bob, case, "SPT")
    assert "Vote on this case first" in sue.put(url, json={"label": "SPT", "reason": "Cavity."}).text
    body = vote(sue, case, "HC")
    assert (body["consensus"]["state"], body["reading"]["can_settle"]) == ("disputed", True)
    assert sue.put(url, json={"label": "SPT", "reason": " \n"}).status_code == 422
    body = put(sue, case, "settlement", label="SPT", reason="Cavity.", slices=[2])
    assert (body["consensus"]["label"], body["reading"]["basis"]) == ("SPT", "settlement")
    assert (
        body["reading"]["settlement"].items() >= {"reader": "sue", "reason": "Cavity.", "slices": [2]}.items()
    )
    assert put(sue, case, "settlement", label="other", reason="A mass.")["consensus"]["label"] == "other"


def test_an_agreed_case_cannot_be_settled(sue, client, case):
    agree(client, case, "CAP")
    vote(sue, case, "HC")
    assert sue.put(f"/cases/{case.id}/settlement", json={"label": "HC", "reason": "No."}).status_code == 409


@pytest.mark.both_databases
def test_a_confirmed_diagnosis_outranks_the_votes_until_it_is_withdrawn(ann, sue, client, case):
    agree(client, case, "CAP")
    put(sue, case, "confirmation", label="COVID-19", method="pcr")
    body = put(sue, case, "confirmation", label="SPT", method="culture", note="Week 6")
    assert (body["consensus"]["label"], body["reading"]["votes"]) == ("SPT", [])
    seen = ann.get(f"/cases/{case.id}").json()
    assert (seen["consensus"]["label"], len(seen["reading"]["votes"])) == ("SPT", 2)
    assert sue.delete(f"/cases/{case.id}/confirmation").json()["consensus"] == {
        "state": "final",
        "label": None,
    }
    assert ann.get(f"/cases/{case.id}").json()["consensus"]["label"] == "CAP"


@pytest.mark.parametrize(
    ("ballot", "slices"),
    [
        ({"label": "CAP"}, [1, 4]),
        ({"label": "CAP", "slices": [5, 0, 5]}, [0, 5]),
        ({"label": "SPT"}, []),
        ({"label": "HC", "slices": [2]}, []),
    ],
)
def test_a_vote_confirms_or_picks_slices(ann, case, ballot, slices):
    assert vote(ann, case, **ballot)["reading"]["my_vote"]["slices"] == slices


def test_picking_slices_afterwards_leaves_the_vote_independent(ann, case):
    vote(ann, case, "SPT")
    vote(ann, case, "SPT", slices=[3])
    mine = vote(ann, case, "SPT")["reading"]["my_vote"]
    assert (mine["slices"], mine["counts"], mine["saw_others"]) == ([3], True, False)


def test_a_bad_ballot_is_refused_and_loses_nothing(ann, case):
    vote(ann, case, "CAP")
    for ballot in (
        {},
        {"label": "flu"},
        *({"label": "SPT", "slices": [one]} for one in (6, -1, 10**30, "x")),
    ):
        assert ann.put(f"/cases/{case.id}/vote", json=ballot).status_code == 422
    assert ann.get(f"/cases/{case.id}").json()["reading"]["my_vote"]["label"] == "CAP"


@pytest.mark.both_databases
def test_feedback_comes_back_as_it_was_given_and_is_replaced(ann, case):
    given = {
        "answer_right": False,
        "heatmap": "misled",
        "comment": "<b>Höhle</b> 100%",
        "key_slices": [0, 3],
        "outlines": [{"slice": 3, "points": [[1.5, 2], [30, 2], [30, 64]]}],
    }
    assert put(ann, case, "feedback", **given)["reading"]["my_feedback"].items() >= given.items()
    outside = {"outlines": [{"slice": 3, "points": [[1, 2], [65, 2], [30, 40]]}]}
    assert "64 pixels wide" in ann.put(f"/cases/{case.id}/feedback", json=outside).text
    body = put(ann, case, "feedback", comment="\0")
    assert (body["reading"]["my_feedback"]["outlines"], body["consensus"]["state"]) == ([], "pending")


def at_once(site, case, ballots):
    start = Barrier(len(ballots))

    def cast(ballot):
        with site.session() as db:
            loaded = db.get(Case, case.id)
            start.wait()
            votes.cast(db, loaded, ballot[0], Ballot(label=ballot[1]), site.settings)
            db.commit()

    with ThreadPoolExecutor(len(ballots)) as pool:
        list(pool.map(cast, ballots))


@pytest.mark.both_databases
def test_votes_at_the_same_instant_give_the_right_consensus(site, db, make_user, make_case):
    readers = [make_user("junior", name) for name in ("ann", "bob", "cyd", "dan")]
    for count in (2, 2, 2, 4, 4):
        case = make_case(slices=1)
        at_once(site, case, [(reader, "SPT") for reader in readers[:count]])
        assert sorted(db.scalars(select(Vote.place).filter_by(case_id=case.id))) == [1, 2, 3, 4][:count]
        assert (db.get(Case, case.id).state, db.get(StoredFinalLabel, case.id).label) == ("final", "SPT")

    case = make_case(slices=1)
    at_once(site, case, [(readers[0], label) for label in ("CAP", "CAP", "SPT", "HC")])
    assert len(db.scalars(select(Vote).filter_by(case_id=case.id, standing=True)).all()) == 1
    assert db.get(Case, case.id).state == "pending"
