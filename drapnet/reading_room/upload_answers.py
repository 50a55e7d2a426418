"""An upload as its sender sees it."""

from datetime import datetime
from itertools import chain

from pydantic import BaseModel, Field
from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import details, parts
from drapnet.reading_room import permissions, presentation
from drapnet.reading_room.access import upload_for
from drapnet.reading_room.views import CaseView
from drapnet.reading_room.worklist_rows import CaseLine, case_lines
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

_CASE_IDS = select(Case.id).where(parts.where_sent_in(bindparam("upload"))).order_by(Case.created_at, Case.id)


class UploadAnswer(Answer):
    """Everything that one upload gave."""

    cases: list[CaseAnswer | CaseView] = Field(
        [], description="Where a site hides the model's answer from this reader, a case has the second form."
    )


class Paging(BaseModel):
    limit: int = Field(RECENT, ge=1, le=100)
    offset: int = Field(0, ge=0, le=10**9)


class UploadLine(BaseModel):
    id: str
    created_at: datetime
    status: Status
    detail: str | None
    progress: Progress
    cases: list[CaseLine] = Field(description=f"The first {RECENT}.")
    case_count: int
    skipped_count: int


def answer_and_commit(db: Session, user: User, upload_id: str) -> UploadAnswer:
    """The audit log notes a view of each case, unless this person sent the upload."""
    upload = upload_for(db, user, upload_id)
    status, progress = _standing(db, upload)
    cases = details.upload_cases(db, upload.id) if status in ENDED else []
    if status in ENDED:
        slices = sum(len(case.slices) for case in cases)
        progress = Progress(done=slices, total=slices)
    if upload.owner_id != user.id:
        for case in cases:
            audit.record_view_and_commit(db, user, case.id)
    return UploadAnswer(
        id=upload.id,
        status=status,
        reference=upload.reference,
        detail=upload.detail if status in ENDED else completion.why_waiting(db, upload),
        progress=progress,
        cases=_as_seen(db, user, cases),
        skipped=upload.skipped,
        model_card=MODEL_CARD,
    )


def recent(db: Session, user: User, paging: Paging) -> list[UploadLine]:
    """The caller's own uploads, the newest first."""
    latest = select(Upload).filter_by(owner_id=user.id).order_by(Upload.created_at.desc(), Upload.id)
    uploads = db.scalars(latest.offset(paging.offset).limit(paging.limit)).all()
    ids = {one.id: db.scalars(_CASE_IDS.limit(RECENT), {"upload": one.id}).all() for one in uploads}
    lines = case_lines(db, user, site_of(db).settings, list(chain(*ids.values())))
    return [_line(db, one, [lines[case] for case in ids[one.id] if case in lines]) for one in uploads]


def _line(db: Session, upload: Upload, cases: list[CaseLine]) -> UploadLine:
    status, progress = _standing(db, upload)
    return UploadLine(
        id=upload.id,
        created_at=upload.created_at,
        status=status,
        detail=upload.detail,
        progress=progress,
        cases=cases,
        case_count=db.scalar(select(func.count(Case.id)).where(parts.where_sent_in(upload.id))) or 0,
        skipped_count=len(upload.skipped),
    )


def _standing(db: Session, upload: Upload) -> tuple[Status, Progress]:
    job = db.get(Job, upload.job_id) if upload.job_id and upload.status not in ENDED else None
    if job is None or job.state == "queued":
        return upload.status, Progress()
    return "running", Progress(**job.progress)


def _as_seen(db: Session, user: User, cases: list[CaseAnswer]) -> list[CaseAnswer | CaseView]:
    settings = site_of(db).settings
    if not cases or not permissions.some_answers_hidden(db, user, settings):
        return [*cases]
    seen = permissions.for_cases(db, user, [case.id for case in cases], settings)
    return [
        case if seen[case.id].model else presentation.present(db, user, db.get_one(Case, case.id), settings)
        for case in cases
    ]
