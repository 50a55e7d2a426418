import numpy as np
import pytest

from drapnet.cases import results
from drapnet.cases.pixels import load_pixels
from drapnet.cases.scans import slices_of
from drapnet.store.tables.uploads import Upload
from tests.readers import agree, listed, vote
from tests.stored_cases import finding_of, saved_slices, scan_of

pytestmark = pytest.mark.both_databases


def test_equal_extents_are_listed_by_their_wait_and_next_follows_the_list(client, make_case):
    ann = client("junior", "ann")
    made = [make_case("HC"), make_case("SPT"), make_case("HC", needs_review=True), make_case("CAP")]
    cases = [made[index] for index in (1, 3, 2, 0)]
    order = [case.id for case in cases]
    assert listed(ann) == order
    assert listed(ann, "needs_review") == [order[2]]
    page = ann.get("/cases", params={"limit": 2, "offset": 1}).json()
    assert ([row["id"] for row in page["cases"]], page["total"]) == (order[1:3], 4)

    def following(after):
        return ann.get("/cases/next", params={"after": after}).json()["id"]

    assert [following(one) for one in (*order, "gone")] == [*order[1:], order[0], order[0]]
    for case in cases[1:]:
        vote(ann, case, "pass")
    assert (following(order[0]), following(order[1])) == (None, order[0])


def test_a_study_has_one_row_led_by_its_lung_series(client, make_case):
    ann, sue = client("junior", "ann"), client("senior", "sue")
    soft = make_case("CAP", study_uid="1.2", patient_id="7", suitability=0.2)
    lung = make_case("CAP", study_uid="1.2", patient_id="7", suitability=0.9)
    again = make_case("CAP", study_uid="1.2", patient_id="7", suitability=0.9)
    stranger = make_case("CAP", study_uid="1.2", patient_id="8")
    assert listed(ann) == [lung.id, stranger.id]
    assert ann.get("/cases").json()["cases"][0]["other_series"] == [again.id, soft.id]
    vote(ann, lung, "CAP")
    assert listed(ann, "to_read") == [stranger.id]
    vote(ann, soft, "CAP")
    vote(client("junior", "bob"), soft, "HC")
    assert listed(sue, "needs_senior") == [soft.id]


def test_each_reader_is_given_what_waits_for_them(client, make_case):
    ann, bob, cyd, sue = *(client("junior", name) for name in ("ann", "bob", "cyd")), client("senior")
    new, once, split, final, overruled = (make_case("CAP") for _ in range(5))
    vote(ann, once, "CAP")
    vote(ann, split, "CAP")
    vote(bob, split, "HC")
    agree(client, final, "CAP")
    agree(client, overruled, "other")
    assert listed(ann, "to_read") == [new.id]
    assert listed(cyd, "to_read") == [new.id, once.id]
    assert listed(sue, "to_read") == [new.id, once.id, split.id]
    assert listed(ann, "differs") == listed(client("admin"), "differs") == [overruled.id]
    assert listed(cyd, "differs") == []


def test_search_ignores_case_accents_and_word_order_and_has_no_wildcards(client, make_case):
    ann = client("junior")
    muller = make_case(patient_name="MÜLLER^Anne-Marie", patient_id="A-17", study_date="20260131")
    wang = make_case(patient_name="王^小东", accession="ACC9", series_description="Thorax " * 900)
    for text in ("müller", "anne muller", "Müller, Anne-Marie", "a-17", "2026-01-31"):
        assert listed(ann, text=text) == [muller.id], text
    assert listed(ann, text="小东 acc9") == [wang.id]
    for text in ("%", "_", "\\", "'; --", "\0", "muller acc9"):
        assert listed(ann, text=text) == [], text
    assert len(listed(ann, text=" ")) == 2


def test_a_late_slice_tells_those_who_voted_and_their_picks_follow_the_slice(client, make_case, site, db):
    ann, bob = client("junior", "ann"), client("junior", "bob")
    case = make_case("CAP")
    vote(ann, case, "CAP", slices=[0])
    pixels = [np.zeros((64, 64), np.int16), *(load_pixels(site.blobs, one) for one in slices_of(db, case.id))]
    scan = scan_of(pixels, [5.0, 0.0, -5.0, -10.0])
    upload = db.get(Upload, case.upload_id)
    results.renew_case(db, upload, scan, saved_slices(site, case.id, scan), finding_of(scan, "SPT"))
    db.commit()

    reading = ann.get(f"/cases/{case.id}").json()["reading"]
    assert (reading["updated"], reading["my_vote"]["slices"]) == (True, [1])
    assert (listed(ann, "updated"), listed(bob, "updated")) == ([case.id], [])
    page = ann.get("/cases").json()
    assert (page["updated"], page["cases"][0]["updated"]) == (1, True)
    assert not vote(ann, case, "CAP")["reading"]["updated"]
    assert ann.get("/cases").json()["updated"] == 0
