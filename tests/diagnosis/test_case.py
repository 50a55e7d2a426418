"""The scan rule, on slices whose outlines and classes are given."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.labels import LABELS
from tests.diagnosis.outlines import codes, key_depths, lesion, lung, read

STEPS = [1, 2.5, 5, 8]
PATCH = lesion((-70, 10, 80), (24, 30, 16), -500)
WIDE = lesion((-70, 10, 120), (30, 40, 85), -500)


@pytest.mark.parametrize("step", STEPS)
def test_clear_lungs_are_clear_with_one_key_slice(step):
    case = read(step=step)
    assert (case.finding, case.differential, case.label, codes(case), len(case.keys)) == (
        "clear",
        [],
        "HC",
        [],
        1,
    )


@pytest.mark.parametrize("step", STEPS)
def test_a_lesion_that_both_networks_see_is_abnormal_at_any_thickness(step):
    case = read(PATCH, step=step, said=[(64, 96, lung("SPT"))])
    assert (case.finding, case.label, case.differential) == ("abnormal", "SPT", ["SPT", "other"])
    assert codes(case) == ["cause_unclear"]
    assert all(64 <= depth < 96 for depth in key_depths(case))


@pytest.mark.parametrize("step", [1, 2.5, 5])
def test_a_nodule_of_10_mm_is_never_clear_and_is_the_key_slice(step):
    case = read(lesion((-80, 0, 82.5), 5), step=step, side=192)
    assert (case.finding, case.label, case.differential[0]) == ("unsure", "HC", "other")
    assert "small_focus" in codes(case)
    assert key_depths(case) == [pytest.approx(82.5, abs=2)]


def test_an_outline_alone_is_unsure():
    assert read(PATCH).finding == "unsure"


def test_the_ensemble_alone_is_unsure_only_when_it_sees_much():
    local, throughout = (read(said=[(top, end, lung("CAP", 0.99))]) for top, end in [(100, 120), (0, 240)])
    assert (local.finding, local.label) == ("clear", "HC")
    assert (throughout.finding, throughout.label) == ("unsure", "CAP")


def test_scattered_noisy_slices_do_not_add_up_to_a_disease():
    assert read(step=1, said=[(at, at + 1, lung("CAP")) for at in range(20, 220, 10)]).finding == "clear"


def test_the_disease_is_named_by_all_the_ill_lung():
    case = read(WIDE, step=2, said=[(36, 58, lung("CAP")), (80, 200, lung("COVID-19", 0.97))])
    assert (case.label, case.majority_vote, case.differential) == (
        "COVID-19",
        "COVID-19",
        ["COVID-19", "CAP"],
    )
    assert [member.member for member in case.members] == ["DRAPNet 1", "DRAPNet 2"]


def test_two_diseases_in_equal_parts_are_both_kept():
    case = read(WIDE, step=2, said=[(50, 110, lung("SPT")), (130, 190, lung("COVID-19"))])
    assert {"SPT", "COVID-19"} <= set(case.differential)
    assert "low_confidence" in codes(case)


def test_a_round_solid_mass_leads_with_another_disease():
    assert read(lesion((-70, 0, 120), 18), said=[(100, 140, lung("COVID-19"))]).differential[0] == "other"


def test_wide_disease_gets_key_slices_that_lie_apart():
    depths = key_depths(read(WIDE, step=2, said=[(36, 200, lung("COVID-19"))]))
    assert len(depths) == 4
    assert depths[0] == pytest.approx(120, abs=12)
    assert np.diff(sorted(depths)).min() >= 15


@pytest.mark.parametrize(
    ("more", "code"), [({"other": 0.8}, "other_disease"), ({"novelty": 9}, "unfamiliar")]
)
def test_a_doubt_that_lasts_is_a_reason(more, code):
    assert code in codes(read(PATCH, said=[(64, 96, lung("SPT", **more))]))


def test_clear_lungs_with_lost_files_need_review():
    case = read(lost=100)
    assert (case.finding, codes(case)) == ("clear", ["missing_slices"])


@pytest.mark.parametrize(
    ("shapes", "said", "finding"),
    [
        ([], lung(), "clear"),
        ([], lung("HC", 0.6), "unsure"),
        ([], lung("CAP"), "unsure"),
        ([PATCH], lung(), "unsure"),
        ([PATCH], lung("CAP", 0.6), "abnormal"),
    ],
)
def test_a_lone_slice_keeps_its_own_probabilities(shapes, said, finding):
    case = read(*shapes, depths=[80], said=[(0, 240, said)])
    assert (case.finding, case.probabilities, case.keys) == (finding, said.probabilities, [0])
    assert case.needs_review == bool(case.differential) == (finding != "clear")


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(LABELS), st.floats(0.3, 1)), min_size=8, max_size=8))
def test_slicing_the_same_lungs_finer_gives_the_same_answer(blocks):
    said = [(40 + 20 * n, 60 + 20 * n, lung(*block)) for n, block in enumerate(blocks)]
    thick, thin = (read(WIDE, step=step, said=said, side=48) for step in (5, 1))
    assert sum(thin.probabilities.values()) == pytest.approx(1, abs=1e-4)
    assert thin.probabilities == pytest.approx(thick.probabilities, abs=0.02)
    assert 1 <= len(set(thin.keys)) == len(thin.keys) <= 4
