"""Each request gets an id, a log line and a place in the latency histogram."""

import logging
import os
import re
import time
import uuid
from http import HTTPMethod

from prometheus_client import Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.web.errors import answer
from drapnet.logs import log_context

log = logging.getLogger(__name__)

PROCESS_VARIABLE = "DRAPNET_API_PROCESS"
# Processes that share a port are scraped in turn, so their counts must not share a series.
PROCESS = {"process": os.environ[PROCESS_VARIABLE]} if PROCESS_VARIABLE in os.environ else {}
LATENCY = Histogram(
    "drapnet_request_seconds",
    "Time from a request's first byte to its answer's last, in this API process",
    ["method", "route", "status", *PROCESS],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120),
)
POLLED = {"/healthz", "/readyz", "/metrics"}
# A proxy's id is kept only if it is a UUID: free text could be a patient's name.
PROXY_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


class RequestLog:
    """Logs a route's template, never the path, query or headers that the client wrote."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if PROXY_ID.fullmatch(offered) else uuid.uuid4().hex
        status = 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["x-request-id"] = request_id
            await send(message)

        started = time.perf_counter()
        with log_context(request_id=request_id):
            try:
                await self.app(scope, receive, send_with_id)
            except Exception:
                log.exception("The request failed")
                if not status:
                    detail = f"The server failed. Try again, or give its admin the request id {request_id}."
                    await answer(Request(scope), 500, detail)(scope, receive, send_with_id)
            finally:
                _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    route = getattr(scope.get("route"), "path", "other")
    LATENCY.labels(method, route, status, *PROCESS.values()).observe(seconds)
    if route not in POLLED:
        with log_context(method=method, route=route, status=status, ms=round(seconds * 1000, 1)):
            log.info("Request")
