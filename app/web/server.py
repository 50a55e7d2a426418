"""Uvicorn, set up for this app."""

import gc
import socket
import ssl
import threading
from pathlib import Path
from types import FrameType

import uvicorn

from app.web.app import create_app
from drapnet.errors import Refused
from drapnet.jobs import job_queue
from drapnet.jobs.broker import broker_of
from drapnet.store.site import Site

FINISH_SECONDS = 8


class Server(uvicorn.Server):
    """Stops on a signal or when `stopping` is set. Requests that wait for a job then get their 202."""

    def __init__(
        self, site: Site, stopping: threading.Event, greeting: str, cert: Path | None, key: Path | None
    ) -> None:
        self._app = create_app(site)
        self._stopping = stopping
        self._greeting = greeting
        config = uvicorn.Config(
            self._app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=FINISH_SECONDS,
            ssl_certfile=cert,
            ssl_keyfile=key,
        )
        try:
            config.load()
        except ssl.SSLError:
            raise Refused(
                "The certificate and key can't be used. They must be a matching PEM pair."
            ) from None
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # The first ring loads Celery, which the first upload should not wait for.
        broker_of(self._app.state.site).wake(job_queue.SLICES)
        gc.freeze()
        print(self._greeting, flush=True)

    async def on_tick(self, counter: int) -> bool:
        self._app.state.waiter.closing = self._stopping.is_set()
        return await super().on_tick(counter) or self._app.state.waiter.closing

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again, before the child processes are stopped."""
        self._stopping.set()
