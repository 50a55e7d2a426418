"""What a check reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "FAILED"]
    words: str
    """Unless all is well, they end with what to do."""


def ok(words: str) -> Finding:
    return Finding("ok", words)


def warning(words: str) -> Finding:
    return Finding("warning", words)


def failed(words: str) -> Finding:
    return Finding("FAILED", words)
