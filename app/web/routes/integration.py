"""What a hospital's other systems ask for."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from app.web.deps import CaseDep, FollowerDep, SessionDep, UserDep
from drapnet.cases import fhir
from drapnet.reading_room import feed, reports

router = APIRouter(tags=["integration"])


class FhirResponse(JSONResponse):
    media_type = fhir.MEDIA_TYPE


@router.get("/cases/{case_id}/fhir", response_class=FhirResponse)
def read_as_fhir(user: UserDep, case: CaseDep, db: SessionDep) -> fhir.Json:
    """The newest result as a preliminary FHIR R4 DiagnosticReport that contains its Observations."""
    return reports.fhir_report_and_commit(db, user, case)


@router.get("/changes")
def follow_changes(
    query: Annotated[feed.FeedQuery, Query()], follower: FollowerDep, db: SessionDep
) -> feed.Feed:
    """The cases with a new result or final label, in order. Following `next` misses none."""
    return feed.page_and_commit(db, follower, query)
