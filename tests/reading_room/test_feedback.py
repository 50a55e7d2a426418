"""Feedback that is changed part by part, and the patterns of tuberculosis."""

import pytest

from drapnet.labelled.final_labels import final_labels
from tests.readers import put, vote

TRIANGLE = {"slice": 1, "points": [[1.5, 2], [30, 2], [30, 40]]}


def amend(client, case, **change):
    answer = client.patch(f"/cases/{case.id}/feedback", json=change)
    assert answer.status_code == 200, answer.text
    return answer.json()["reading"]["my_feedback"]


@pytest.mark.both_databases
def test_a_change_keeps_all_that_it_does_not_name_and_may_be_repeated(client, make_case):
    ann, case = client("junior"), make_case("CAP")
    put(ann, case, "feedback", answer_right=True, comment="A cavity", key_slices=[2])
    for change in 2 * [{"pick": [0]}, {"draw": [TRIANGLE]}, {"tick": ["cavity"]}, {"heatmap": "helped"}]:
        mine = amend(ann, case, **change)
    kept = {"answer_right": True, "comment": "A cavity", "patterns": ["cavity"]}
    assert (
        mine.items() >= (kept | {"heatmap": "helped", "key_slices": [0, 2], "outlines": [TRIANGLE]}).items()
    )

    mine = amend(ann, case, unpick=[2], erase=[TRIANGLE], heatmap=None)
    assert mine.items() >= (kept | {"heatmap": None, "key_slices": [0], "outlines": []}).items()
    assert put(ann, case, "feedback", comment="Replaced")["reading"]["my_feedback"]["patterns"] == ["cavity"]


@pytest.mark.parametrize(
    ("edited", "sent", "kept"),
    [
        ("First", "Second", "Second"),
        ("First", "", ""),
        ("", "Second", "First\n\nSecond"),
        ("", "First, and more", "First, and more"),
        ("Older", "", "First"),
    ],
)
def test_a_comment_from_another_tab_is_kept(client, make_case, edited, sent, kept):
    ann, case = client("junior"), make_case()
    amend(ann, case, comment="First")
    assert amend(ann, case, comment=sent, comment_was=edited)["comment"] == kept


def test_a_pick_is_refused_once_the_slices_have_other_numbers(client, make_case):
    answer = client("junior").patch(f"/cases/{make_case().id}/feedback", json={"pick": [0], "slice_count": 2})
    assert answer.status_code == 409


def test_a_reader_ticks_active_or_healed_but_not_both(client, make_case):
    ann, case = client("junior"), make_case("SPT")
    amend(ann, case, tick=["active", "miliary"])
    assert amend(ann, case, tick=["healed"])["patterns"] == ["miliary", "healed"]
    assert ann.patch(f"/cases/{case.id}/feedback", json={"tick": ["active", "healed"]}).status_code == 422


def test_patterns_show_after_the_vote_and_go_with_the_final_label(client, make_case, db):
    ann, bob, sue = client("junior", "ann"), client("junior", "bob"), client("senior", "sue")
    case = make_case("SPT")
    amend(ann, case, tick=["cavity", "active"])
    amend(bob, case, tick=["effusion"])
    assert sue.get(f"/cases/{case.id}").json()["reading"]["patterns"] == []
    amend(sue, case, tick=["cavity", "tree_in_bud", "healed"])
    vote(ann, case, "SPT")
    vote(bob, case, "CAP")

    shown = vote(sue, case, "SPT")["reading"]["patterns"]

    assert shown[0] == {"pattern": "cavity", "name": "Cavity", "readers": ["ann", "sue"]}
    assert [final.patterns for final in final_labels(db)] == [["cavity", "tree_in_bud"]]
