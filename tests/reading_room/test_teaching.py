import pytest

from drapnet.reading_room.teaching import each_image_once, teaching_slices
from tests.readers import vote


@pytest.mark.parametrize(
    ("label", "model", "picked", "slices"),
    [
        ("CAP", "CAP", "", "k"),
        ("CAP", "CAP", "p", "p"),
        ("CAP", "HC", "", ""),
        ("CAP", "SPT", "", ""),
        ("other", "SPT", "", ""),
        ("CAP", "HC", "p", "p"),
        ("HC", "SPT", "", "k"),
        ("HC", "HC", "p", "kp"),
    ],
)
def test_an_overruled_models_key_slices_never_teach_a_disease(label, model, picked, slices):
    assert teaching_slices(label, model, "k", picked) == set(slices)


def test_copies_teach_once_and_an_image_with_two_labels_never():
    slices = [("a", "CAP"), ("a", "CAP"), ("b", "CAP"), ("b", "SPT"), ("c", "HC")]
    assert each_image_once(slices, lambda one: one[0], lambda one: one[1]) == [("a", "CAP"), ("c", "HC")]


@pytest.mark.parametrize(
    ("label", "count", "takes", "slices"),
    [("other", 3, True, []), ("other", 1, True, [0]), ("HC", 1, False, []), ("pass", 3, False, [])],
)
def test_the_page_is_told_whether_a_vote_names_slices(client, make_case, label, count, takes, slices):
    mine = vote(client("junior"), make_case("CAP", slices=count), label)["reading"]["my_vote"]
    assert (mine["takes_slices"], mine["slices"]) == (takes, slices)
