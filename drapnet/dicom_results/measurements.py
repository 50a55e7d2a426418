"""A result's numbers as content items of a Structured Report."""

from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from drapnet.dicom_results import concepts
from drapnet.labels import LABELS
from drapnet.schema import Extent, Lesion, LungExtent, Probabilities

_SIDES = {"right": codes.SCT.Right, "left": codes.SCT.Left}


def site(side: str | None = None, zone: str | None = None) -> sr.FindingSite:
    """Both lungs, one lung, or one zone of a lung."""
    return sr.FindingSite(codes.SCT.Lung, _SIDES.get(side or ""), concepts.ZONES.get(zone or ""))


def of_lungs(extent: Extent) -> list[sr.Measurement]:
    """Both lungs together. What could not be measured is left out."""
    return [
        *_amounts(extent),
        *_measured(concepts.GROUND_GLASS_VOLUME, extent.ground_glass_ml, concepts.MILLILITRE),
        *_measured(concepts.CONSOLIDATION_VOLUME, extent.consolidation_ml, concepts.MILLILITRE),
    ]


def of_each_lung(extent: Extent) -> list[sr.Measurement]:
    found = []
    for side, lung in (("right", extent.right), ("left", extent.left)):
        if lung:
            found += _amounts(lung, site(side))
            for zone, percent in (("upper", lung.upper), ("middle", lung.middle), ("lower", lung.lower)):
                found += _measured(concepts.OPACITY_PERCENT, percent, codes.UCUM.Percent, site(side, zone))
    return found


def of_lesion(lesion: Lesion) -> list[sr.Measurement]:
    return [*_measured(codes.SCT.LongAxis, lesion.diameter_mm, codes.UCUM.Millimeter), *volume(lesion.ml)]


def volume(millilitres: float | None) -> list[sr.Measurement]:
    return _measured(codes.SCT.Volume, millilitres, concepts.MILLILITRE)


def probabilities(values: Probabilities) -> list[sr.Measurement]:
    found = []
    for label in LABELS:
        [one] = _measured(codes.DCM.Probability, values[label], codes.UCUM.NoUnits)
        modifier = sr.RelationshipTypeValues.HAS_CONCEPT_MOD
        one[0].ContentSequence = sr.ContentSequence(
            [sr.CodeContentItem(concepts.OF_LABEL, concepts.LABEL_CODES[label], modifier)]
        )
        found.append(one)
    return found


def _amounts(lung: Extent | LungExtent, where: sr.FindingSite | None = None) -> list[sr.Measurement]:
    return [
        *_measured(concepts.OPACITY_PERCENT, lung.percent, codes.UCUM.Percent, where),
        *_measured(concepts.OPACITY_VOLUME, lung.opacity_ml, concepts.MILLILITRE, where),
        *_measured(concepts.LUNG_VOLUME, lung.lung_ml, concepts.MILLILITRE, where),
    ]


def _measured(
    name: Code, value: float | None, unit: Code, where: sr.FindingSite | None = None
) -> list[sr.Measurement]:
    if value is None:
        return []
    return [sr.Measurement(name, round(value, 6), unit, finding_sites=[where] if where else None)]
