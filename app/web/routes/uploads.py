"""Send files, and follow them to their answer."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.web.deps import CaseDep, RerunnerDep, SessionDep, UserDep, look_up
from app.web.errors import Problem
from app.web.receiving import receive_upload
from app.web.waiting import Seconds, Waiter, WaiterDep
from drapnet.cases import rerun
from drapnet.jobs import job_queue
from drapnet.reading_room import access, upload_answers
from drapnet.reading_room.upload_answers import ENDED, Paging, UploadAnswer, UploadLine
from drapnet.store.tables.accounts import User
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import sample

router = APIRouter(tags=["uploads"])

OUTCOMES: dict[int | str, dict[str, Any]] = {
    202: {"model": UploadAnswer, "description": "Stored, and not yet read. Follow `Location`."},
    422: {
        "model": UploadAnswer | Problem,
        "description": "Nothing could be diagnosed, or the form is wrong.",
    },
    500: {
        "model": UploadAnswer | Problem,
        "description": "The server failed. The same files with the same key are queued again.",
    },
}
# The body is streamed, so FastAPI can't describe it from a signature.
FORM = {
    "type": "object",
    "required": ["files"],
    "additionalProperties": False,
    "properties": {
        "files": {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}},
        "one_case": {"type": "boolean", "default": False, "description": "Loose pictures form one case."},
        "reference": {"type": "string", "maxLength": 256, "description": "Echoed in the answer."},
    },
}
BODY = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": FORM}}}}

IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="A retry with the same key makes no second case.")
]


class Rerun(BaseModel):
    status: Literal["done", "running"]


async def _awaited(waiter: Waiter, db: Session, user: User, upload: Upload, wait: float) -> UploadAnswer:
    job_id = None if upload.status in ENDED else upload.job_id
    return await waiter.until(
        db,
        job_id,
        wait,
        lambda: upload_answers.answer_and_commit(db, user, upload.id),
        lambda body: body.status in ENDED,
    )


def _with_status(body: UploadAnswer, response: Response) -> UploadAnswer:
    response.status_code = {"done": 200, "failed": 422}.get(body.status, 202)
    if body.status == "failed" and any(file.code == "failed" for file in body.skipped[:1]):
        response.status_code = 500
    if response.status_code == 202:
        response.headers["Location"] = f"/uploads/{body.id}"
    return body


@router.post("/predict", responses=OUTCOMES, openapi_extra=BODY)
async def predict(
    request: Request,
    response: Response,
    user: UserDep,
    db: SessionDep,
    waiter: WaiterDep,
    wait: Seconds = 30,
    idempotency_key: IdempotencyKey = None,
) -> UploadAnswer:
    """Diagnose DICOM files, zips, NIfTI volumes or pictures."""
    upload = await receive_upload(request, db, user, idempotency_key or None)
    return _with_status(await _awaited(waiter, db, user, upload, wait), response)


@router.post("/uploads/sample", responses=OUTCOMES)
async def predict_sample(
    response: Response, user: UserDep, db: SessionDep, waiter: WaiterDep, wait: Seconds = 30
) -> UploadAnswer:
    """Diagnose a synthetic chest phantom."""
    upload = await run_in_threadpool(sample.submit_sample_and_commit, db, user)
    return _with_status(await _awaited(waiter, db, user, upload, wait), response)


@router.get("/uploads")
def my_uploads(paging: Annotated[Paging, Query()], user: UserDep, db: SessionDep) -> list[UploadLine]:
    """The caller's own uploads, the newest first."""
    return upload_answers.recent(db, user, paging)


@router.get("/uploads/{upload_id}")
async def get_upload(
    upload_id: str, user: UserDep, db: SessionDep, waiter: WaiterDep, wait: Seconds = 0
) -> UploadAnswer:
    upload = await look_up(db, access.upload_for, user, upload_id)
    return await _awaited(waiter, db, user, upload, wait)


@router.post("/cases/{case_id}/rerun", responses={202: {"model": Rerun, "description": "Still running."}})
async def run_again(
    response: Response,
    user: RerunnerDep,
    case: CaseDep,
    db: SessionDep,
    waiter: WaiterDep,
    wait: Seconds = 30,
) -> Rerun:
    """Add the serving model's result to a case. Its earlier results stay."""
    job = await run_in_threadpool(rerun.request_and_commit, db, case, user)
    done = await waiter.until(db, job.id, wait, lambda: job_queue.is_done(db, job.id), bool)
    response.status_code = 200 if done else 202
    return Rerun(status="done" if done else "running")
