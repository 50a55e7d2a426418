"""Celery's broker for the embedded form: a Kombu transport with one named pipe for each queue.

Kombu's filesystem transport polls a folder, which costs either delay or idle CPU.
"""

import json
import select
from contextlib import suppress
from pathlib import Path
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps

from drapnet.jobs import pipes


class Channel(virtual.Channel):
    def _put(self, queue: str, message: dict[str, Any], **options: Any) -> None:
        pipes.send(self.connection.path(queue), dumps(message).encode())

    def basic_consume(self, queue: str, *arguments: Any, **options: Any) -> None:
        self.connection.listen(queue)
        super().basic_consume(queue, *arguments, **options)


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "pipes"

    def __init__(self, client: Any, **options: Any) -> None:
        super().__init__(client, **options)
        self._folder = Path(client.transport_options["folder"])
        self._pipes: dict[str, pipes.Pipe] = {}

    def path(self, queue: str) -> Path:
        return self._folder / f"queue-{queue}"

    def listen(self, queue: str) -> None:
        self._pipes[queue] = pipes.Pipe(self.path(queue))

    def drain_events(self, connection: object, timeout: float | None = None, **options: Any) -> None:
        if not select.select(self._pipes.values(), [], [], timeout)[0]:
            raise TimeoutError
        for queue, pipe in self._pipes.items():
            for line in pipe.receive():
                with suppress(json.JSONDecodeError):  # Two long writes can interleave.
                    self._deliver(json.loads(line), queue)

    def close_connection(self, connection: object) -> None:
        super().close_connection(connection)
        while self._pipes:
            self._pipes.popitem()[1].close()
