"""The site's threshold for tuberculosis: at or above it, SPT stays in a case's differential."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from drapnet import audit, metrics
from drapnet.errors import Conflict
from drapnet.store.tables.accounts import User
from drapnet.store.tables.validation import ThresholdChange
from drapnet.validation import evidence, site_rules
from drapnet.validation.evidence import Model
from drapnet.validation.figures import Columns
from drapnet.validation.scored import one_each
from drapnet.validation.scores import Accuracy

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
PREVALENCES = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


class AtPrevalence(BaseModel):
    prevalence: float
    ppv: float | None
    npv: float | None


class ThresholdRow(Accuracy):
    """`ppv` and `npv` hold for the share of tuberculosis in the evidence."""

    threshold: float
    by_prevalence: list[AtPrevalence] = Field(
        description="Empty until there are patients with and without it."
    )


class Threshold(BaseModel):
    number: int = Field(0, description="How often it has been changed.")
    threshold: float | None = None
    model: str | None = Field(None, description="The version that served when it was chosen.")
    evidence: ThresholdRow | None = None
    set_by: str | None = None
    at: datetime | None = None


def row_at(threshold: float, columns: Columns) -> ThresholdRow:
    found = columns.accuracy("SPT", columns.probability("SPT") >= threshold)
    rows = []
    if found.sensitivity.value is not None and found.specificity.value is not None:
        for prevalence in PREVALENCES:
            values = metrics.predictive_values(found.sensitivity.value, found.specificity.value, prevalence)
            ppv, npv = (round(value, 4) if value >= 0 else None for value in values)
            rows.append(AtPrevalence(prevalence=prevalence, ppv=ppv, npv=npv))
    return ThresholdRow(**dict(found), threshold=threshold, by_prevalence=rows)


def table(columns: Columns, chosen: float | None) -> list[ThresholdRow]:
    return [row_at(threshold, columns) for threshold in sorted({*THRESHOLDS, chosen or THRESHOLDS[0]})]


def current(db: Session) -> Threshold:
    if last := site_rules.last_threshold_change(db):
        return Threshold.model_validate(vars(last) | {"set_by": db.get_one(User, last.user_id).name})
    return Threshold()


def change(db: Session, admin: User, model: Model, threshold: float | None, seen: int | None) -> None:
    """`seen` is the number of the threshold that the admin means to replace, where they give it."""
    row = None
    if threshold is not None:
        row = row_at(threshold, Columns(one_each(evidence.gather(db, model).cases))).model_dump()
    site_rules.lock_for_change(db)
    last = current(db)
    if seen not in (None, last.number):
        raise Conflict("Someone has changed the threshold meanwhile. Look at it again before you choose.")
    if (last.threshold, last.model or model.version) != (threshold, model.version):
        chosen = {"threshold": threshold, "model": model.version}
        db.add(ThresholdChange(number=last.number + 1, evidence=row, user_id=admin.id, **chosen))
        audit.record(db, admin, "set_threshold", None, **chosen)
        site_rules.queue_restating(db)
