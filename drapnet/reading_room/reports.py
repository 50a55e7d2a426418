"""A case's result in the form that a hospital's other systems file."""

from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import fhir
from drapnet.cases.details import case_detail
from drapnet.errors import Forbidden
from drapnet.reading_room import permissions
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import id_time
from drapnet.store.tables.cases import Case


def fhir_report_and_commit(db: Session, user: User, case: Case) -> fhir.Json:
    """The audit log notes that this account took it."""
    if not permissions.for_case(db, user, case, site_of(db).settings).model:
        raise Forbidden("The model's answer on this case is hidden from you until you have read it.")
    detail = case_detail(db, case)
    audit.record(db, user, "download", case.id, format="FHIR")
    db.commit()
    return fhir.diagnostic_report(detail, issued=id_time(detail.result_id))
