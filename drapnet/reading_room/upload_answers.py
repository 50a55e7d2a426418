"""An upload as its sender sees it."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import details
from drapnet.labels import Label
from drapnet.reading_room import blind, permissions, presentation
from drapnet.reading_room.access import upload_for
from drapnet.reading_room.views import CaseView
from drapnet.schema import Answer, CaseAnswer, Progress, Status
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import completion

MODEL_CARD = "/ui/model-card"
ENDED = ("done", "failed")
RECENT = 20

_CASES = select(Case).where(Case.upload_id == bindparam("upload")).order_by(Case.created_at, Case.id)


class UploadAnswer(Answer):
    """Everything that one upload gave."""

    cases: list[CaseAnswer | CaseView] = Field(
        [], description="Where a site hides the model's answer from this reader, a case has the second form."
    )


class CaseLine(BaseModel):
    id: str
    label: Label | None


class UploadLine(BaseModel):
    id: str
    created_at: datetime
    status: Status
    detail: str | None
    progress: Progress
    cases: list[CaseLine] = Field(description=f"The first {RECENT}.")
    case_count: int
    skipped_count: int


def answer(db: Session, user: User, upload_id: str) -> UploadAnswer:
    upload = upload_for(db, user, upload_id)
    status, progress = _standing(db, upload)
    cases = details.upload_cases(db, upload.id) if status in ENDED else []
    if status in ENDED:
        slices = sum(len(case.slices) for case in cases)
        progress = Progress(done=slices, total=slices)
    if upload.owner_id != user.id:
        for case in cases:
            audit.record_view(db, user, case.id)
    return UploadAnswer(
        id=upload.id,
        status=status,
        reference=upload.reference,
        detail=upload.detail if status in ENDED else completion.why_waiting(db, upload),
        progress=progress,
        cases=[_as_seen(db, user, case) for case in cases],
        skipped=upload.skipped,
        model_card=MODEL_CARD,
    )


def recent(db: Session, user: User) -> list[UploadLine]:
    """The caller's own latest uploads."""
    latest = select(Upload).filter_by(owner_id=user.id).order_by(Upload.created_at.desc()).limit(RECENT)
    return [_line(db, user, upload) for upload in db.scalars(latest).all()]


def _line(db: Session, user: User, upload: Upload) -> UploadLine:
    settings = site_of(db).settings
    status, progress = _standing(db, upload)
    cases = []
    for case in db.scalars(_CASES.limit(RECENT), {"upload": upload.id}).all():
        line = CaseLine(id=case.id, label=case.label)
        cases.append(
            line if permissions.for_case(db, user, case, settings).model else blind.without_model(line)
        )
    return UploadLine(
        id=upload.id,
        created_at=upload.created_at,
        status=status,
        detail=upload.detail,
        progress=progress,
        cases=cases,
        case_count=db.scalar(select(func.count()).where(Case.upload_id == upload.id)) or 0,
        skipped_count=len(upload.skipped),
    )


def _standing(db: Session, upload: Upload) -> tuple[Status, Progress]:
    job = db.get(Job, upload.job_id) if upload.job_id and upload.status not in ENDED else None
    if job is None or job.state == "queued":
        return upload.status, Progress()
    return "running", Progress(**job.progress)


def _as_seen(db: Session, user: User, body: CaseAnswer) -> CaseAnswer | CaseView:
    settings = site_of(db).settings
    if not permissions.reads_blind(user, settings):
        return body
    case = db.get_one(Case, body.id)
    if permissions.for_case(db, user, case, settings).model:
        return body
    return presentation.present(db, user, case, settings)
