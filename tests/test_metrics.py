import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sklearn
from statsmodels.stats.inter_rater import fleiss_kappa

from drapnet import metrics

quick = settings(derandomize=True, max_examples=25, deadline=None)


@quick
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=60))
def test_class_scores_equal_scikit_learns(pairs):
    truth, answers = zip(*pairs, strict=True)
    matrix = metrics.confusion(truth, answers)
    precision, recall, f1, _ = sklearn.precision_recall_fscore_support(
        truth, answers, labels=range(4), zero_division=np.nan
    )
    np.testing.assert_allclose(metrics.class_scores(matrix), [recall, precision, f1])
    assert metrics.micro_f1(matrix) == pytest.approx(sklearn.f1_score(truth, answers, average="micro"))
    assert metrics.balanced_accuracy(matrix) == pytest.approx(np.nanmean(recall))


@quick
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=40))
def test_auc_equals_scikit_learns_with_ties(pairs):
    positive, scores = zip((True, 3), (False, 2), *pairs, strict=True)
    assert metrics.auc(positive, scores) == pytest.approx(sklearn.roc_auc_score(positive, scores))


@pytest.mark.parametrize(
    ("sensitivity", "precision", "f1"),
    [(95.44, 96.45, 95.94), (96.07, 95.22, 95.64), (94.41, 95.05, 94.73), (96.07, 95.28, 95.67)],
)
def test_f1_matches_the_published_values(sensitivity, precision, f1):
    right = 1_000_000
    matrix = np.array(
        [[right, round(right * (100 / sensitivity - 1))], [round(right * (100 / precision - 1)), 1]]
    )
    assert 100 * metrics.class_scores(matrix).f1[0] == pytest.approx(f1, abs=0.005)


def test_a_refusal_counts_as_a_miss():
    matrix = metrics.confusion([0, 0], [0, metrics.NO_ANSWER])
    assert metrics.micro_f1(matrix) == metrics.class_scores(matrix).sensitivity[0] == 0.5


def test_scores_of_nothing_are_undefined_not_zero():
    matrix = metrics.confusion([], [])
    scores = [metrics.micro_f1(matrix), metrics.balanced_accuracy(matrix), metrics.calibration_error([], [])]
    assert np.isnan([*scores, metrics.auc([True], [0.5])]).all()


def test_calibration_error_weighs_each_bin_by_its_answers():
    error = metrics.calibration_error([1.0, 1.0, 1.0, 0.6], [True, True, True, False])
    assert error == pytest.approx(0.6 / 4)


def test_reviewing_the_least_confident_leaves_the_right_answers():
    sent, accuracy = metrics.review_curve([0.9, 0.4, 0.8, 0.7], [True, False, True, True])
    np.testing.assert_allclose([sent, accuracy], [[0, 0.25, 0.5, 0.75], [0.75, 1, 1, 1]])


def test_more_slices_of_the_same_patients_do_not_narrow_the_interval():
    def accuracy(copies):
        correct, patients = np.repeat([np.arange(20) < 14, np.arange(20)], copies, axis=1)
        return metrics.estimates(lambda rows: {"it": metrics.share(correct[rows])}, patients, 200)["it"]

    assert accuracy(1).low < accuracy(1).value == 0.7 < accuracy(1).high
    assert accuracy(30) == pytest.approx(accuracy(1))


def test_one_patient_gives_no_interval():
    found = metrics.estimates(lambda rows: {"rows": len(rows)}, ["a", "a"])["rows"]
    assert found.value == 2 and np.isnan([found.low, found.high]).all()


def test_the_liver_scans_of_altman_and_bland():
    """BMJ 1994;308:1552: 231 of 258 abnormal and 54 of 86 normal livers, and 263 positive scans of 344."""
    sensitivity = metrics.proportion(np.arange(258) < 231, np.arange(258)).value
    specificity = metrics.proportion(np.arange(86) < 54, np.arange(86)).value
    assert (round(sensitivity, 2), round(specificity, 2)) == (0.90, 0.63)
    assert metrics.predictive_values(sensitivity, specificity, 258 / 344) == pytest.approx(
        (231 / 263, 54 / 81)
    )


@quick
@given(st.lists(st.lists(st.integers(0, 4), min_size=3, max_size=3), max_size=20))
def test_fleiss_kappa_equals_statsmodels(cases):
    votes = [np.bincount(labels, minlength=5) for labels in [[0, 0, 1], *cases]]
    assert metrics.fleiss_kappa(votes) == pytest.approx(fleiss_kappa(votes))


@pytest.mark.parametrize(("size", "shift"), [(4, 2.5), (30, 1.0)])
def test_the_interval_of_an_auc_holds_the_true_one_95_times_in_100(size, shift):
    random, true = np.random.default_rng(0), metrics.NormalDist().cdf(shift / 2**0.5)
    sick = np.arange(2 * size) < size
    areas = [metrics.auc(sick, random.normal(size=2 * size) + shift * sick) for _ in range(400)]
    intervals = [metrics.auc_interval(area, size, size) for area in areas]
    assert np.mean([low <= true <= high for _, low, high in intervals]) >= 0.93
