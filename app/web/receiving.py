"""Stream a multipart request into a writer. Memory does not grow with the upload."""

import hashlib
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter, ValidationError
from python_multipart import MultipartParser
from python_multipart.multipart import parse_options_header
from sqlalchemy.orm import Session

from app.web.deps import look_up
from drapnet.errors import Refused, TooLarge
from drapnet.files.limits import MAX_FILES, MEGABYTE
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import intake

FIELDS = ("one_case", "reference")
LONGEST_FIELD = 1024
PART_ALLOWANCE = 1024
"""Bytes of a request that may be a part's headers, and so not count as its file."""

HOW = "Send multipart/form-data, such as `curl -F files=@slice.dcm`."

_boolean = TypeAdapter(bool)


class Form:
    """Takes a multipart body in pieces. Files go to the writer, and fields are kept."""

    def __init__(self, content_type: str, writer: intake.UploadWriter, fingerprinted: bool) -> None:
        kind, options = parse_options_header(content_type)
        if kind != b"multipart/form-data" or not options.get(b"boundary"):
            raise Refused(f"The request is not a form with files. {HOW}")
        self._writer = writer
        self._hash = hashlib.sha256() if fingerprinted else None
        self._fields: dict[str, bytearray] = {}
        self._field: bytearray | None = None
        self._header, self._value, self._disposition = bytearray(), bytearray(), b""
        self._complete = False
        callbacks: Any = {
            "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
            "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
            "on_header_end": self._end_header,
            "on_headers_finished": self._begin_part,
            "on_part_data": self._take,
            "on_end": lambda: setattr(self, "_complete", True),
        }
        try:
            self._parser = MultipartParser(options[b"boundary"], callbacks)
        except ValueError:
            raise Refused(f"The form's boundary is not valid. {HOW}") from None

    def feed(self, chunks: list[bytes]) -> None:
        try:
            for chunk in chunks:
                self._parser.write(chunk)
        except ValueError:
            raise Refused(f"The form is malformed. {HOW}") from None

    def upload(self, owner: User, key: str | None) -> Upload:
        if not self._complete:
            raise Refused("The form ended early, so files may be missing. Send it again.")
        fields = {name: value.decode(errors="replace") for name, value in self._fields.items()}
        try:
            one_case = _boolean.validate_python(fields.get("one_case") or False)
        except ValidationError:
            raise Refused("`one_case` must be true or false.") from None
        if self._hash:
            self._hash.update(repr((one_case, [file["size"] for file in self._writer.files])).encode())
        return Upload(
            owner_id=owner.id,
            one_case=one_case,
            reference=fields.get("reference"),
            idempotency_key=key,
            fingerprint=self._hash.hexdigest() if self._hash else None,
        )

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = bytes(self._value)
        self._header.clear()
        self._value.clear()

    def _begin_part(self) -> None:
        options = parse_options_header(self._disposition)[1]
        self._disposition = b""
        name, file_name = (options.get(part, b"").decode(errors="replace") for part in (b"name", b"filename"))
        if name in FIELDS:
            self._field = self._fields[name] = bytearray()
        elif name == "files" or file_name:
            self._field = None
            self._writer.begin_file(file_name or f"file-{len(self._writer.files) + 1}")
        else:
            # Ignoring a misspelt `one_case` would split a patient's scan into cases without a word.
            raise Refused("The form has an unknown field. It may have `files`, `one_case` and `reference`.")

    def _take(self, data: bytes, start: int, end: int) -> None:
        piece = memoryview(data)[start:end]
        if self._field is None:
            self._writer.write(piece)
            if self._hash:
                self._hash.update(piece)
        elif len(self._field) + len(piece) > LONGEST_FIELD:
            raise TooLarge(f"A form field is longer than the limit of {LONGEST_FIELD} bytes. Shorten it.")
        else:
            self._field.extend(piece)


async def receive_upload(request: Request, db: Session, owner: User, key: str | None) -> Upload:
    """Refuse what can be refused before the body is read. Then store it, and queue its reading."""
    site = site_of(db)
    declared = int(request.headers.get("content-length", 0))
    intake.check_size(declared - MAX_FILES * PART_ALLOWANCE)

    def admit(db: Session) -> None:
        with db:
            if not intake.with_key(db, owner.id, key):
                intake.check_queue(db)
                intake.check_disk(site, declared)

    def submit(chunks: list[bytes]) -> Upload:
        form.feed(chunks)
        return intake.submit_and_commit(db, writer, form.upload(owner, key))

    def store(chunks: list[bytes]) -> None:
        intake.check_disk(site)
        form.feed(chunks)

    await look_up(db, admit)
    with intake.UploadWriter(site) as writer:
        form = Form(request.headers.get("content-type", ""), writer, fingerprinted=bool(key))
        chunks, held = [], 0
        async for chunk in request.stream():
            chunks.append(chunk)
            held += len(chunk)
            if held > 2 * MEGABYTE:
                await run_in_threadpool(store, chunks)
                chunks, held = [], 0
        return await run_in_threadpool(submit, chunks)
