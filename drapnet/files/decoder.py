"""The decoder process: the only place where a sender's headers and pixels are parsed."""

import contextlib
import math
import os
import pickle
import resource
import signal
import socket
import warnings
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from drapnet.files import dicom, limits, pictures
from drapnet.files.formats import Format
from drapnet.files.frames import Header, Pixels, damaged
from drapnet.files.scan import Unreadable, pixel_hash
from drapnet.files.spool import Extent


def header(extent: Extent, kind: Format) -> Header:
    if kind == "nifti":
        # nibabel is slow to import, and most sites never need it.
        from drapnet.files import nifti

        return nifti.header(extent)
    return dicom.header(extent) if kind == "dicom" else pictures.header(extent, kind)


def decode(extent: Extent, recipe: bytes) -> tuple[Pixels, str]:
    pixels: Pixels = pickle.loads(recipe)(extent)
    values = np.ascontiguousarray(pixels.values)
    return Pixels(values, pixels.units, pixels.colour), pixel_hash(values)


def answer(request: tuple[str, Any], extent: Extent) -> object:
    verb, argument = request
    try:
        return header(extent, argument) if verb == "header" else decode(extent, argument)
    except Unreadable as refusal:
        return refusal
    except MemoryError:
        limit = f"{limits.DECODER_MEMORY // limits.GIGABYTE} GB"
        return damaged(f"The file declares more data than the limit of {limit} for decoding")
    except Exception:
        # The error's own text may quote a patient's details.
        return damaged()


def serve(channel: socket.socket) -> None:
    connection = Connection(os.dup(channel.fileno()))
    connection.send("ready")
    while descriptors := socket.recv_fds(channel, 1, 1)[1]:
        request, offset, size, seconds = connection.recv()
        # Ends a hung decoder whose parent was killed and can't.
        signal.alarm(math.ceil(seconds) + 5)
        result = answer(request, Extent(descriptors[0], offset, size))
        signal.alarm(0)
        os.close(descriptors[0])
        connection.send(result)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # The parent finishes its work in hand on Ctrl-C, and this process ends when the socket closes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_DATA, (limits.DECODER_MEMORY,) * 2)
    serve(socket.socket(fileno=0))
