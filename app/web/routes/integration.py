"""What a hospital's other systems ask for."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse

from app.web.deps import CaseDep, FollowerDep, SessionDep, UserDep
from drapnet.cases import fhir
from drapnet.reading_room import feed, reports

router = APIRouter(tags=["integration"])


@router.get(
    "/cases/{case_id}/fhir", response_class=Response, responses={200: {"content": {fhir.MEDIA_TYPE: {}}}}
)
def read_as_fhir(user: UserDep, case: CaseDep, db: SessionDep) -> Response:
    """The newest result as a preliminary FHIR R4 DiagnosticReport that contains its Observations."""
    return JSONResponse(reports.fhir_report_and_commit(db, user, case), media_type=fhir.MEDIA_TYPE)


@router.get("/changes")
def follow_changes(
    query: Annotated[feed.FeedQuery, Query()], follower: FollowerDep, db: SessionDep
) -> feed.Feed:
    """The cases with a new result or final label, in order. Following `next` misses none."""
    return feed.page_and_commit(db, follower, query)
