"""What all our objects share: our marks, and the source's patient and study."""

import re
import unicodedata
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from highdicom.sr import CodedConcept
from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.sr.codedict import codes
from pydicom.valuerep import DA, TM, PersonName, format_number_as_ds

from drapnet.dicom_results.subject import SourceImage, Subject, uid_for
from drapnet.files.scan import MANUFACTURER, Details

UTF_8 = "ISO_IR 192"


def own_text(text: str) -> str:
    """Our own words in ASCII, which every DICOM character set includes."""
    return unicodedata.normalize("NFKD", text).encode("ascii", "replace").decode()


def decimals(numbers: Iterable[float]) -> list[str]:
    """As Decimal Strings, which hold 16 characters."""
    return [format_number_as_ds(float(number)) for number in numbers]


def source_reference(source: SourceImage) -> Dataset:
    """An item of Source Image Sequence."""
    item = Dataset()
    item.ReferencedSOPClassUID = source.sop_class_uid
    item.ReferencedSOPInstanceUID = source.sop_uid
    if source.frame_numbers:
        item.ReferencedFrameNumber = source.frame_numbers
    purpose = codes.DCM.SourceImageForImageProcessingOperation
    item.PurposeOfReferenceCodeSequence = [CodedConcept.from_code(purpose)]
    return item


def own_attributes(subject: Subject, series: str, description: str) -> dict[str, Any]:
    """Arguments for highdicom. Times are the result's, so the objects are the same whenever written."""
    made_at = subject.made_at.astimezone().replace(microsecond=0)
    description = "result WITHDRAWN" if subject.withdrawn else description
    return {
        "series_instance_uid": uid_for(subject.result_id, series),
        "series_description": f"{MANUFACTURER} AI {description} - research only",
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MANUFACTURER,
        "software_versions": [version("drapnet"), own_text(subject.answer.model)[:64]],
        "content_qualification": "RESEARCH",
        "content_date": made_at.date(),
        "content_time": made_at.time(),
        "series_date": made_at.date(),
        "series_time": made_at.time(),
    }


def complete(dataset: Dataset, subject: Subject) -> None:
    """Give it the source's patient and study.

    Names and ids go as the source spells them, right or not, since a PACS matches on them. A date, a time
    or a sex that is not valid goes empty.
    """
    details = subject.details
    always = {
        "PatientID": details.patient_id,
        "PatientName": details.patient_name,
        "PatientBirthDate": _date(details.birth_date),
        "PatientSex": _matching("[MFO]", details.sex.upper()),
        "StudyID": details.study_id,
        "StudyDate": _date(details.study_date),
        "StudyTime": _time(details.study_time),
        "AccessionNumber": details.accession,
        "ReferringPhysicianName": details.referring_physician,
    }
    if_known = {
        "IssuerOfPatientID": details.issuer,
        "PatientAge": _matching("[0-9]{3}[DWMY]", details.age),
        "StudyDescription": details.study_description,
    }
    # A case from an earlier version has only its decoded text.
    character_set = details.character_set if details.source_bytes else UTF_8
    if character_set:
        dataset.add(DataElement("SpecificCharacterSet", "CS", character_set, validation_mode=config.IGNORE))
    for keyword, text in (always | {name: text for name, text in if_known.items() if text}).items():
        dataset.add(_as_in_source(details, keyword, text))
    dataset.InstanceCreationDate, dataset.InstanceCreationTime = dataset.ContentDate, dataset.ContentTime
    # highdicom stamps its own entry with the time of writing.
    for equipment in dataset.get("ContributingEquipmentSequence", []):
        equipment.pop("ContributionDateTime", None)


def _as_in_source(details: Details, keyword: str, text: str) -> DataElement:
    kind = dictionary_VR(keyword)
    if keyword not in details.source_bytes:
        text = own_text(text) if details.source_bytes else text
        return DataElement(keyword, kind, text, validation_mode=config.IGNORE)
    raw = bytes.fromhex(details.source_bytes[keyword])
    value = PersonName(raw, validation_mode=config.IGNORE) if kind == "PN" else raw
    return DataElement(keyword, kind, value, already_converted=True)


def _matching(pattern: str, text: str) -> str:
    return text if re.fullmatch(pattern, text) else ""


def _date(text: str) -> str:
    return _valid(DA, _matching("[0-9]{8}", re.sub("[-.]", "", text)))


def _time(text: str) -> str:
    return _valid(TM, _matching(r"([0-9]{2}){1,3}|[0-9]{6}\.[0-9]{1,6}", text.replace(":", "")))


def _valid(kind: type[DA] | type[TM], text: str) -> str:
    try:
        kind(text)
    except ValueError:
        return ""
    return text
