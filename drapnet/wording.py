"""The answer in a radiologist's words. The pages, the command line and the DICOM results all use these."""

from collections.abc import Sequence
from datetime import date
from typing import TypeVar

from drapnet.labels import Cause, Label
from drapnet.schema import CaseAnswer, Extent, Finding, Lesion

Answered = TypeVar("Answered", bound=CaseAnswer)

NAMES: dict[str, str] = {
    "COVID-19": "COVID-19",
    "CAP": "Community-acquired pneumonia",
    "SPT": "Tuberculosis",
    "HC": "None of the three",
    "other": "Another disease",
}
"""What readers see for each code."""

_IN_A_SENTENCE: dict[Cause, str] = {
    "COVID-19": "COVID-19",
    "CAP": "community-acquired pneumonia",
    "SPT": "tuberculosis",
    "other": "another disease, such as a tumour",
}
_LOOK_ALIKES: dict[Cause, tuple[Cause, str]] = {
    "COVID-19": ("CAP", "other pneumonia looks the same"),
    "CAP": ("COVID-19", "COVID-19 looks the same"),
    "SPT": ("other", "other diseases look the same"),
}


def percent_text(percent: float) -> str:
    if percent < 0.1:
        return "under 0.1%" if percent else "0%"
    return f"{percent:.0f}%" if percent >= 9.95 else f"{percent:.1f}%"


def millilitres_text(millilitres: float) -> str:
    return f"{millilitres:,.0f} mL" if millilitres >= 1 or not millilitres else "under 1 mL"


def headline(finding: Finding | None, percent: float | None, millilitres: float | None = None) -> str:
    """Whether the lungs are abnormal, and how much. An older result has no finding."""
    if finding is None:
        return "Not measured: read by an earlier version"
    if finding == "clear":
        return "Clear lungs"
    lead = "Abnormal" if finding == "abnormal" else "Possibly abnormal"
    if not percent:
        return f"{lead}: no opacity outlined"
    volume = f" ({millilitres_text(millilitres)})" if millilitres else ""
    return f"{lead}: opacities in {percent_text(percent)} of the lungs{volume}"


def impression(differential: Sequence[Cause] | None, label: Label) -> str:
    """What it could be. It is empty for clear lungs. An older result has only its label."""
    if differential is None:
        return f"Likeliest label: {NAMES[label]}."
    if not differential:
        return ""
    first, *rest = differential
    text = f"Most like {_IN_A_SENTENCE[first]}"
    if first in _LOOK_ALIKES and _LOOK_ALIKES[first][0] in rest:
        twin, remark = _LOOK_ALIKES[first]
        rest.remove(twin)
        text += f"; {remark}"
    if rest:
        text += f". Not ruled out: {'; '.join(_IN_A_SENTENCE[cause] for cause in rest)}"
    return f"{text}."


def summary(
    finding: Finding, differential: Sequence[Cause], label: Label, extent: Extent, lesions: Sequence[Lesion]
) -> str:
    """A paragraph that a radiologist can paste into a report."""
    if finding == "clear":
        return "No lung opacity of note was found."
    sentences = ["The lungs may be abnormal."] if finding == "unsure" else []
    if extent.percent:
        sentences += [_how_much(extent), _density(extent), _largest(lesions)]
    else:
        sentences.append("The classifier sees a sign of disease, but no opacity was outlined.")
    return " ".join(filter(None, [*sentences, impression(differential, label)]))


def change_text(points: float, millilitres: float) -> str:
    """A change of extent, in percentage points of the lungs and in millilitres."""
    return f"{_signed(points, 1)} points, {_signed(millilitres, 0)} mL"


def comparison(
    since: date | None,
    before: tuple[float, float],
    now: tuple[float, float],
    *,
    both_clear: bool,
    doubtful: bool,
) -> str:
    """The summary's sentence on another scan. Each extent is a percent and its millilitres."""
    scan = f"scan of {since.day} {since:%b %Y}" if since else "patient's other scan"
    if both_clear:
        return f"The {scan} was clear too."
    old, new = (f"{percent_text(percent)} ({millilitres_text(volume)})" for percent, volume in (before, now))
    change = change_text(now[0] - before[0], now[1] - before[1])
    if since:
        text = f"Since the {scan}, opacities went from {old} to {new}: {change}."
    else:
        text = f"The {scan} has {old} and this one {new}, but which came first is not known."
    return f"{text} One of the two scans has a technical doubt." if doubtful else text


def worded(answer: Answered) -> Answered:
    """Fill in the answer's `headline`, `impression` and `summary`, from its other fields."""
    extent = answer.extent
    answer.headline = headline(answer.finding, *((extent.percent, extent.opacity_ml) if extent else (None,)))
    answer.impression = impression(answer.differential, answer.label)
    if answer.finding and extent:
        answer.summary = summary(
            answer.finding, answer.differential or [], answer.label, extent, answer.lesions or []
        )
    return answer


def _signed(value: float, decimals: int) -> str:
    size = f"{abs(value):,.{decimals}f}"
    return size if not round(value, decimals) else f"+{size}" if value > 0 else f"\N{MINUS SIGN}{size}"


def _how_much(extent: Extent) -> str:
    text = f"Opacities fill {percent_text(extent.percent)} of the lungs shown"
    if extent.opacity_ml is not None:
        text = f"{text.removesuffix(' shown')} ({millilitres_text(extent.opacity_ml)})"
    if extent.right and extent.left:
        text += f": right {percent_text(extent.right.percent)}, left {percent_text(extent.left.percent)}"
    if extent.main_zone:
        text += f", mostly in the {extent.main_zone} zones"
    return f"{text}."


def _density(extent: Extent) -> str:
    if extent.ground_glass_ml is None or extent.consolidation_ml is None:
        return ""
    glass, solid = millilitres_text(extent.ground_glass_ml), millilitres_text(extent.consolidation_ml)
    return f"Ground glass is {glass}, and consolidation or solid tissue {solid}."


def _largest(lesions: Sequence[Lesion]) -> str:
    if not lesions or lesions[0].diameter_mm is None:
        return ""
    one = lesions[0]
    place = " ".join(filter(None, [one.side, one.zone, "zone" if one.zone else one.side and "lung"]))
    where = f" in the {place}" if place else ""
    return f"The largest lesion is {one.diameter_mm:.0f} mm across{where}, on slice {one.slice + 1}."
