"""What a request's own code did not expect: an outage, a full disk, or a case that was deleted under it."""

import logging

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.web.errors import answer, case_is_deleted, refusal
from drapnet.cases.locking import DELETED
from drapnet.store import reserve
from drapnet.store.outages import outage_of

# These must not use the reserve up: they come all the time, and no admin needs them to make room.
WITHOUT_RESERVE = ("/predict", "/healthz", "/readyz", "/metrics", "/static/")
READING_POSTS = ("/cases/search",)
FILE_LOST = "A stored file is missing. Tell an admin, who can restore it from a backup."

log = logging.getLogger(__name__)


class Failures:
    """Reads take no lock, so rows and files can vanish between two of a request's steps.

    A request about a deleted case then gets 404. Any other read is run once more.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if not scope["path"].startswith(WITHOUT_RESERVE):
            reserve.make_room(scope["app"].state.site.settings)
        if scope["method"] != "GET" and scope["path"] not in READING_POSTS:
            return await self._answer(scope, receive, send)
        body: list[Message] = []

        async def recorded() -> Message:
            body.append(await receive())
            return body[-1]

        async def replayed() -> Message:
            return body.pop(0) if body else await receive()

        await self._answer(scope, recorded, send, again=replayed)

    async def _answer(self, scope: Scope, receive: Receive, send: Send, again: Receive | None = None) -> None:
        started, untouched = False, dict(scope)

        async def noted(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            return await self.app(scope, receive, noted)
        except Exception as error:
            request = Request(scope)
            if started:
                raise
            if outage := outage_of(error):
                log.warning("The request met an outage (%s).", error)
                response = refusal(request, outage)
            elif await case_is_deleted(request):
                response = answer(request, 404, DELETED)
            elif again:
                log.warning("A read failed (%s), and is run again.", error)
                return await self._answer(untouched, again, send)
            elif isinstance(error, FileNotFoundError):
                log.exception("A stored file is missing")
                response = answer(request, 500, FILE_LOST)
            else:
                raise
        await response(scope, receive, send)
