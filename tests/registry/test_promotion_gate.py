import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.labels import CAUSES
from drapnet.registry.comparison import Judged, Recall, Said, compare
from drapnet.registry.promotion_gate import objections


def said(text):
    """ "HC?" is an HC that is unsure, and "CAP!" rules out every other disease."""
    label = text.rstrip("?!") or None
    finding = label and {"HC": "clear", "HC?": "unsure"}.get(text, "abnormal")
    names = [] if finding in (None, "clear") else [label] if text.endswith("!") else list(CAUSES)
    return Said(label=label, needs_review=finding != "clear", finding=finding, differential=names)


def holdout(*groups, recall=(), one_patient=False, independent=0, dice=None):
    """A group is (cases, truth, the serving model's answer, the candidate's)."""
    rows = [answers for count, *answers in groups for _ in range(count)]
    judged = [
        Judged(
            case_id=str(n),
            patient=str(0 if one_patient else n),
            truth=truth,
            serving=said(old),
            candidate=said(new),
            independent=n < independent,
            dice=dice,
        )
        for n, (truth, old, new) in enumerate(rows)
    ]
    return compare("new", "old", judged, recall)


def codes(comparison):
    return [objection.code for objection in objections(comparison)]


AGREED = [(20, "HC", "HC", "HC"), (20, "CAP", "CAP", "CAP")]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([*AGREED, (4, "CAP", "HC", "CAP")], []),
        ([*AGREED, (4, "CAP", "HC", "CAP"), (1, "HC", "HC", "CAP?")], []),
        (AGREED, []),
        ([], ["too_little_evidence"]),
        ([(6, "HC", "CAP", "HC"), (6, "CAP", "CAP", "CAP")], ["too_little_evidence"]),
        ([(40, "HC", "CAP", "HC"), (4, "CAP", "CAP", "CAP")], ["too_little_evidence"]),
        ([*AGREED, (1, "SPT", "SPT", "CAP"), (1, "SPT", "CAP", "SPT")], ["too_little_evidence"]),
        ([*AGREED, (1, "HC", "HC", "CAP")], ["worse"]),
        ([*AGREED, (1, "HC", "HC", "?")], ["worse"]),
        ([*AGREED, (15, "CAP", "HC", "CAP"), (4, "HC", "HC", "CAP")], ["worse_for_class", "false_alarms"]),
        ([*AGREED, (4, "HC", "HC", "HC?")], ["false_alarms"]),
        ([*AGREED, (2, "SPT", "CAP", "CAP!")], ["rules_out_disease"]),
        ([*AGREED, (4, "HC", "CAP", "HC"), (1, "CAP", "HC?", "HC")], ["misses_disease"]),
        ([*AGREED, (1, "other", "HC?", "HC")], ["worse", "misses_disease"]),
        (
            [(10, truth, answer, answer) for truth in ("HC", "CAP") for answer in ("HC?", "CAP")],
            ["near_chance"],
        ),
    ],
)
def test_what_stands_against_a_candidate(groups, expected):
    assert codes(holdout(*groups)) == expected


def test_many_cases_of_one_patient_are_little_evidence():
    assert codes(holdout(*AGREED, one_patient=True)) == ["too_little_evidence"]


def test_a_candidate_that_forgets_an_unchecked_class_is_refused():
    assert codes(holdout(*AGREED, recall=[Recall(label="SPT", slices=10, parent=9, candidate=8)])) == []
    assert codes(holdout(*AGREED, recall=[Recall(label="SPT", slices=10, parent=9, candidate=7)])) == [
        "forgets"
    ]


def test_a_class_with_no_case_is_unchecked_and_a_small_one_is_uncertain():
    comparison = holdout((3, "SPT", "SPT", "SPT"), (1, "HC", "CAP", "HC"))
    rows = {row.label: row for row in comparison.classes}
    assert rows["CAP"].sensitivity is None
    assert rows["SPT"].sensitivity.candidate.low == pytest.approx(0.2924, abs=1e-3)
    assert [case.truth for case in comparison.differences] == ["HC"]


def test_a_flagged_cancer_is_no_miss_and_a_clear_one_is():
    comparison = holdout((1, "other", "SPT", "HC"), (1, "other", "HC?", "CAP"))
    assert (comparison.missed.serving, comparison.missed.candidate) == (0, 1)


def test_flagging_everything_does_not_pass_for_knowing_a_cancer():
    groups = [
        (n, truth, said, said) for truth in ("HC", "CAP", "other") for n, said in ((8, "HC"), (40, "CAP"))
    ]
    assert codes(holdout(*groups)) == ["near_chance"]


def test_a_gain_with_the_model_in_view_hides_no_loss_on_independent_labels():
    groups = [*AGREED, (1, "HC", "HC", "CAP"), (9, "CAP", "SPT", "CAP")]
    comparison = holdout(*groups, independent=41)
    assert (comparison.independent.cases, comparison.model_in_view.cases) == (41, 9)
    assert (codes(comparison), codes(holdout(*groups))) == (["worse"], [])


def test_worse_outlines_stand_against_a_candidate():
    assert [codes(holdout(*AGREED, dice=(0.7, new))) for new in (0.69, 0.6)] == [[], ["worse_outlines"]]


answers = st.sampled_from(["HC", "HC?", "CAP", "SPT?"])


@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 9), st.sampled_from(["HC", "CAP", "other"]), answers, answers), max_size=5
    )
)
def test_two_models_can_not_each_replace_the_other_unless_they_tie(groups):
    forth = holdout(*AGREED, *groups)
    back = holdout(*AGREED, *[(count, truth, new, old) for count, truth, old, new in groups])
    assert codes(forth) or codes(back) or forth.gain.value == pytest.approx(0)
