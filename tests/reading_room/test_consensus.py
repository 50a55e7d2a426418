import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.labels import LABELS, OTHER
from drapnet.reading_room.consensus import Settled, Voice, consensus


def voices(text):
    """'CAP SPT*' is a junior's CAP, then a senior's SPT."""
    return [Voice(place, word.rstrip("*"), "*" in word) for place, word in enumerate(text.split(), 1)]


@pytest.mark.parametrize(
    ("votes", "state", "label", "places"),
    [
        ("", "pending", None, ()),
        ("CAP*", "pending", None, (1,)),
        ("CAP CAP", "final", "CAP", (1, 2)),
        ("other other*", "final", "other", (1, 2)),
        ("CAP CAP SPT* SPT* SPT", "final", "CAP", (1, 2)),
        ("CAP SPT", "needs_senior", None, (1, 2)),
        ("CAP* SPT*", "needs_senior", None, (1, 2)),
        ("CAP SPT SPT", "needs_senior", None, (1, 2)),
        ("CAP SPT SPT CAP*", "final", "CAP", (1, 2, 4)),
        ("CAP SPT SPT* CAP*", "final", "SPT", (1, 2, 3)),
        ("CAP SPT HC*", "disputed", None, (1, 2, 3)),
        ("CAP SPT HC* CAP*", "disputed", None, (1, 2, 3)),
    ],
)
def test_votes_follow_equation_1(votes, state, label, places):
    found = consensus(voices(votes))
    assert (found.state, found.label, found.places) == (state, label, places)


def test_a_split_with_no_senior_left_is_disputed():
    assert consensus(voices("CAP SPT*"), senior_left=False).state == "disputed"


@pytest.mark.parametrize(
    ("votes", "label", "basis"),
    [
        ("CAP SPT", "HC", "settlement"),
        ("CAP SPT CAP*", "HC", "settlement"),
        ("CAP CAP", "CAP", "votes"),
    ],
)
def test_a_settlement_outlasts_later_votes_but_not_a_changed_majority(votes, label, basis):
    assert consensus(voices(votes), settled=Settled(2, "HC"))[:3] == ("final", label, basis)


any_votes = st.lists(st.tuples(st.sampled_from([*LABELS, OTHER]), st.booleans()), max_size=7).map(
    lambda votes: [Voice(place, *vote) for place, vote in enumerate(votes, 1)]
)
seeded = settings(derandomize=True, deadline=None, max_examples=100)


@seeded
@given(any_votes)
def test_a_final_label_has_two_counted_votes_and_later_votes_never_move_it(votes):
    found = consensus(votes)
    assert found == consensus(votes[::-1])
    if found.state == "final":
        assert sum(vote.label == found.label for vote in votes if vote.place in found.places) == 2
    for count in range(len(votes)):
        earlier = consensus(votes[:count])
        if earlier.state in ("final", "disputed"):
            assert earlier == found


@seeded
@given(any_votes)
def test_a_confirmed_diagnosis_outranks_everything(votes):
    found = consensus(votes, settled=Settled(3, "HC"), confirmed="SPT")
    assert found[:3] == ("final", "SPT", "confirmation")
