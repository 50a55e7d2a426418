"""Which of a PACS's studies and series are wanted. What a PACS does not tell rules nothing out."""

import re
from collections.abc import Sequence

from pydicom import Dataset

from drapnet.files.dicom import DETAILS
from drapnet.files.dicom_file import text_of
from drapnet.files.dicom_kinds import check_description, check_is_a_slice
from drapnet.files.orientation import AXIAL, normal
from drapnet.files.patients import same_patient
from drapnet.files.scan import Details, Unreadable
from drapnet.files.suitability import names_the_chest

_LIMBS = re.compile(r"SKULL|SINUS|KIDNEY|EXTREMITY|SHOULDER|ARM|ELBOW|WRIST|HAND|HIP|LEG|KNEE|ANKLE|FOOT")


def details_in(study: Dataset) -> Details:
    return Details(**{name: text_of(study, keyword) for name, keyword in DETAILS.items()})  # type: ignore[arg-type]


def are_one_patients(studies: Sequence[Dataset]) -> bool:
    """A RIS may give an accession out again, and a PACS may hold several hospitals' accessions."""
    first, *others = map(details_in, studies)
    return all(same_patient(first, other) for other in others)


def earlier_studies(studies: Sequence[Dataset], latest: Details) -> list[Dataset]:
    """The same patient's CT studies from before `latest`, the newest first."""

    def is_earlier_ct(study: Dataset) -> bool:
        details, modalities = details_in(study), text_of(study, "ModalitiesInStudy")
        return (
            same_patient(details, latest)
            and details.study_uid != latest.study_uid
            and bool(details.study_date)
            and _moment(details) < _moment(latest)
            and (not modalities or "CT" in modalities.split("\\"))
        )

    return sorted(filter(is_earlier_ct, studies), key=lambda study: _moment(details_in(study)), reverse=True)


def may_be_axial_chest_ct(*known: Dataset) -> bool:
    """`known` is any of: the PACS's answers on the study, the series and an image, and an image's header."""

    def told(keyword: str) -> str:
        return next(filter(None, (text_of(tags, keyword) for tags in known)), "")

    try:
        check_is_a_slice(told("ImageType"))
        check_description(told("SeriesDescription"), told("ImageType").startswith("DERIVED"), None)
    except Unreadable:
        return False
    return (
        told("Modality").upper() in ("CT", "")
        and _may_be_axial(told("ImageOrientationPatient"))
        and _may_be_chest(
            told("SeriesDescription"), told("BodyPartExamined").upper(), told("StudyDescription")
        )
    )


def tells_enough(image: Dataset) -> bool:
    """Whether the PACS's answer on an image lets us judge its series without fetching the image."""
    return bool(text_of(image, "ImageType") and text_of(image, "ImageOrientationPatient"))


def _may_be_axial(orientation: str) -> bool:
    try:
        cosines = [float(word) for word in orientation.split("\\")]
    except ValueError:
        return True
    return len(cosines) != 6 or not any(cosines) or normal(cosines[:3], cosines[3:])[2] >= AXIAL


def _may_be_chest(series: str, body_part: str, study: str) -> bool:
    # Scanners call every series of a chest and abdomen study ABDOMEN.
    unreliable = body_part.startswith("ABDOMEN") and names_the_chest(study)
    by_part = None if unreliable else False if _LIMBS.fullmatch(body_part) else names_the_chest(body_part)
    verdicts = (names_the_chest(series), by_part, names_the_chest(study))
    return next((verdict for verdict in verdicts if verdict is not None), True)


def _moment(details: Details) -> tuple[str, str]:
    return re.sub(r"\D", "", details.study_date), re.sub(r"\D", "", details.study_time).ljust(6, "0")[:6]
