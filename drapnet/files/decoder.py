"""The decoder process: the only place where a sender's headers and pixels are parsed."""

import contextlib
import math
import os
import pickle
import resource
import signal
import socket
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from drapnet.files import dicom, extraction, limits, messages, pictures
from drapnet.files.formats import Format
from drapnet.files.frames import Header, Pixels, damaged
from drapnet.files.grid import Grid
from drapnet.files.scan import Unreadable, pixel_hash
from drapnet.files.spool import Extent
from drapnet.memory import keep_freed_buffers


def header(extent: Extent, kind: Format | Grid) -> Header:
    if isinstance(kind, Grid):
        # The libraries for volumes are slow to import, and most sites never need them.
        from drapnet.files import volumes

        return volumes.header(extent, kind)
    return dicom.header(extent) if kind == "dicom" else pictures.header(extent, kind)


def grid(extent: Extent, kind: Format) -> Grid:
    from drapnet.files import volume_headers

    return volume_headers.READERS[kind](extent)


def decode(extent: Extent, recipe: bytes) -> tuple[Pixels, str]:
    pixels: Pixels = pickle.loads(recipe)(extent)
    values = np.ascontiguousarray(pixels.values)
    return Pixels(values, pixels.units, pixels.colour), pixel_hash(values)


VERBS: dict[str, Callable[..., object]] = {
    "header": header,
    "grid": grid,
    "decode": decode,
    "list_7z": extraction.list_7z,
    "from_7z": extraction.from_7z,
    "from_zip": extraction.from_zip,
}


def answer(request: tuple[Any, ...], extents: list[Extent]) -> object:
    verb, *arguments = request
    try:
        return VERBS[verb](*extents, *arguments)
    except Unreadable as refusal:
        return refusal
    except extraction.TargetError as error:
        return OSError(*error.args)
    except MemoryError:
        limit = f"{limits.DECODER_MEMORY // limits.GIGABYTE} GB"
        return damaged(f"The file declares more data than the limit of {limit} for decoding")
    except Exception:
        # The error's own text may quote a patient's details.
        return damaged()


def serve(channel: socket.socket) -> None:
    messages.send(channel, "ready")
    while True:
        (asks, seconds), descriptors = messages.receive(channel)
        # Ends a hung decoder whose parent was killed and can't.
        signal.alarm(math.ceil(seconds) + 5)
        lent = iter(descriptors)
        answers = [answer(request, [Extent(next(lent), *span) for span in spans]) for request, spans in asks]
        signal.alarm(0)
        for descriptor in descriptors:
            os.close(descriptor)
        messages.send(channel, answers)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    keep_freed_buffers(4)
    # The parent finishes its work in hand on Ctrl-C, and this process ends when the socket closes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_DATA, (limits.DECODER_MEMORY,) * 2)
    with contextlib.suppress(EOFError):
        serve(socket.socket(fileno=0))
