"""What every DICOM connection needs, in or out: a limit on silence, and no patient in the library's log."""

import socket
from collections.abc import Callable
from typing import Any

from pydicom import uid
from pynetdicom import _config, evt

LARGEST_PDU = 1024**2

BETWEEN_MESSAGES = 10
"""A peer may pause this many times the silence limit between messages, as when it recalls a study."""

LOSSLESS = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)

# (source, reason) of an A-ASSOCIATE-RJ, PS3.8 table 9-21.
CALLING_TITLE_UNKNOWN = (1, 3)
CALLED_TITLE_UNKNOWN = (1, 7)

SUCCESS = 0
OUT_OF_RESOURCES = 0xA700
PROCESSING_FAILURE = 0x0110

_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


def prepare(event: evt.Event, silence_seconds: float) -> None:
    """A handler of EVT_CONN_OPEN. pynetdicom's own timers do not end a read or a write that has begun."""
    transport: Any = event.assoc.dul.socket
    transport.socket.settimeout(silence_seconds)
    transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport.recv = _receiver(transport.socket)


def _receiver(link: socket.socket) -> Callable[[int], bytearray]:
    """pynetdicom reads 4 KB at a time, and takes a PDU of any size into memory."""

    def receive(size: int) -> bytearray:
        if size > 64 * LARGEST_PDU:
            raise ConnectionAbortedError
        received = bytearray()
        while len(received) < size and (part := link.recv(min(size - len(received), LARGEST_PDU))):
            received += part
        # Many peers write a message in two parts, and hold back the second until the first is acknowledged.
        if hasattr(socket, "TCP_QUICKACK"):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return received

    return receive
