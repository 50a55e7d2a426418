"""Changing the serving model: by promotion, by an override with a reason, or by rolling back."""

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.errors import Conflict
from drapnet.registry import versions
from drapnet.registry.comparison import Comparison
from drapnet.registry.promotion_gate import Objection, objections
from drapnet.registry.reports import latest_comparison
from drapnet.store.tables.accounts import User
from drapnet.store.tables.registry import ModelChange


def objections_to(comparison: Comparison | None, serving: str) -> list[Objection]:
    """A comparison says nothing about a model that came to serve after it was made."""
    if comparison and comparison.serving == serving:
        return objections(comparison)
    reason = (
        "It has not been compared with the serving model. "
        "Compare them on the Models page, or with `drapnet models compare VERSION`."
    )
    return [Objection(code="not_compared", reason=reason)]


def promote_and_commit(
    db: Session, version: str, user: User | None, reason: str | None = None, seen_change: int | None = None
) -> None:
    """Make a version serve. Against any objection, that takes a written reason."""
    versions.find(db, version)
    current = _last_change(db, seen_change)
    if current.version == version:
        raise Conflict(f"{version} is serving already.")
    reason = (reason or "").strip() or None
    against = objections_to(latest_comparison(db, version), current.version)
    if against and not reason:
        why = " ".join(objection.reason for objection in against)
        raise Conflict(f"{version} is not promoted. {why} To promote it anyway, give a written reason.")
    change = ModelChange(version=version, action="override" if against else "promote", reason=reason)
    change.back = current.number
    _record_and_commit(db, change, current, user)


def rollback_target(db: Session) -> ModelChange | None:
    back = _last_change(db).back
    return db.get(ModelChange, back) if back else None


def roll_back_and_commit(db: Session, user: User | None, seen_change: int | None = None) -> str:
    """Undo the last promotion or upgrade that still stands, and give the version that serves now."""
    current = _last_change(db, seen_change)
    if current.back is None:
        raise Conflict(
            f"There is no earlier model to roll back to: {current.version} was the first to serve."
        )
    earlier = db.get_one(ModelChange, current.back)
    _record_and_commit(
        db, ModelChange(version=earlier.version, action="rollback", back=earlier.back), current, user
    )
    return earlier.version


def _last_change(db: Session, seen_change: int | None = None) -> ModelChange:
    """`seen_change` is the number of the last change that the admin knew of when they confirmed."""
    versions.serving_version(db)  # It refuses in words where no model is installed yet.
    last = db.scalars(select(ModelChange).order_by(ModelChange.number.desc()).limit(1)).one()
    if seen_change not in (None, last.number):
        raise Conflict(
            f"Someone else has changed the serving model, which is now {last.version}. "
            "Nothing was done. Look at the list of changes, then decide again."
        )
    return last


def _record_and_commit(db: Session, change: ModelChange, current: ModelChange, user: User | None) -> None:
    change.number, change.user_id = current.number + 1, user.id if user else None
    try:
        db.add(change)
        audit.record(db, user, f"model_{change.action}", version=change.version, replaces=current.version)
        db.commit()
    except IntegrityError:
        db.rollback()
        raise Conflict(
            "Someone else has just changed the serving model. Look at it, then try again."
        ) from None
