"""What a hospital's other systems ask for."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.web.deps import FollowerDep, SessionDep
from drapnet.reading_room import feed

router = APIRouter(tags=["integration"])


@router.get("/changes")
def follow_changes(
    query: Annotated[feed.FeedQuery, Query()], follower: FollowerDep, db: SessionDep
) -> feed.Feed:
    """The cases with a new result or final label, in order. Following `next` misses none."""
    return feed.page_and_commit(db, follower, query)
