"""Probes, which need no sign-in."""

from fastapi import APIRouter
from pydantic import BaseModel

from app.web.deps import SessionDep
from drapnet.uploads.readiness import check_ready

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: str = "ok"


@router.get("/healthz")
async def alive() -> Health:
    """The API process answers."""
    return Health()


@router.get("/readyz")
def ready(db: SessionDep) -> Health:
    """An upload would be diagnosed now."""
    check_ready(db)
    return Health()
