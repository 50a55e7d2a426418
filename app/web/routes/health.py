"""Probes, which need no sign-in."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from app.web.deps import SessionDep
from drapnet.store.site import site_of
from drapnet.uploads import readiness

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: str = "ok"
    warning: str | None = Field(default=None, description="What would only slow an upload down.")


@router.get("/healthz", response_model_exclude_none=True)
async def alive() -> Health:
    """The API process answers."""
    return Health()


@router.get("/readyz", response_model_exclude_none=True)
def ready(db: SessionDep) -> Health:
    """An upload would be diagnosed now."""
    readiness.check_ready_and_commit(db)
    return Health(warning=readiness.broker_warning(site_of(db)))
