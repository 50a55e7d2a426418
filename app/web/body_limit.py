"""FastAPI reads a JSON body into memory before it checks sign-in, so such bodies are kept small."""

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from drapnet.files.limits import MEGABYTE

LIMIT = 2 * MEGABYTE
STREAMED = ("/predict",)


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > LIMIT:
                raise HTTPException(413, f"The body is larger than the limit of {LIMIT // MEGABYTE} MB.")
            return message

        await self.app(scope, receive if scope.get("path", "").endswith(STREAMED) else counted, send)
