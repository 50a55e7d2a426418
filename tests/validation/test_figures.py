import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sklearn
from statsmodels.stats.proportion import proportion_confint

from drapnet.labels import CLASSES, LABELS
from drapnet.validation.csv_files import csv_text
from drapnet.validation.figures import figures_of, grouped
from drapnet.validation.scored import HeatScore, Outline, Scored, one_each
from training.evaluation.masks import MISSED

_patients = iter(range(10**9))


def case(truth, answer="refused", flagged=False, confidence=0.7, patient=None, **more):
    probabilities = {label: confidence if label == answer else (1 - confidence) / 3 for label in LABELS}
    answered = {"answer": answer, "probabilities": probabilities} if answer != "refused" else {}
    reasons = ("low_confidence",) if flagged else ()
    return Scored("", truth, patient or str(next(_patients)), review_reasons=reasons, **answered, **more)


def many(count, *arguments, **more):
    return [case(*arguments, **more) for _ in range(count)]


def values(*cases):
    return {name: score.value for name, score in figures_of(cases).scores.items()}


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
    figures = figures_of([case("CAP", "CAP"), case("CAP")])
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


def test_mimics_count_against_precision_specificity_and_auc():
    cases = many(15, "SPT", "SPT") + many(11, "other", "SPT", confidence=0.9) + many(13, "other", "CAP")
    classes = figures_of(cases).classes
    spt = classes["SPT"]
    assert (spt["precision"].count, spt["precision"].total) == (15, 26)
    assert (spt["specificity"].count, spt["specificity"].total) == (13, 24)
    assert spt["auc"].value == pytest.approx(13 / 24, abs=1e-4)
    assert (classes["CAP"]["ppv"].count, classes["CAP"]["ppv"].total) == (0, 13)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(CLASSES), st.sampled_from(LABELS), st.integers(4, 9)), max_size=40))
def test_every_class_score_equals_scikit_learns_and_statsmodels(drawn):
    drawn = [*drawn, *((label, label, 5) for label in LABELS)]
    cases = [case(truth, answer, confidence=tenths / 10) for truth, answer, tenths in drawn]
    figures = figures_of(cases)
    for label, found in figures.classes.items():
        sick, said = ([getattr(one, side) == label for one in cases] for side in ("truth", "answer"))
        tn, fp, fn, tp = sklearn.confusion_matrix(sick, said).ravel()
        shares = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
        for name, (right, wrong) in shares.items():
            assert (found[name].count, found[name].total) == (right, right + wrong)
            exact = proportion_confint(right, right + wrong, method="beta")
            assert (found[name].low, found[name].high) == pytest.approx(exact, abs=1e-4)
        area = sklearn.roc_auc_score(sick, [one.probabilities[label] for one in cases])
        assert found["auc"].value == pytest.approx(area, abs=1e-4)
        assert found["f1"].value == pytest.approx(sklearn.f1_score(sick, said), abs=1e-4)
    assert figures.scores["auc_ill"] == figures.classes["HC"]["auc"]


def two_by_two(tp, fp, fn, tn):
    cases = (
        many(tp, "SPT", "SPT") + many(fp, "other", "SPT") + many(fn, "SPT", "HC") + many(tn, "other", "HC")
    )
    return figures_of(cases).classes["SPT"]


def test_the_worked_example_of_epi_tests_in_the_r_package_epir():
    found = two_by_two(670, 202, 74, 640)
    published = {
        "sensitivity": (0.90, 0.88, 0.92),
        "specificity": (0.76, 0.73, 0.79),
        "ppv": (0.77, 0.74, 0.80),
        "npv": (0.90, 0.87, 0.92),
    }
    for name, figures in published.items():
        assert (found[name].value, found[name].low, found[name].high) == pytest.approx(figures, abs=0.005)


def test_a_published_sensitivity_of_seventeen_of_seventeen():
    """Table 3 of the article PMC10366871, ages 45 to 59."""
    found = two_by_two(17, 2, 0, 39)
    ends = [end for name in ("sensitivity", "specificity") for end in (found[name].low, found[name].high)]
    assert ends == pytest.approx([0.805, 1, 0.835, 0.994], abs=0.0005)
    assert (found["ppv"].value, found["npv"].value) == pytest.approx((0.895, 1), abs=0.0005)


