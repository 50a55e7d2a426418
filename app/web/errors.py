"""Every failure leaves as JSON with a `detail` in words."""

from contextlib import suppress

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute, iter_route_contexts
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.web.invalid_input import in_words
from app.web.pages.errors import error_page, wants_page
from drapnet.cases.locking import DELETED, is_deleted
from drapnet.errors import NotSignedIn, Refused, Unavailable
from drapnet.store.outages import DATABASE_AWAY


class Problem(BaseModel):
    """The cause of a refusal, and its remedy."""

    detail: str


PROBLEMS: dict[int | str, dict[str, object]] = {
    "4XX": {"model": Problem, "description": "Refused; `detail` says why."},
    422: {"model": Problem, "description": "The request is not valid; `detail` says why."},
    503: {"model": Problem, "description": "Try again after `Retry-After` seconds."},
}


def answer(request: Request, status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    if wants_page(request):
        return error_page(request, status, detail, headers)
    return JSONResponse({"detail": detail}, status, headers)


async def _refused(request: Request, error: Refused) -> Response:
    if error.status in (409, 422) and await case_is_deleted(request):
        return answer(request, 404, DELETED)
    return refusal(request, error)


async def case_is_deleted(request: Request) -> bool:
    """Whether the case in the request's path has gone since the request found it."""
    if case_id := request.path_params.get("case_id"):
        with suppress(*DATABASE_AWAY):
            return await run_in_threadpool(is_deleted, request.app.state.site, case_id)
    return False


def refusal(request: Request, error: Refused) -> Response:
    headers = {}
    if isinstance(error, Unavailable):
        headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, NotSignedIn):
        headers["WWW-Authenticate"] = "Bearer"
    return answer(request, error.status, str(error), headers)


async def _http(request: Request, error: HTTPException) -> Response:
    headers = dict(error.headers or {})
    if error.status_code == 405 and isinstance(request.scope.get("route"), APIRoute):
        headers["Allow"] = _allowed_methods(request)
    return answer(request, error.status_code, error.detail, headers)


def _allowed_methods(request: Request) -> str:
    """FastAPI names only those of the first route that has this path."""
    path = request.scope["route"].path
    routes = [route for route in iter_route_contexts(request.app.routes) if route.path == path]
    return ", ".join(sorted({method for route in routes for method in route.methods or ()}))


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer would echo the input, which may be a password."""
    return answer(request, 422, in_words(error.errors()))


async def _sender_left(request: Request, error: ClientDisconnect) -> Response:
    return answer(request, 400, "The connection closed before the request ended. Send it again.")


def handle_errors(app: FastAPI) -> None:
    app.exception_handler(Refused)(_refused)
    app.exception_handler(HTTPException)(_http)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(ClientDisconnect)(_sender_left)
