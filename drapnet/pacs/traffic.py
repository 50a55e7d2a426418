"""What has come in and gone out, for the admin's page and for a case."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from drapnet.cases import parts
from drapnet.jobs import job_queue
from drapnet.pacs import deliveries, series
from drapnet.pacs.peers import OUR_AE_TITLE
from drapnet.reading_room import permissions
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job
from drapnet.store.tables.pacs import Delivery, DeliveryState, ReceivedSeries
from drapnet.store.tables.uploads import Upload

LISTENING = "dicom"
"""The name under which a listener's heartbeat stands among the workers'."""

MOST_OPEN = 200
MOST_ENDED = 25

SeriesState = Literal["arriving", "waiting", "read", "skipped", "failed"]


class Reason(BaseModel):
    code: str
    reason: str
    files: int


class Arrival(BaseModel):
    id: str = Field(description="Its upload's id.")
    sender: str
    modality: str
    description: str
    instances: int
    last_at: datetime
    state: SeriesState
    cases: list[str]
    skipped: list[Reason]


class Departure(BaseModel):
    id: str
    case_id: str
    result_id: str
    destination: str
    reader: str | None = Field(description="Null if it is automatic.")
    state: DeliveryState
    superseded: bool = Field(description="The case has a newer result.")
    attempts: int
    problem: str | None
    requested_at: datetime
    next_attempt_at: datetime | None
    sent_at: datetime | None = Field(description="When the peer last stored it, whatever `state` is now.")


class Traffic(BaseModel):
    ae_title: str
    listening: bool
    quiet_seconds: float
    received: list[Arrival] = Field(description="What waits or has failed, then the latest of the rest.")
    deliveries: list[Departure] = Field(description="In the same order.")
    open_deliveries: int = Field(description="How many wait or have failed, listed or not.")


class CaseTraffic(BaseModel):
    destinations: list[str]
    deliveries: list[Departure] = Field(description="The newest first.")


def of_site(db: Session, admin: User) -> Traffic:
    """An admin who also reads blind is not shown deliveries, as in `of_case`."""
    seen = permissions.where_model_seen(admin, Case, site_of(db).settings)
    unread = Upload.status.in_(["queued", "running"]) | (Upload.skipped[0]["code"].as_string() == "failed")
    arrivals = _arrivals(db, MOST_OPEN, unread) + _arrivals(db, MOST_ENDED)
    unsent = Delivery.state.in_(["waiting", "failed"])
    return Traffic(
        ae_title=OUR_AE_TITLE,
        listening=LISTENING in job_queue.served_queues(db),
        quiet_seconds=site_of(db).settings.dicom_quiet_seconds,
        received=list({one.id: one for one in arrivals}.values()),
        deliveries=_departures(db, MOST_OPEN, unsent & seen) + _departures(db, MOST_ENDED, ~unsent & seen),
        open_deliveries=db.scalar(select(func.count()).join_from(Delivery, Case).where(unsent, seen)) or 0,
    )


def of_case(db: Session, user: User, case: Case) -> CaseTraffic:
    """An automatic delivery tells that the model had no technical doubt, so blind readers see none."""
    deliveries.check_may_see_answer(db, user, case)
    sent = _departures(db, MOST_OPEN, Delivery.case_id == case.id)
    return CaseTraffic(destinations=deliveries.destinations(db), deliveries=sent)


def _arrivals(db: Session, most: int, *conditions: ColumnElement[bool]) -> list[Arrival]:
    found = select(ReceivedSeries, Upload).join(Upload).where(*conditions)
    rows = db.execute(found.order_by(ReceivedSeries.last_at.desc()).limit(most)).all()
    cases = defaultdict(list)
    upload_ids = [upload.id for _, upload in rows]
    for upload_id, case_id in db.execute(parts.cases_of(upload_ids)):
        cases[upload_id].append(case_id)
    return [
        Arrival.model_validate(
            vars(received)
            | {"id": upload.id, "state": _state(received, upload), "cases": cases[upload.id]}
            | {"skipped": _reasons(upload.skipped if upload.finished_at else [])}
        )
        for received, upload in rows
    ]


def _state(received: ReceivedSeries, upload: Upload) -> SeriesState:
    if received.quiet_since:
        return "arriving"
    if upload.status == "failed":
        return "failed" if series.has_failed(upload) else "skipped"
    return "read" if upload.status == "done" else "waiting"


def _reasons(skipped: list[Any]) -> list[Reason]:
    counted = Counter((file["code"], file["reason"]) for file in skipped)
    return [Reason(code=code, reason=reason, files=files) for (code, reason), files in counted.most_common(5)]


def _departures(db: Session, most: int, condition: ColumnElement[bool]) -> list[Departure]:
    found = (
        select(Delivery, User.name, Job.run_after, Case.result_id != Delivery.result_id)
        .join_from(Delivery, Case, Case.id == Delivery.case_id)
        .outerjoin(User, User.id == Delivery.user_id)
        .outerjoin(Job, (Job.id == Delivery.job_id) & (Job.state == "queued"))
        .where(condition)
    )
    rows = db.execute(found.order_by(Delivery.requested_at.desc()).limit(most))
    return [
        Departure.model_validate(vars(one) | {"reader": reader, "next_attempt_at": due, "superseded": old})
        for one, reader, due, old in rows
    ]