def test_no_interval_is_a_certainty_at_three_of_three():
    figures = figures_of(many(3, "SPT", "SPT", finding="abnormal") + many(3, "HC", "HC", finding="clear"))
    perfect = [*figures.classes["SPT"].values(), *dict(figures.finding).values()]
    perfect += [figures.scores[name] for name in ("micro_f1", "balanced_accuracy", "auc_ill")]
    assert all(score.value == 1 and score.low < 0.6 for score in perfect)
    assert figures.classes["SPT"]["sensitivity"].low == 0.2924


def test_a_patient_answers_once_with_the_most_serious_finding_of_their_first_study():
    soft = case("CAP", "HC", patient="a", study="1", date="20260101", finding="clear", suitability=0.9)
    sharp = case("CAP", "CAP", patient="a", study="1", date="20260101", finding="unsure")
    later = case("CAP", "SPT", patient="a", study="2", date="20260301", finding="abnormal")
    cases = [case("CAP", patient="a", study="1"), later, soft, sharp]
    assert one_each(cases) == one_each(cases[::-1]) == [sharp]
    assert one_each(cases, "study") == [sharp, later]
    assert figures_of(cases, "case").cases == 4


def test_more_cases_of_the_same_patients_do_not_narrow_an_interval():
    cases = [case("CAP", "CAP", patient=name) for name in "abc" * 20]
    once, each = (figures_of(cases, per).scores["micro_f1"] for per in ("patient", "case"))
    assert (once.total, each.total, once.low) == (3, 60, each.low)


def test_the_finding_and_the_differential():
    found = values(
        case("SPT", "HC", finding="clear"),
        case("other", "SPT", finding="abnormal", differential=("SPT", "other")),
        case("other", "CAP", finding="unsure", differential=("CAP", "COVID-19", "SPT")),
        case("CAP"),
        case("CAP", "CAP"),
        case("HC", "HC", finding="clear"),
        case("HC", "HC", finding="unsure", differential=("other",)),
        case("clear", "HC", finding="clear"),
    )
    assert (found["ill_called_clear"], found["healthy_called_clear"]) == (1 / 4, 1 / 2)
    assert (found["differential_coverage"], found["differential_size"]) == (0.3333, 2.5)


def test_outlines_are_scored_on_every_slice_and_a_patients_percent_on_them_together():
    found = values(
        case("CAP", "CAP", patient="a", outlines=(Outline(100, 30, 100, 10, 10),), percent_errors=(-3,)),
        case("CAP", "CAP", patient="a", outlines=(Outline(100, 0, 100, 10, 0),), percent_errors=(1,)),
        case("clear", "HC", patient="a", outlines=(Outline(200, 0, 200, 0, 0),)),
    )
    assert (found["dice"], found["percent_error"]) == (0.25, 2)
    assert (found["slice_percent_error"], found["patient_percent_error"]) == (10, 2.5)


def test_a_mean_has_an_interval_only_from_enough_patients():
    cases = [case("CAP", "CAP", percent_errors=(error,)) for error in np.arange(12.0)]
    few, enough = (figures_of(some, resamples=50).scores["percent_error"] for some in (cases[:3], cases))
    assert few.low is None and enough.low < 5.5 < enough.high


def test_no_cases_give_no_figures():
    assert {score.value for score in figures_of([]).scores.values()} == {None}


def test_groups_ignore_the_case_of_letters():
    groups = grouped([case("HC", columns={"sex": sex}) for sex in ("F", "f", "", "M")], "sex")
    assert {name: len(own) for name, own in groups.items()} == {"F": 2, "M": 1, "unnamed": 1}


def test_text_stays_text_in_a_spreadsheet():
    assert csv_text(["=a"], [[" =1+1", "@x", -1.5, None, True]]) == "'=a\r\n' =1+1,'@x,-1.5,,1\r\n"
