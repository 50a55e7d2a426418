"""Uvicorn, set up for this app. Run as a module, it is one more API process on its parent's socket."""

import gc
import socket
import ssl
import sys
import threading
from functools import partial
from pathlib import Path
from types import FrameType
from typing import cast

import cv2
import uvicorn

from app.web.app import create_app
from app.web.connections import Connection, room_for_connections
from drapnet.errors import Refused
from drapnet.jobs import job_queue
from drapnet.jobs.broker import broker_of
from drapnet.jobs.periodic import every
from drapnet.logs import configure_logging
from drapnet.settings import Settings
from drapnet.store import reserve, scratch
from drapnet.store.site import Site

FINISH_SECONDS = 8
UPKEEP_SECONDS = 60
TICKS_PER_LOOK = 5
"""Uvicorn ticks ten times a second."""


class Server(uvicorn.Server):
    """Stops on a signal or when `stopping` is set. Requests that wait for a job then get their 202."""

    def __init__(
        self, site: Site, stopping: threading.Event, greeting: str, cert: Path | None, key: Path | None
    ) -> None:
        self._site = site
        self._app = create_app(site)
        self._stopping = stopping
        self._greeting = greeting
        room_for_connections()
        # Requests already run side by side, and OpenCV's own threads would spin beside them.
        cv2.setNumThreads(1)
        config = uvicorn.Config(
            self._app,
            log_config=None,
            access_log=False,
            server_header=False,
            http=Connection,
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
        if self.config.is_ssl and hasattr(socket, "TCP_DEFER_ACCEPT"):
            # `Connection` sees a client only after its handshake, so the kernel holds those that are silent.
            for listener in sockets or ():
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 60)
        reserve.refill(self._site.settings)
        await super().startup(sockets)
        every(UPKEEP_SECONDS, self._stopping, partial(_look_after_disk, self._site))
        # The first message loads Celery, which the first upload should not wait for.
        broker_of(self._site).wake(job_queue.SLICES)
        gc.freeze()
        if self._greeting:
            print(self._greeting, flush=True)

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_PER_LOOK == 0:
            for connection in cast(list[Connection], list(self.server_state.connections)):
                connection.drop_if_silent(self._site.settings.silence_seconds)
        self._app.state.waiter.closing = self._stopping.is_set()
        return await super().on_tick(counter) or self._app.state.waiter.closing

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again, before the child processes are stopped."""
        self._stopping.set()


def _look_after_disk(site: Site) -> None:
    """The API's machine may have no worker to do this."""
    reserve.refill(site.settings)
    scratch.remove_older(site, scratch.settled_before(site))


def _main(descriptor: str, cert: str, key: str) -> None:
    configure_logging("web")
    pem_files = (Path(name) if name else None for name in (cert, key))
    server = Server(Site(Settings()), threading.Event(), "", *pem_files)
    server.run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    _main(*sys.argv[1:])
