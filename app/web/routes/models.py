"""The admin's retraining job and model registry."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from app.web.deps import AdminDep, SessionDep
from drapnet.labelled import label_counts
from drapnet.reading_room import oversight
from drapnet.registry import catalogue, promotion, runs

router = APIRouter(prefix="/admin", tags=["retraining"])


class Confirmed(BaseModel):
    seen_change: int | None = Field(
        None,
        description="The `number` of the newest change that you saw. With a newer one, the answer is 409.",
    )


class Promotion(Confirmed):
    reason: str | None = Field(None, max_length=2000, description="Needed to promote against an objection.")


@router.get("/retraining/labels")
def count_labels(admin: AdminDep, db: SessionDep) -> label_counts.Supply:
    return label_counts.supply(db)


@router.post("/retraining", status_code=202)
def start_retraining(admin: AdminDep, db: SessionDep) -> runs.Run:
    """422 with too few labels, and 409 while another job is under way."""
    return runs.start_retraining_and_commit(db, admin)


@router.get("/retraining")
def read_latest_job(admin: AdminDep, db: SessionDep) -> runs.Run | None:
    return runs.latest(db)


@router.delete("/retraining")
def cancel_job(admin: AdminDep, db: SessionDep, job: str | None = None) -> runs.Run:
    """With `job`, the answer is 409 if another job is now under way."""
    return runs.cancel_and_commit(db, admin, job)


@router.get("/models")
def list_models(admin: AdminDep, db: SessionDep) -> catalogue.Catalogue:
    return catalogue.catalogue(db)


@router.post("/models/rollback")
def roll_back(admin: AdminDep, db: SessionDep, body: Confirmed | None = None) -> catalogue.Catalogue:
    promotion.roll_back_and_commit(db, admin, body.seen_change if body else None)
    return catalogue.catalogue(db)


@router.get("/models/{version}")
def read_model(version: str, admin: AdminDep, db: SessionDep) -> catalogue.ModelDetail:
    model = catalogue.detail(db, version)
    if model.comparison:
        model.comparison.differences = oversight.of_seen_cases(db, admin, model.comparison.differences)
    return model


@router.post("/models/{version}/compare", status_code=202)
def start_comparison(version: str, admin: AdminDep, db: SessionDep) -> runs.Run:
    return runs.start_comparison_and_commit(db, admin, version)


@router.post("/models/{version}/promote")
def promote(
    version: str, admin: AdminDep, db: SessionDep, body: Promotion | None = None
) -> catalogue.Catalogue:
    """409, with the objections, unless the comparison allows it or a reason is given."""
    body = body or Promotion()
    promotion.promote_and_commit(db, version, admin, body.reason, body.seen_change)
    return catalogue.catalogue(db)
