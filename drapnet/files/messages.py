"""Messages between a worker and its decoder processes. Pixels cross with one copy, and outside the GIL."""

import pickle
import socket
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

_SIZES = struct.Struct("<QQ")


def send(channel: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    """The message may hold one array."""
    arrays: list[pickle.PickleBuffer] = []
    body = pickle.dumps(message, 5, buffer_callback=arrays.append)
    (array,) = [array.raw() for array in arrays] or [memoryview(b"")]
    head = _SIZES.pack(len(body), len(array)) + body
    sent = socket.send_fds(channel, [head], descriptors) if descriptors else 0
    for rest in (head[sent:], array):
        if rest:
            channel.sendall(rest)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """The next message and its descriptors. Raises EOFError once the other side has gone."""
    sizes, descriptors, *_ = socket.recv_fds(channel, _SIZES.size, 2)
    if len(sizes) < _SIZES.size:
        raise EOFError
    body, array = (_read(channel, size) for size in _SIZES.unpack(sizes))
    return pickle.loads(body, buffers=[array]), descriptors


def _read(channel: socket.socket, size: int) -> memoryview:
    rest = whole = np.empty(size, np.uint8).data
    while rest:
        if not (count := channel.recv_into(rest, 0, socket.MSG_WAITALL)):
            raise EOFError
        rest = rest[count:]
    return whole
