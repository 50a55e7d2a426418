from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.labelled.split import Marked, place


def case(name, *marks, label="HC"):
    return Marked(name, label, frozenset(marks))


def test_three_in_ten_patients_of_every_label_are_held_out():
    cases = [case(f"{label}{n}", f"{n}{label}", label=label) for label in ("HC", "SPT") for n in range(10)]
    sides = place(cases, {}).sides
    assert Counter(c.label for c in cases if sides[c.case] == "holdout") == {"HC": 3, "SPT": 3}


def test_a_copy_under_another_patient_follows_the_original():
    placed = place([case("copy", "patient-b", "image")], {"patient-a": "holdout", "image": "holdout"})
    assert placed.sides == {"copy": "holdout"}
    assert placed.new_marks == {"patient-b": "holdout"}


def test_a_patient_found_on_both_sides_is_not_judged_on():
    known = {"a": "training", "image-a": "training", "b": "holdout", "image-b": "holdout"}
    cases = [case("a", "a", "image-a"), case("b", "b", "image-b"), case("tie", "a", "image-b")]
    assert place(cases, known).sides == {"a": "training"}


arrivals = st.lists(
    st.tuples(
        st.sampled_from(["HC", "CAP"]),
        st.frozensets(st.sampled_from("abcdefghijklmnopqrst"), min_size=1, max_size=2),
    ),
    max_size=25,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(arrivals)
def test_no_mark_ever_serves_on_both_sides(drawn):
    cases = [Marked(str(n), label, marks) for n, (label, marks) in enumerate(drawn)]
    known, served = {}, {}
    for arrived in range(1, len(cases) + 1):
        placed = place(cases[:arrived], known)
        assert not known.keys() & placed.new_marks.keys()
        known |= placed.new_marks
        for each in cases[:arrived]:
            if side := placed.sides.get(each.case):
                assert all(served.setdefault(mark, side) == side for mark in each.marks)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(arrivals)
def test_the_order_of_arrival_does_not_matter(drawn):
    cases = [Marked(str(n), label, marks) for n, (label, marks) in enumerate(drawn)]
    assert place(cases, {}) == place(cases[::-1], {})
