"""How well a series suits the reading of lungs, from its header."""

import re

from drapnet.files.scan import Details, Geometry

LUNG_LENGTH = 250.0
"""Millimetres, of an adult's."""

_LUNG_WORDS = re.compile(r"lung|pulm|poumon|polmon|parench|hrct", re.IGNORECASE)
_SOFT_WORDS = re.compile(r"mediast|soft|weichteil", re.IGNORECASE)
_ELSEWHERE = re.compile(r"abd|pelvi|head|brain|neck|spine|liver|cardiac|calcium|bolus|monitor", re.IGNORECASE)
_CHEST = re.compile(r"chest|thora|torax", re.IGNORECASE)

# GE and Philips name their sharp kernels. Siemens numbers them from 50 up, Canon FC30 and FC50 to FC89.
_SHARP_KERNEL = re.compile(
    r"^(lung|chest|bone\w*|edge|sharp|y[a-f]|l|[b-z][a-z]?[5-9]\d[a-z]*|fc[358]\d\w*)$", re.IGNORECASE
)


def names_the_chest(description: str) -> bool | None:
    """False if it names only other parts of the body, and None if it names no part."""
    if _CHEST.search(description) or _LUNG_WORDS.search(description):
        return True
    return False if _ELSEWHERE.search(description) else None


def suitability(details: Details, geometry: Geometry, derived: bool) -> float:
    """From 0 to 1. Covering the lungs counts most, then a lung kernel, then thin slices."""
    description = details.series_description
    for_lungs = bool(_LUNG_WORDS.search(f"{description} {details.kernel}"))
    sharp = any(_SHARP_KERNEL.match(word) for word in details.kernel.split("\\"))
    elsewhere = _ELSEWHERE.search(description) and not (for_lungs or _CHEST.search(description))
    step = geometry.step or 0.0
    covered = max(0.0, geometry.length - geometry.missing * step)
    thickness = max(geometry.thickness or 0.0, step) or 10.0
    score = (
        0.5 * min(1.0, covered / LUNG_LENGTH)
        + 0.15 * (sharp or for_lungs)
        + 0.1 * for_lungs
        + 0.05 * (not _SOFT_WORDS.search(description))
        + 0.15 * min(1.0, 1 / thickness)
        + 0.05 * (not derived)
    )
    return round(score / 2 if elsewhere else score, 4)
