import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import delete, update

from drapnet.cases import changes, results
from drapnet.cases.scans import slices_of
from drapnet.store.tables.cases import Case
from drapnet.store.tables.changes import Change, ChangeCounter
from tests.readers import agree, put, vote
from tests.stored_cases import finding_of, scan_of


class Follower:
    def __init__(self, client):
        self.client, self.cursor = client, ""

    def news(self, limit=100):
        found = []
        while True:
            page = self.client.get("/changes", params={"after": self.cursor, "limit": limit}).json()
            found += page["changes"]
            self.cursor = page["next"]
            if not page["more"]:
                return found

    def ids(self, limit=100):
        return [one["case_id"] for one in self.news(limit)]


@pytest.fixture
def ris(client):
    return Follower(client("integration", "ris"))


@pytest.mark.both_databases
def test_each_new_result_and_each_change_of_a_final_label_comes_once(ris, client, make_case, db):
    cases = [make_case("CAP", accession=f"A{number}") for number in range(5)]
    assert [one["accession"] for one in ris.news(limit=2)] == ["A0", "A1", "A2", "A3", "A4"]
    case, senior = cases[1], client("senior")

    def labels():
        return [(one["case_id"], one["label"], one["final_label"], one["basis"]) for one in ris.news()]

    vote(client("junior", "ann"), case, "CAP")
    assert labels() == []
    agree(client, case, "CAP")
    assert labels() == [(case.id, "CAP", "CAP", "votes")]
    vote(senior, case, "HC")
    assert labels() == []
    put(senior, case, "confirmation", label="SPT", method="culture")
    assert labels() == [(case.id, "CAP", "SPT", "confirmation")]
    put(ris.client, cases[0], "confirmation", label="CAP", method="culture")
    assert ris.ids() == [cases[0].id]
    assert ris.client.delete(f"/cases/{cases[0].id}/confirmation").status_code == 200
    assert labels() == [(cases[0].id, "CAP", None, None)]

    again = finding_of(scan_of(np.zeros((3, 64, 64), np.int16)), "COVID-19")
    results.add_result(db, case.id, [one.id for one in slices_of(db, case.id)], again)
    db.commit()
    assert labels() == [(case.id, "COVID-19", "SPT", "confirmation")]

    assert client("admin").delete(f"/cases/{cases[2].id}").status_code == 204
    assert Follower(ris.client).ids() == [cases[number].id for number in (3, 4, 0, 1)]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_change_that_commits_after_a_later_one_is_not_missed(ris, make_case, db):
    """SQLite has one writer at a time, so only PostgreSQL can commit out of order."""
    slow = make_case()
    changes.note_change(db, slow.id)
    quick = make_case()
    assert ris.ids() == [quick.id]
    db.commit()
    assert ris.ids() == [slow.id]


@pytest.mark.both_databases
def test_followers_end_with_the_last_state_whatever_runs_beside_them(client, make_case, site):
    cases = [make_case(slices=1) for _ in range(4)]

    def write(case):
        dice = random.Random(case.id)
        for step in range(1, 16):
            with site.session() as db:
                db.execute(update(Case).filter_by(id=case.id).values(opacity_percent=step))
                changes.note_change(db, case.id)
                db.rollback() if step < 15 and dice.random() < 0.3 else db.commit()

    def follow(follower):
        known, last_round = {}, False
        while not last_round:
            last_round = all(writer.done() for writer in writers)
            known |= {one["case_id"]: one["opacity_percent"] for one in follower.news(limit=2)}
        return known, follower

    followers = [Follower(client("integration", name)) for name in "ab"]
    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, case) for case in cases]
        for known, follower in list(pool.map(follow, followers)):
            known.update({one["case_id"]: one["opacity_percent"] for one in follower.news()})
            assert known == {case.id: 15 for case in cases}


def test_a_cursor_from_before_a_restore_still_finds_what_is_new(ris, make_case, db):
    make_case()
    assert len(ris.ids()) == 1
    db.execute(delete(Change))
    db.execute(delete(ChangeCounter))
    db.commit()
    new = make_case()
    assert ris.ids() == [new.id]


def test_a_cursor_that_is_not_ours_is_refused(ris):
    for cursor in ("yesterday", "-1", "9" * 30, "1\n2"):
        assert ris.client.get("/changes", params={"after": cursor}).status_code == 422
