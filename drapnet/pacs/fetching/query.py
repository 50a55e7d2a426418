"""C-FIND, in the Study Root model: a PACS's studies, their series and their images."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pynetdicom import Association

from drapnet.errors import Refused
from drapnet.files.dicom_file import text_of
from drapnet.files.limits import MAX_FILES
from drapnet.pacs import calling, connections
from drapnet.settings import Settings
from drapnet.store.tables.pacs import Peer

FIND = "1.2.840.10008.5.1.4.1.2.2.1"
PENDING = (0xFF00, 0xFF01)

_STUDY = (
    *(
        "StudyInstanceUID",
        "AccessionNumber",
        "StudyDate",
        "StudyTime",
        "StudyDescription",
        "ModalitiesInStudy",
    ),
    *("PatientID", "PatientName", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
)
_SERIES = (
    "SeriesInstanceUID",
    "Modality",
    "SeriesDescription",
    "BodyPartExamined",
    "NumberOfSeriesRelatedInstances",
)
_IMAGE = ("SOPInstanceUID", "InstanceNumber", "ImageType", "ImageOrientationPatient")


class Finder:
    """A PACS may ignore a key that it does not support, so the caller checks each answer."""

    def __init__(self, peer: Peer, association: Association) -> None:
        self._peer = peer
        self._association = association

    def studies(self, **keys: str) -> list[Dataset]:
        return self._find("STUDY", _STUDY, keys)

    def series(self, study_uid: str) -> list[Dataset]:
        return self._find("SERIES", _SERIES, {"StudyInstanceUID": study_uid})

    def images(self, study_uid: str, series_uid: str) -> list[Dataset]:
        """Empty if the PACS does not list single images."""
        try:
            return self._find(
                "IMAGE", _IMAGE, {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid}
            )
        except Refused:
            return []

    def _find(self, level: str, wanted: Sequence[str], keys: dict[str, str]) -> list[Dataset]:
        """`wanted` starts with the level's UID. Each UID is given once."""
        calling.check_accepted(self._peer, self._association, FIND)
        found = {}
        query = identifier(level, dict.fromkeys(wanted, "") | keys)
        for count, (answer, match) in enumerate(self._association.send_c_find(query, FIND)):
            if answer.get("Status") not in PENDING:
                calling.check_answer(self._peer, answer)
            elif count >= MAX_FILES:
                self._association.abort()
                raise Refused(f"{self._peer.ae_title} gave more than {MAX_FILES:,} answers to one query.")
            elif match is not None and (uid := text_of(match, wanted[0])):
                found[uid] = match
        return list(found.values())


@contextmanager
def finding(peer: Peer, settings: Settings) -> Iterator[Finder]:
    with calling.associated(peer, settings, [calling.plain_context(FIND)]) as association:
        association.dimse_timeout = connections.BETWEEN_MESSAGES * settings.dicom_silence_seconds
        yield Finder(peer, association)


def identifier(level: str, keys: dict[str, str]) -> Dataset:
    dataset = Dataset()
    dataset.QueryRetrieveLevel = level
    if not all(value.isascii() for value in keys.values()):
        dataset.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in keys.items():
        dataset.add(
            DataElement(keyword, dictionary_VR(keyword), value or None, validation_mode=config.IGNORE)
        )
    return dataset
