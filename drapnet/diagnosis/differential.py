"""Which diseases can't be ruled out. No name stands alone unless the site's own evidence supports it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from drapnet.diagnosis.finding import CaseFinding
from drapnet.diagnosis.review import ABOUT_THE_NAME, review_reasons
from drapnet.labels import DISEASES, OTHER, Cause, Label
from drapnet.schema import Probabilities

LEAST_SHARE = 0.1
"""A disease is kept when it has this share of the probability, given that the lungs are abnormal."""
PNEUMONIAS: tuple[Cause, ...] = ("COVID-19", "CAP")
"""The networks can't tell these apart on full-size CT, so both are kept or neither is."""
TUBERCULOSIS: tuple[Cause, ...] = ("SPT", OTHER)
"""Nor can they tell tuberculosis from its mimics."""


@dataclass(frozen=True)
class SiteRules:
    """What a site's own evidence allows, for one model version."""

    earned: frozenset[Label] = frozenset()
    """Names that may stand alone."""
    tuberculosis_threshold: float | None = None
    """From this probability of SPT up, it stays in the differential."""


def cause_shares(probabilities: Probabilities, other: float) -> dict[Cause, float]:
    """Given that the lungs are abnormal. `probabilities` has `other` shared out among the three diseases."""
    covid, cap, spt = (probabilities[disease] + 1e-9 for disease in DISEASES)
    ill = covid + cap + spt
    unknown = min(other / ill, 1.0)
    known = (1 - unknown) / ill
    return {"COVID-19": covid * known, "CAP": cap * known, "SPT": spt * known, OTHER: unknown}


def differential(shares: Mapping[Cause, float]) -> list[Cause]:
    """The likeliest first."""
    kept = {cause for cause in TUBERCULOSIS if shares[cause] >= LEAST_SHARE}
    if sum(shares[cause] for cause in PNEUMONIAS) >= LEAST_SHARE * len(PNEUMONIAS):
        kept |= set(PNEUMONIAS)
    if "SPT" in kept or len(kept) == 1:
        kept |= set(TUBERCULOSIS)
    return sorted(kept, key=lambda cause: (-shares[cause], cause))


def with_site_rules(case: CaseFinding, rules: SiteRules) -> CaseFinding:
    """`case` is as the Diagnoser gave it."""
    finding, names, codes = case.finding, case.differential, [reason.code for reason in case.review_reasons]
    threshold = rules.tuberculosis_threshold
    screened = threshold is not None and case.probabilities["SPT"] >= threshold
    if (
        case.label != "HC"
        and case.label in rules.earned
        and finding == "abnormal"
        and "tiny_nodules" not in codes
    ):
        names = [case.label]
    if screened and "SPT" not in names:
        names = [*names, *(cause for cause in TUBERCULOSIS if cause not in names)]
    if len(names) == 1:
        codes = [code for code in codes if code not in ABOUT_THE_NAME]
    if finding == "clear" and screened:
        finding, codes = "unsure", ["possible_lesion", "cause_unclear", *codes]
    if names == case.differential:
        return case
    known = {reason.code: reason for reason in case.review_reasons}
    reasons = [known.get(code) or review_reasons([code])[0] for code in codes]
    return replace(case, finding=finding, differential=names, review_reasons=reasons)
