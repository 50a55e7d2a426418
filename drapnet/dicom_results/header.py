"""What both kinds of object share: our marks, and the source's patient and study."""

import re
from importlib.metadata import version
from typing import Any

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import DA, TM

from drapnet.dicom_results.subject import Subject, uid_for
from drapnet.files.scan import MANUFACTURER

UTF_8 = "ISO_IR 192"


def own_attributes(subject: Subject, series: str, description: str) -> dict[str, Any]:
    """Arguments for highdicom. Times are the result's, so the objects are the same whenever written."""
    made_at = subject.made_at.astimezone().replace(microsecond=0)
    return {
        "series_instance_uid": uid_for(subject.result_id, series),
        "series_description": f"{MANUFACTURER} AI {description} - research only",
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MANUFACTURER,
        "software_versions": [version("drapnet"), subject.model[:64]],
        "content_qualification": "RESEARCH",
        "specific_character_set": UTF_8,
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
    for keyword, value in (always | {name: text for name, text in if_known.items() if text}).items():
        dataset.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    dataset.InstanceCreationDate, dataset.InstanceCreationTime = dataset.ContentDate, dataset.ContentTime
    # highdicom stamps its own entry with the time of writing.
    for equipment in dataset.get("ContributingEquipmentSequence", []):
        equipment.pop("ContributionDateTime", None)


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
