"""HTTP connections with a limit on silence, and on how many may be open.

Uvicorn limits only the wait between two requests. A client that stops in mid-request, or stops reading its
answer, would otherwise hold its files open for good.
"""

import asyncio
import resource
import time
from contextlib import suppress
from functools import cache
from typing import cast

from starlette.responses import JSONResponse
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_FILES = 16_384
FILES_FOR_THE_REST = 384
"""The database's connections, pipes, logs and the pictures that are being read."""
FILES_PER_CONNECTION = 2
"""Its socket, and the draft of its upload."""

_BUSY = JSONResponse(
    {"detail": "The server has too many open connections. Try again shortly."},
    503,
    {"Retry-After": "3", "Connection": "close"},
)


@cache
def room_for_connections() -> int:
    """Raise this process's limit on open files, and give the number of connections that fit in it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_FILES if hard == resource.RLIM_INFINITY else min(MOST_FILES, hard)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return _connections_in(wanted)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        soft = wanted
    return _connections_in(soft)


def _connections_in(files: int) -> int:
    return max(files - FILES_FOR_THE_REST, files // 2) // FILES_PER_CONNECTION


class Connection(HttpToolsProtocol):
    """When there is no room for a new connection, the client that has been silent longest gives way."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._heard_at = time.monotonic()
        self._unsent = 0
        others = cast(set[Connection], self.connections)
        is_full = len(others) >= room_for_connections()
        waited_for = [other for other in others if other._waits_for_client()] if is_full else []
        super().connection_made(transport)
        if waited_for:
            min(waited_for, key=lambda other: other._heard_at)._drop()
        elif is_full:
            self.app = _BUSY

    def data_received(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._heard_at = time.monotonic()
        super().on_response_complete()

    def drop_if_silent(self, seconds: float) -> None:
        """Call this every second or so."""
        unsent = self.transport.get_write_buffer_size()
        between_requests = self.timeout_keep_alive_task is not None and not unsent
        if unsent != self._unsent or not self._waits_for_client():
            self._heard_at, self._unsent = time.monotonic(), unsent
        elif time.monotonic() - self._heard_at > seconds and not between_requests:
            self._drop()

    def _waits_for_client(self) -> bool:
        if self.cycle is None or self.cycle.response_complete or self.transport.get_write_buffer_size():
            return True
        return self.cycle.more_body and not self.flow.read_paused and not self.cycle.waiting_for_100_continue

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()
