"""Named pipes that carry short messages between the processes of one machine, without polling.

A message is lost when nobody listens or the pipe is full, so it may only be a hint.
"""

import os
from contextlib import suppress
from pathlib import Path


def send(path: Path, message: bytes) -> bool:
    """Write one line without waiting. False means that nobody listens."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        with suppress(BlockingIOError, BrokenPipeError):
            os.write(descriptor, message + b"\n")
    finally:
        os.close(descriptor)
    return True


class Pipe:
    """The listening end."""

    def __init__(self, path: Path) -> None:
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        # Open for writing too, or the pipe would read as ended whenever the last sender closes it.
        self._descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def fileno(self) -> int:
        return self._descriptor

    def receive(self) -> list[bytes]:
        """The lines that wait, if any."""
        try:
            return os.read(self._descriptor, 2**20).splitlines()
        except BlockingIOError:
            return []

    def close(self) -> None:
        os.close(self._descriptor)
