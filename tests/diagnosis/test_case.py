"""The scan rule, on slices whose answers are given."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.diagnosis.case import conclude
from drapnet.diagnosis.coverage import coverage
from drapnet.diagnosis.finding import LungFinding, SliceFinding, by_label
from drapnet.imaging.crop import Crop
from drapnet.imaging.spec import Preprocessing
from drapnet.labels import LABELS
from drapnet.model.manifest import Manifest, Member

MANIFEST = Manifest(version="test", preprocessing=Preprocessing(), members=[Member(blocks=((1, 4),))] * 2)
STEPS = [0.5, 1, 2.5, 5, 8]


def lung(label="HC", sure=0.995, heat=0, **more):
    probabilities = np.full(4, (1 - sure) / 3, np.float32)
    probabilities[LABELS.index(label)] = sure
    grid = np.full((3, 2, 2), heat, np.uint8)
    members = np.stack([probabilities] * 2)
    return LungFinding(label, by_label(probabilities), members, (), grid, Crop(0, 0, 8, 8), label, **more)


def case(step, *lesions):
    """Lungs of 240 mm that taper at both ends. A lesion is (from mm, to mm, its slices' finding)."""
    depths = np.arange(step / 2, 240, step)
    lungs = [next((found for top, end, found in lesions if top <= at < end), lung()) for at in depths]
    slices = [SliceFinding("f", 0, None, -at, (8, 8), one) for at, one in zip(depths, lungs, strict=True)]
    areas = np.sin(depths / 240 * np.pi).tolist()
    return conclude(slices, coverage((-depths).tolist(), areas), MANIFEST, [])


def codes(finding):
    return [reason.code for reason in finding.review_reasons]


def key_depths(finding):
    return sorted(-finding.slices[key].position for key in finding.keys)


@pytest.mark.parametrize("step", STEPS)
def test_clear_lungs_are_a_plain_hc_with_one_key_slice(step):
    finding = case(step)
    assert (finding.label, codes(finding), len(finding.keys)) == ("HC", [], 1)


@pytest.mark.parametrize("step", STEPS)
def test_a_small_true_lesion_sets_the_label_at_any_thickness(step):
    finding = case(step, (40, 64, lung("SPT")))
    assert (finding.label, codes(finding)) == ("SPT", [])
    assert finding.probabilities["SPT"] == pytest.approx(0.9, abs=0.1)
    assert all(40 <= depth < 64 for depth in key_depths(finding))


@pytest.mark.parametrize("step", STEPS)
def test_a_focus_too_small_for_the_label_is_reviewed_and_is_the_key_slice(step):
    finding = case(step, (80, 86, lung("SPT", 0.9)))
    assert finding.label == "HC"
    assert "small_focus" in codes(finding)
    assert 80 <= key_depths(finding)[0] < 86


def test_one_noisy_slice_in_300_changes_nothing():
    finding = case(0.8, (100, 100.8, lung("COVID-19", 0.55)))
    assert (finding.label, codes(finding)) == ("HC", [])


def test_one_thin_slice_with_a_plain_lesion_is_reviewed():
    finding = case(0.8, (100, 100.8, lung("COVID-19", 0.99)))
    assert (finding.label, codes(finding)) == ("HC", ["small_focus"])


def test_doubt_in_one_place_is_reviewed_but_the_same_doubt_throughout_is_a_disease():
    local, throughout = (case(2, (top, end, lung("CAP", 0.8))) for top, end in [(100, 120), (0, 240)])
    assert (local.label, local.needs_review, throughout.label) == ("HC", True, "CAP")


def test_scattered_noisy_slices_do_not_add_up_to_a_disease():
    assert case(1, *[(at, at + 1, lung("CAP")) for at in range(20, 220, 10)]).label == "HC"


def test_the_disease_is_named_by_all_the_ill_lung():
    finding = case(2, (30, 52, lung("CAP")), (80, 200, lung("COVID-19", 0.97)))
    assert (finding.label, finding.majority_vote) == ("COVID-19", "COVID-19")
    assert [member.member for member in finding.members] == ["DRAPNet 1", "DRAPNet 2"]


def test_two_diseases_in_equal_parts_need_review():
    assert "low_confidence" in codes(case(2, (40, 100, lung("CAP")), (140, 200, lung("COVID-19"))))


def test_a_lesions_faint_fringe_gives_no_key_slice():
    finding = case(2, (100, 130, lung("CAP", heat=200)), (40, 200, lung("CAP", heat=40)))
    assert all(100 <= depth < 130 for depth in key_depths(finding))


def test_key_slices_are_spread_and_led_by_the_most_affected():
    finding = case(1, (120, 126, lung("COVID-19", heat=200)), (40, 200, lung("COVID-19", heat=150)))
    assert len(finding.keys) == 4
    assert 120 <= -finding.slices[finding.keys[0]].position < 126
    assert np.diff(key_depths(finding)).min() >= 15


@pytest.mark.parametrize(
    ("more", "code"), [({"other": 0.8}, "other_disease"), ({"novelty": 9}, "unfamiliar")]
)
def test_a_doubt_that_lasts_sends_the_case_to_review(more, code):
    assert code in codes(case(2, (100, 130, lung("SPT", **more))))


def test_a_lone_slice_keeps_its_own_answer():
    only = lung("CAP", 0.6)
    finding = conclude([SliceFinding("f", 0, None, 5.0, (8, 8), only)], coverage([5.0], [0.2]), MANIFEST, [])
    assert (finding.probabilities, finding.keys) == (only.probabilities, [0])
    assert codes(finding) == ["low_confidence"]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(LABELS), st.floats(0.3, 1)), min_size=8, max_size=8))
def test_slicing_the_same_lungs_finer_gives_the_same_answer(blocks):
    lesions = [(40 + 20 * n, 60 + 20 * n, lung(*block)) for n, block in enumerate(blocks)]
    thick, thin = case(5, *lesions), case(1, *lesions)
    assert sum(thin.probabilities.values()) == pytest.approx(1, abs=1e-4)
    assert thin.probabilities == pytest.approx(thick.probabilities, abs=0.01)
    assert 1 <= len(set(thin.keys)) == len(thin.keys) <= 4
