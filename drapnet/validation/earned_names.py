"""A name that independent evidence shows to be right often enough may stand alone in a differential."""

from collections.abc import Callable
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from drapnet import audit
from drapnet.errors import Conflict
from drapnet.labels import Label
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.validation import EarnedName
from drapnet.validation import evidence, site_rules
from drapnet.validation.evidence import Model
from drapnet.validation.figures import Columns
from drapnet.validation.scored import one_each
from drapnet.validation.scores import Score
from drapnet.wording import NAMES


class NameEvidence(BaseModel):
    name: Label
    ppv: Score = Field(description="Of the patients to whom the model gave this label, those who have it.")
    required: float = Field(description="What the lower end of that interval must reach.")
    supported: bool
    mimics: int = Field(description="Ill patients with another disease. With few, the PPV is too high.")


class Grant(BaseModel):
    name: Label
    model: str
    standing: bool
    evidence: NameEvidence
    granted_by: str
    granted_at: datetime
    ended_at: datetime | None
    ended_by: str | None = Field(description="Null for a name that lapsed.")
    last_evidence: NameEvidence | None = Field(description="What made it lapse.")


def evidence_for(name: Label, columns: Columns, required: float) -> NameEvidence:
    ppv = columns.accuracy(name, columns.said(name)).ppv
    mimics = int((columns.ill & ~columns.has(name)).sum())
    supported = ppv.low is not None and ppv.low >= required
    return NameEvidence(name=name, ppv=ppv, required=required, supported=supported, mimics=mimics)


def grant(db: Session, admin: User, model: Model, name: Label) -> None:
    """A name that already stands is left as it is."""
    checked = _stamp(db)
    found = evidence_for(name, _independent(db, model), site_of(db).settings.earned_name_ppv)
    if not found.supported:
        raise Conflict(
            f"The evidence does not support {NAMES[name]}: the lower bound of its PPV must reach "
            f"{found.required:g}. Confirm more cases, and look at the Evidence page."
        )
    site_rules.lock_for_change(db)
    if _standing(db, model.version, name) is None:
        record = {"evidence": found.model_dump(), "granted_by": admin.id, "checked": checked}
        db.add(EarnedName(model=model.version, name=name, standing=True, **record))
        audit.record(db, admin, "earn_name", name=name, model=model.version)
        site_rules.queue_restating(db)


def withdraw(db: Session, admin: User, version: str, name: Label) -> None:
    _end(db, version, name, admin, None)


def lapse_unsupported_and_commit(db: Session, model_of: Callable[[Session, str], Model]) -> None:
    """The evidence is gathered only where a name stands and something has changed since it was checked."""
    standing = db.scalars(select(EarnedName).filter_by(standing=True)).all()
    checked = _stamp(db) if standing else ""
    due = [one for one in standing if one.checked != checked]
    by_model = {version: _independent(db, model_of(db, version)) for version in {one.model for one in due}}
    for one in due:
        name = NameEvidence(**one.evidence).name
        found = evidence_for(name, by_model[one.model], site_of(db).settings.earned_name_ppv)
        if found.supported:
            one.checked = checked
        else:
            _end(db, one.model, name, None, found)
        db.commit()


def history(db: Session) -> list[Grant]:
    """Every name that was ever granted, the newest first."""
    granter, ender = aliased(User), aliased(User)
    rows = (
        select(EarnedName, granter.name, ender.name)
        .join(granter, granter.id == EarnedName.granted_by)
        .outerjoin(ender, ender.id == EarnedName.ended_by)
        .order_by(EarnedName.id.desc())
    )
    return [
        Grant.model_validate(
            vars(one) | {"standing": bool(one.standing), "granted_by": by, "ended_by": ended}
        )
        for one, by, ended in db.execute(rows, execution_options={"populate_existing": True})
    ]


def _end(db: Session, version: str, name: Label, admin: User | None, why: NameEvidence | None) -> None:
    site_rules.lock_for_change(db)
    if earned := _standing(db, version, name):
        earned.standing, earned.ended_at, earned.ended_by = None, now(), admin.id if admin else None
        earned.last_evidence = why.model_dump() if why else None
        audit.record(db, admin, "withdraw_name" if admin else "name_lapsed", name=name, model=version)
        site_rules.queue_restating(db)


def _standing(db: Session, version: str, name: Label) -> EarnedName | None:
    return db.scalar(select(EarnedName).filter_by(model=version, name=name, standing=True))


def _independent(db: Session, model: Model) -> Columns:
    return Columns(one_each(evidence.gather(db, model).cases))


def _stamp(db: Session) -> str:
    return f"{site_of(db).settings.earned_name_ppv} {evidence.stamp(db)}"
