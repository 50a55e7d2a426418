"""The registry as an admin sees it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.registry import promotion, reports, versions
from drapnet.registry.comparison import Comparison
from drapnet.registry.promotion_gate import Objection
from drapnet.store.tables.accounts import User
from drapnet.store.tables.registry import Action, ModelChange, ModelVersion, Origin

State = Literal["serving", "candidate", "retired"]


class ModelSummary(BaseModel):
    version: str
    state: State
    origin: Origin
    parent: str | None
    created_at: datetime


class ModelDetail(ModelSummary):
    data: dict[str, Any]
    recipe: dict[str, Any]
    scores: dict[str, Any]
    comparison: Comparison | None
    objections: list[Objection]
    """Why it can't be promoted without a written reason."""


class Change(BaseModel):
    number: int
    version: str
    action: Action
    reason: str | None
    user: str | None
    at: datetime


class Catalogue(BaseModel):
    models: list[ModelSummary]
    changes: list[Change]
    rollback_to: str | None


def summaries(db: Session) -> list[ModelSummary]:
    """Newest first."""
    served = set(db.scalars(select(ModelChange.version)))
    states: dict[str, State] = dict.fromkeys(served, "retired")
    states[versions.serving_version(db)] = "serving"
    columns = select(ModelVersion.version, ModelVersion.origin, ModelVersion.parent, ModelVersion.created_at)
    return [
        ModelSummary(state=states.get(row.version, "candidate"), **row._asdict())
        for row in db.execute(columns.order_by(ModelVersion.created_at.desc()))
    ]


def catalogue(db: Session) -> Catalogue:
    log = select(ModelChange, User.name).outerjoin(User).order_by(ModelChange.number.desc())
    changes = [
        Change(
            number=change.number,
            version=change.version,
            action=change.action,
            reason=change.reason,
            user=name,
            at=change.created_at,
        )
        for change, name in db.execute(log)
    ]
    target = promotion.rollback_target(db)
    return Catalogue(models=summaries(db), changes=changes, rollback_to=target.version if target else None)


def detail(db: Session, version: str) -> ModelDetail:
    entry = versions.find(db, version)
    summary = next(model for model in summaries(db) if model.version == version)
    comparison, serving = reports.latest_comparison(db, version), versions.serving_version(db)
    data = dict(entry.data)
    if "cases" in data:
        data["cases"] = sorted(reports.existing_cases(db, data["cases"]))
    return ModelDetail(
        **summary.model_dump(),
        data=data,
        recipe=entry.recipe,
        scores=entry.scores,
        comparison=comparison,
        objections=[] if version == serving else promotion.objections_to(comparison, serving),
    )
