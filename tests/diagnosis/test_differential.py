import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.diagnosis.differential import SiteRules, differential, with_site_rules
from drapnet.labels import CAUSES
from tests.diagnosis.outlines import codes, lesion, lung, read

PATCH = lesion((-70, 10, 80), (24, 30, 16), -500)
EARNED = frozenset({"COVID-19"})


def slice_of(*shapes, said):
    return read(*shapes, depths=[80], said=[(0, 240, said)])


@pytest.mark.parametrize(
    ("shares", "names"),
    [
        ((0.99, 0.01, 0, 0), ["COVID-19", "CAP"]),
        ((0, 0, 1, 0), ["SPT", "other"]),
        ((0.05, 0, 0.02, 0.93), ["other", "SPT"]),
        ((0.1, 0.7, 0, 0.2), ["CAP", "other", "COVID-19"]),
        ((0.6, 0.1, 0.25, 0.05), ["COVID-19", "SPT", "CAP", "other"]),
    ],
)
def test_look_alikes_come_together(shares, names):
    assert differential(dict(zip(CAUSES, shares, strict=True))) == names


@settings(derandomize=True)
@given(st.lists(st.floats(1e-6, 1), min_size=4, max_size=4))
def test_no_name_stands_alone_and_the_likeliest_is_kept(weights):
    shares = {cause: weight / sum(weights) for cause, weight in zip(CAUSES, weights, strict=True)}
    names = differential(shares)
    assert len(names) >= 2
    assert shares[names[0]] == max(shares.values())
    assert ("COVID-19" in names) == ("CAP" in names)
    assert "SPT" not in names or "other" in names


def test_an_earned_name_stands_alone_with_no_review():
    case = with_site_rules(slice_of(PATCH, said=lung("COVID-19", 0.9)), SiteRules(EARNED))
    assert (case.differential, case.needs_review) == (["COVID-19"], False)


@pytest.mark.parametrize(
    "case",
    [slice_of(said=lung("COVID-19")), slice_of(PATCH, said=lung("CAP"))],
    ids=["unsure", "another label"],
)
def test_an_earned_name_changes_no_other_case(case):
    assert with_site_rules(case, SiteRules(EARNED)) == case


def test_an_earned_name_keeps_a_technical_doubt():
    case = with_site_rules(slice_of(PATCH, said=lung("COVID-19", novelty=9)), SiteRules(EARNED))
    assert (case.differential, codes(case)) == (["COVID-19"], ["unfamiliar"])


def test_the_tuberculosis_threshold_outweighs_an_earned_name_and_clear_lungs():
    rules = SiteRules(EARNED, tuberculosis_threshold=0.01)
    ill = with_site_rules(slice_of(PATCH, said=lung("COVID-19", 0.9)), rules)
    clear = with_site_rules(slice_of(said=lung("HC", 0.96)), rules)
    assert (ill.differential, ill.needs_review) == (["COVID-19", "SPT", "other"], True)
    assert (clear.finding, clear.differential, clear.needs_review) == ("unsure", ["SPT", "other"], True)
