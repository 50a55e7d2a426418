"""Structured logs that hold no patient details.

Libraries quote the values that they stumble on, and here those are names and ids. So an exception is logged
by its type and stack, never by its text, and a library's own words only if it handles no sender's data.
"""

import json
import logging
import os
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import TracebackType

from drapnet.errors import StorageAway, Unavailable

OURS = ("app", "worker", "training", "drapnet")
QUOTED_LIBRARIES = ("uvicorn.error", "alembic", "kombu", "celery.worker.consumer", "celery.apps")
WITHHELD = "A library's message was withheld, as it may quote patient details"

_fields: ContextVar[Mapping[str, object]] = ContextVar("log_fields")


@contextmanager
def log_context(**fields: object) -> Iterator[None]:
    """Add fields, such as a request's or a job's id, to every line that is logged inside the block."""
    token = _fields.set({**_fields.get({}), **fields})
    try:
        yield
    finally:
        _fields.reset(token)


def configure_logging(process: str) -> None:
    """Send all logs, warnings and uncaught errors to standard error: JSON lines, or text on a terminal."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(process, as_text=sys.stderr.isatty()))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in OURS:
        logging.getLogger(name).setLevel(logging.INFO)
    logging.captureWarnings(True)
    # A failed log call would otherwise print its arguments.
    logging.raiseExceptions = False
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda failure: _log_uncaught(failure.exc_type, failure.exc_value, None)
    sys.unraisablehook = lambda failure: _log_uncaught(failure.exc_type, failure.exc_value, None)


def _log_uncaught(kind: type[BaseException], error: BaseException | None, _: TracebackType | None) -> None:
    if not issubclass(kind, KeyboardInterrupt | SystemExit):
        logging.getLogger(__name__).critical("Uncaught error", exc_info=error)


class _Formatter(logging.Formatter):
    def __init__(self, process: str, as_text: bool) -> None:
        super().__init__()
        self.process = process
        self.as_text = as_text

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), _message(record)
        fields = dict(_fields.get({}))
        if message is WITHHELD:
            fields["source"] = f"{record.filename}:{record.lineno}"
        if record.exc_info and record.exc_info[1]:
            fields["error"] = list(_causes(record.exc_info[1]))
        if self.as_text:
            pairs = (f"{name}={value}" for name, value in fields.items())
            return " ".join([time, level, f"{self.process}:", message, *pairs])
        head = {"time": time, "level": level, "process": self.process, "logger": record.name}
        return json.dumps({**head, "message": message, **fields}, default=str)


def _message(record: logging.LogRecord) -> str:
    if not f"{record.name}.".startswith(tuple(f"{name}." for name in (*OURS, *QUOTED_LIBRARIES))):
        return WITHHELD
    template = str(_without_text(record.msg))
    if isinstance(record.args, Mapping):
        return template % {name: _without_text(value) for name, value in record.args.items()}
    return template % tuple(map(_without_text, record.args)) if record.args else template


def _without_text(value: object) -> object:
    return _name(value) if isinstance(value, BaseException) else value


def _name(error: BaseException) -> str:
    """An error's type, with the system's or the database's own code for it.

    Our own words about an outage name no patient, so they are given whole.
    """
    if isinstance(error, Unavailable | StorageAway):
        return str(error)
    error = getattr(error, "orig", None) or error
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return f"{name} ({os.strerror(error.errno)})"
    code = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)
    return f"{name} ({code})" if code else name


def _causes(error: BaseException | None) -> Iterator[dict[str, object]]:
    """The error and what led to it, each with the innermost frames of its stack."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        frames = traceback.extract_tb(error.__traceback__, limit=-20)
        yield {"type": _name(error), "stack": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}
        error = error.__cause__ or error.__context__
