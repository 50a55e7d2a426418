"""Messages between a worker and its decoder processes. Pixels cross with one copy, and outside the GIL."""

import pickle
import socket
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

MOST_FILES = 16
"""Of one request."""

_SIZE = struct.Struct("<Q")


def send(channel: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    buffers: list[pickle.PickleBuffer] = []
    body = pickle.dumps(message, 5, buffer_callback=buffers.append)
    arrays = [buffer.raw() for buffer in buffers]
    envelope = pickle.dumps((body, [len(array) for array in arrays]))
    head = _SIZE.pack(len(envelope)) + envelope
    sent = socket.send_fds(channel, [head], descriptors) if descriptors else 0
    for rest in (memoryview(head)[sent:], *arrays):
        if rest:
            channel.sendall(rest)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """The next message and its descriptors. Raises EOFError once the other side has gone."""
    size, descriptors, *_ = socket.recv_fds(channel, _SIZE.size, MOST_FILES)
    if len(size) < _SIZE.size:
        raise EOFError
    body, sizes = pickle.loads(_read(channel, *_SIZE.unpack(size)))
    return pickle.loads(body, buffers=[_read(channel, size) for size in sizes]), descriptors


def _read(channel: socket.socket, size: int) -> memoryview:
    rest = whole = np.empty(size, np.uint8).data
    while rest:
        if not (count := channel.recv_into(rest, 0, socket.MSG_WAITALL)):
            raise EOFError
        rest = rest[count:]
    return whole
