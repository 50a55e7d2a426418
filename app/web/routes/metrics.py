"""Prometheus metrics."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app.web.deps import MonitorDep, SessionDep
from app.web.metrics import exposition

router = APIRouter(tags=["health"])


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(_: MonitorDep, db: SessionDep) -> Response:
    """Queues, latency, results and the serving model, for Prometheus. Give it a service account's token."""
    return Response(exposition(db), media_type=CONTENT_TYPE_PLAIN_0_0_4)
