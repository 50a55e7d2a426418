"""C-STORE requests, streamed into the site's storage and answered at once.

pynetdicom builds several data sets for each request and its answer, and passes them between two polling
threads. That takes longer than storing a slice. So it is left the association, the PDUs and other messages.
"""

import io
import queue
import struct
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

from pydicom.filereader import data_element_generator
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.pdu_primitives import P_DATA

from drapnet.pacs.connections import OUT_OF_RESOURCES, SUCCESS
from drapnet.store.blobs import Blobs
from drapnet.uploads.intake import check_size

# Elements of a command, PS3.7 table E.1-1.
_SOP_CLASS, _FIELD, _MESSAGE_ID, _ANSWERS_ID = 0x0002, 0x0100, 0x0110, 0x0120
_DATA_SET_TYPE, _STATUS, _ERROR_COMMENT, _SOP_INSTANCE = 0x0800, 0x0900, 0x0902, 0x1000
_STORE_REQUEST, _STORE_ANSWER, _NO_DATA_SET = b"\x01\x00", b"\x01\x80", b"\x01\x01"

# Bits of a fragment's first byte, PS3.8 annex E.2.
_COMMAND, _LAST = 1, 2

_POLL_SECONDS = 0.02
_LONGEST_COMMAND = 64 * 1024
_LONGEST_UID = 256


class StoreMessages(DIMSEServiceProvider):
    """`keep(path, sop_uid)` makes an instance durable. `explain(error)` says why one was not kept."""

    def __init__(
        self,
        association: Association,
        blobs: Blobs,
        keep: Callable[[Path, str], None],
        explain: Callable[[Exception], str],
    ) -> None:
        super().__init__(association)
        self._blobs, self._keep, self._explain = blobs, keep, explain
        self._syntaxes: dict[int | None, str] = {}
        self._command = b""
        self._request: Mapping[int, bytes] | None = None
        self._draft: IO[bytes] | None = None
        self._failure: Exception | None = None

    def receive_primitive(self, primitive: P_DATA) -> None:
        for context_id, value in primitive.presentation_data_value_list:
            if value[0] & _COMMAND:
                self._command += value[1:]
                if len(self._command) > _LONGEST_COMMAND:
                    self._abort()
                elif value[0] & _LAST:
                    self._begin(context_id)
            elif self._request is None:
                self._abort()
            else:
                self._attempt(self._write, memoryview(value)[1:])
                if value[0] & _LAST:
                    self._finish(context_id, self._request)

    def get_msg(self, block: bool = False) -> Any:
        """The association's thread would ask a thousand times a second, and slow the one that stores."""
        try:
            return self.msg_queue.get(timeout=self.dimse_timeout if block else _POLL_SECONDS)
        except queue.Empty:
            return None, None

    def discard(self) -> None:
        """Drop an instance that has not been kept."""
        if self._draft:
            self._blobs.discard(self._draft)
        self._request = self._draft = self._failure = None

    def _begin(self, context_id: int) -> None:
        encoded, self._command = self._command, b""
        self.discard()
        self._syntaxes = self._syntaxes or {
            one.context_id: one.transfer_syntax[0] for one in self.assoc.accepted_contexts
        }
        try:
            elements = data_element_generator(io.BytesIO(encoded), True, True)
            command = {int(element.tag): bytes(element.value or b"") for element in elements}
        except Exception:
            return self._abort()
        if command.get(_FIELD) != _STORE_REQUEST:
            return super().receive_primitive(_whole_command(context_id, encoded))
        uids = [command.get(tag, b"").rstrip(b"\0 ")[:_LONGEST_UID] for tag in (_SOP_CLASS, _SOP_INSTANCE)]
        if context_id not in self._syntaxes or _MESSAGE_ID not in command or not all(uids):
            return self._abort()
        self._request = command | dict(zip((_SOP_CLASS, _SOP_INSTANCE), uids, strict=True))
        self._attempt(self._write, _file_start(uids[0], uids[1], self._syntaxes[context_id].encode()))

    def _write(self, data: bytes | memoryview) -> None:
        self._draft = self._draft or self._blobs.draft()
        self._draft.write(data)
        check_size(self._draft.tell())

    def _store(self, sop_uid: bytes) -> None:
        assert self._draft
        self._draft.close()
        self._keep(Path(self._draft.name), sop_uid.decode("latin-1"))

    def _attempt(self, step: Callable[..., None], data: bytes | memoryview) -> None:
        """After a failure the rest of the instance is still read, so that the sender can be answered."""
        try:
            if self._failure is None:
                step(data)
        except Exception as error:
            self._failure = error

    def _finish(self, context_id: int, request: Mapping[int, bytes]) -> None:
        self._attempt(self._store, request[_SOP_INSTANCE])
        answer = {
            _SOP_CLASS: _even(request[_SOP_CLASS]),
            _FIELD: _STORE_ANSWER,
            _ANSWERS_ID: request[_MESSAGE_ID],
            _DATA_SET_TYPE: _NO_DATA_SET,
            # Senders try again after this failure.
            _STATUS: struct.pack("<H", OUT_OF_RESOURCES if self._failure else SUCCESS),
            _SOP_INSTANCE: _even(request[_SOP_INSTANCE]),
        }
        if self._failure:
            answer[_ERROR_COMMENT] = _even(self._explain(self._failure)[:64].encode("ascii", "replace"), b" ")
        self.discard()
        body = b"".join(
            struct.pack("<HHL", 0, tag, len(value)) + value for tag, value in sorted(answer.items())
        )
        self.dul.send_pdu(_whole_command(context_id, struct.pack("<HHLL", 0, 0, 4, len(body)) + body))

    def _abort(self) -> None:
        """As the state machine does for any invalid PDU."""
        self._command = b""
        self.dul.event_queue.put("Evt19")


def _whole_command(context_id: int, encoded: bytes) -> P_DATA:
    primitive = P_DATA()
    primitive.presentation_data_value_list = [[context_id, bytes([_COMMAND | _LAST]) + encoded]]  # type: ignore[list-item]
    return primitive


def _file_start(sop_class: bytes, sop_uid: bytes, syntax: bytes) -> bytes:
    """The preamble and the File Meta Information, PS3.10 section 7.1."""
    uids = {0x02: sop_class, 0x03: sop_uid, 0x10: syntax, 0x12: PYNETDICOM_IMPLEMENTATION_UID.encode()}
    meta = struct.pack("<HH2sHL2s", 2, 1, b"OB", 0, 2, b"\0\1") + b"".join(
        struct.pack("<HH2sH", 2, element, b"UI", len(_even(uid))) + _even(uid)
        for element, uid in uids.items()
    )
    return bytes(128) + b"DICM" + struct.pack("<HH2sHL", 2, 0, b"UL", 4, len(meta)) + meta


def _even(value: bytes, padding: bytes = b"\0") -> bytes:
    return value + padding * (len(value) % 2)
