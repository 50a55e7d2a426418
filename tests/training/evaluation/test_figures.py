import numpy as np
import pytest

from drapnet.imaging.crop import Crop
from drapnet.labels import LABELS
from training.evaluation.cases import Case, HeatScore
from training.evaluation.figures import figures_of
from training.evaluation.masks import MISSED, heat_score


def case(truth, answer="refused", flagged=False, confidence=0.7, **more):
    probabilities = {label: confidence if label == answer else (1 - confidence) / 3 for label in LABELS}
    answered = {"answer": answer, "probabilities": probabilities} if answer != "refused" else {}
    reasons = ("low_confidence",) if flagged else ()
    return Case("", truth, f"{truth} {answer}", "", "", review_reasons=reasons, **answered, **more)


def values(*cases):
    return {name: score.value for name, score in figures_of(cases, 0).scores.items()}


def test_ill_cases_missed_include_other_but_not_clear_or_flagged_ones():
    found = values(
        case("other", "HC"),
        case("CAP", "HC", flagged=True),
        case("SPT", "SPT"),
        case("SPT"),
        case("clear", "HC"),
    )
    assert found["ill_missed_unflagged"] == 1 / 4


def test_a_refused_case_is_wrong_and_goes_to_review():
    figures = figures_of([case("CAP", "CAP"), case("CAP")], 0)
    assert (figures.cases, figures.refused, figures.confusion["CAP"]["refused"]) == (2, 1, 1)
    assert figures.classes["CAP"]["sensitivity"].value == figures.scores["micro_f1"].value == 0.5
    assert (figures.scores["unflagged_share"].value, figures.scores["unflagged_accuracy"].value) == (0.5, 1)


def test_other_and_clear_have_their_own_scores_and_stay_out_of_the_four_classes():
    found = values(
        case("HC", "HC"),
        case("other", "SPT"),
        case("other", "SPT", flagged=True),
        case("clear", "HC"),
        case("clear", "COVID-19"),
    )
    assert found["micro_f1"] == found["unflagged_accuracy"] == 1
    assert (
        found["other_flagged"] == found["clear_called_covid"] == found["unflagged_accuracy_all_labels"] == 0.5
    )


def test_any_disease_counts_as_ill_for_the_auc_and_absent_classes_are_not_averaged():
    found = values(case("COVID-19", "CAP"), case("HC", "HC"))
    assert (found["auc_ill"], found["balanced_accuracy"]) == (1, 0.5)


def test_what_the_data_cannot_give_is_null():
    found = values(case("other", "HC"))
    assert found["micro_f1"] is found["hottest_in_mask"] is found["calibration_error"] is None


def test_a_refused_slice_with_a_mask_is_a_miss():
    found = values(
        case("CAP", "CAP", heat=HeatScore(1, 0.8, 0.1)), case("CAP", heat=MISSED), case("HC", "HC")
    )
    assert (found["hottest_in_mask"], found["heat_in_mask"], found["mask_share"]) == (0.5, 0.4, 0.1)


def test_an_unflagged_missed_disease_is_the_worst_mistake():
    worst_first = [
        case("other", "HC", confidence=0.6),
        case("CAP", "SPT", confidence=0.99),
        case("CAP", "SPT", confidence=0.8),
        case("CAP", "HC", flagged=True, confidence=0.99),
    ]
    assert sorted(worst_first, key=lambda one: one.harm) == worst_first[::-1]
    assert case("other", "SPT", flagged=True).harm is case("clear", "HC").harm is None


@pytest.mark.parametrize(
    ("heat", "expected"),
    [
        ([9, 1, 0, 0], (1, 0.9)),
        ([1, 9, 0, 0], (0, 0.1)),
        ([255, 255, 0, 0], (0.5, 0.5)),
        ([0, 0, 0, 0], (0, 0)),
    ],
)
def test_the_hottest_point_gets_no_credit_from_ties_or_darkness(heat, expected):
    mask = np.array([[True, False, False, False]])
    assert heat_score(np.array([heat], np.uint8), mask, Crop(0, 0, 1, 4)) == (*expected, 0.25)
