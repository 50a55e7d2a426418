"""Ask the PACS for a patient's earlier chest CT when a new one arrives."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases.scans import details_of
from drapnet.files.patients import is_placeholder
from drapnet.pacs import deliveries
from drapnet.pacs.fetching import pulls
from drapnet.pacs.fetching.accession_list import has_wildcard
from drapnet.store.site import site_of
from drapnet.store.tables.base import new_id
from drapnet.store.tables.cases import Case
from drapnet.store.tables.pulls import Pull, WantedStudy
from drapnet.store.tables.uploads import Upload


def request(db: Session, case_id: str, upload: Upload) -> None:
    """For a case that has just been read, in that transaction. A study asks once.

    An upload asks for nothing, since its patient ID may be another hospital's.
    """
    peer = site_of(db).settings.dicom_priors_from
    if not peer or not deliveries.was_pushed(db, upload.id):
        return
    case = db.get_one(Case, case_id)
    details = details_of(case)
    if case.synthetic or is_placeholder(details.patient_id) or has_wildcard(details.patient_id):
        return
    asked = select(Pull.id).join(Case).where(Case.study_key == case.study_key)
    if details.study_date and db.scalar(asked.limit(1)) is None:
        pull = Pull(id=new_id(), peer=peer, case_id=case_id)
        db.add(pull)
        pulls.queue_turn(db, pull)
        db.flush()
        db.add(WantedStudy(pull_id=pull.id))
        audit.record(db, None, "pull", case_id, peer=peer)
