"""A case's result as a FHIR R4 DiagnosticReport that contains its Observations."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from drapnet.cases import header_values
from drapnet.cases.details import CaseDetail
from drapnet.files.patients import is_placeholder
from drapnet.labels import NOTICE
from drapnet.schema import Extent, Lesion
from drapnet.wording import NAMES

Json = dict[str, Any]

MEDIA_TYPE = "application/fhir+json"
HL7 = "http://terminology.hl7.org/CodeSystem"
SNOMED, UCUM = "http://snomed.info/sct", "http://unitsofmeasure.org"

_LUNGS = {"right": ("3341006", "Right lung structure"), "left": ("44029006", "Left lung structure")}
_MEASURES = {
    "opacity_ml": ("Opacity volume", "mL"),
    "lung_ml": ("Lung volume", "mL"),
    "ground_glass_ml": ("Ground glass volume", "mL"),
    "consolidation_ml": ("Consolidation volume", "mL"),
    "upper": ("Opacity, percent of the upper zone", "%"),
    "middle": ("Opacity, percent of the middle zone", "%"),
    "lower": ("Opacity, percent of the lower zone", "%"),
    "diameter_mm": ("Longest diameter", "mm"),
    "ml": ("Lesion volume", "mL"),
}


def diagnostic_report(case: CaseDetail, issued: datetime) -> Json:
    """The model's answer alone, always as preliminary. What readers said is no part of it."""
    shared = {
        "status": "preliminary",
        "subject": _patient(case),
        "effectiveDateTime": _day(case.study_date),
        "issued": issued.isoformat(timespec="milliseconds"),
    }
    observed = shared | {
        "resourceType": "Observation",
        "category": [_concept(f"{HL7}/observation-category", "imaging", "Imaging")],
        "device": {"reference": "#model"},
    }
    observations = [observed | one for one in _observations(case)]
    report = {
        "resourceType": "DiagnosticReport",
        "id": case.result_id,
        "meta": {"security": _labels(case)},
        "contained": [_model(case.model), *observations],
        "identifier": [{"system": "urn:drapnet:case", "value": case.id}],
        "basedOn": [case.accession and _order(case.accession)],
        "category": [_concept(f"{HL7}/v2-0074", "RAD", "Radiology")],
        "code": _concept("http://loinc.org", "24627-2", "CT Chest") | {"text": "Machine reading of chest CT"},
        **shared,
        "result": [{"reference": f"#{one['id']}"} for one in observations],
        "imagingStudy": [case.study_uid and _study(case.study_uid)],
        "conclusion": _conclusion(case),
    }
    return _without_blanks(report)


def _observations(case: CaseDetail) -> Iterator[Json]:
    """An older result has only its label and its review flag."""
    if case.finding:
        finding = _ours("finding", case.finding, case.finding.capitalize()) | {"text": case.headline}
        yield _observation("finding", "Lung finding", valueCodeableConcept=finding)
    if case.extent:
        yield from _extent(case.extent)
    for number, lesion in enumerate(case.lesions or [], 1):
        yield _lesion(lesion) | {"id": f"lesion-{number}"}
    if case.differential:
        possible = _ours("observation", "not-ruled-out", "Not ruled out")
        causes = [{"code": possible, "valueCodeableConcept": _disease(one)} for one in case.differential]
        yield _observation(
            "differential", "Differential, likeliest first", valueString=case.impression, component=causes
        )
    if case.finding is None:
        yield _observation("label", "Likeliest label", valueCodeableConcept=_disease(case.label))
    reasons = [{"text": one.reason} for one in case.review_reasons]
    yield _observation("needs-review", "Needs review", valueBoolean=case.needs_review, note=reasons)


def _extent(extent: Extent) -> Iterator[Json]:
    for side, measured in (("both", extent), ("right", extent.right), ("left", extent.left)):
        if measured:
            yield _observation(
                "extent",
                "Extent of opacity",
                id=f"extent-{side}",
                bodySite=_lung(side),
                valueQuantity=_quantity(measured.percent, "%"),
                component=_components(dict(measured)),
            )


def _lesion(lesion: Lesion) -> Json:
    zone = f", {lesion.zone} zone" if lesion.zone else ""
    place = f"Slice {lesion.slice + 1}{zone}"
    return _observation(
        "lesion",
        "Lesion",
        bodySite=_lung(lesion.side),
        valueString=place,
        component=_components(dict(lesion)),
    )


def _components(values: Json) -> list[Json]:
    return [
        {"code": _ours("observation", name, text), "valueQuantity": _quantity(values[name], unit)}
        for name, (text, unit) in _MEASURES.items()
        if values.get(name) is not None
    ]


def _conclusion(case: CaseDetail) -> str:
    reasons = [one.reason for one in case.review_reasons]
    review = ["Needs review.", *reasons] if case.needs_review else []
    words = [f"{case.headline}.", case.summary or case.impression, *review, NOTICE]
    return " ".join(["Preliminary machine output, not checked by a radiologist.", *filter(None, words)])


def _labels(case: CaseDetail) -> list[Json | None]:
    machine = _coding(f"{HL7}/v3-ObservationValue", "AIAST", "Artificial Intelligence asserted")
    return [machine, _coding(f"{HL7}/v3-ActReason", "HTEST", "test health data") if case.synthetic else None]


def _model(version: str) -> Json:
    name = {"name": "DRAPNet", "type": "model-name"}
    return {"resourceType": "Device", "id": "model", "deviceName": [name], "version": [{"value": version}]}


def _patient(case: CaseDetail) -> Json | None:
    """A placeholder such as ANON would file the report under someone else."""
    if not case.patient_id or is_placeholder(case.patient_id):
        return None
    return {"type": "Patient", "identifier": {"value": case.patient_id}}


def _order(accession: str) -> Json:
    kind = _concept(f"{HL7}/v2-0203", "ACSN", "Accession ID")
    return {"type": "ServiceRequest", "identifier": {"type": kind, "value": accession}}


def _study(uid: str) -> Json:
    return {"type": "ImagingStudy", "identifier": {"system": "urn:dicom:uid", "value": f"urn:oid:{uid}"}}


def _day(dicom_date: str | None) -> str | None:
    known = header_values.day(dicom_date)
    return known.isoformat() if known else None


def _observation(code: str, text: str, **fields: Any) -> Json:
    return {"id": code, "code": _ours("observation", code, text)} | fields


def _lung(side: str | None) -> Json:
    return _concept(SNOMED, *_LUNGS.get(side or "", ("39607008", "Lung structure")))


def _disease(code: str) -> Json:
    return _ours("label", code, NAMES[code])


def _ours(system: str, code: str, display: str) -> Json:
    return _concept(f"urn:drapnet:{system}", code, display)


def _concept(system: str, code: str, display: str) -> Json:
    return {"coding": [_coding(system, code, display)], "text": display}


def _coding(system: str, code: str, display: str) -> Json:
    return {"system": system, "code": code, "display": display}


def _quantity(value: float, unit: str) -> Json:
    return {"value": value, "unit": unit, "system": UCUM, "code": unit}


def _without_blanks(value: Any) -> Any:
    """FHIR's JSON allows no null, and no empty text, list or object."""
    blanks: tuple[Any, ...] = (None, "", [], {})
    if isinstance(value, dict):
        return {name: kept for name, one in value.items() if (kept := _without_blanks(one)) not in blanks}
    if isinstance(value, list):
        return [kept for one in value if (kept := _without_blanks(one)) not in blanks]
    return value
