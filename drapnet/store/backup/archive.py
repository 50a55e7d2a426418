"""What a backup holds: `manifest.json`, `tables/NAME.jsonl` and `files/KEY`."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, StringConstraints

FORMAT = 1
MANIFEST = "manifest.json"

# No part of a key starts with a dot, so none leaves the storage folder.
Key = Annotated[str, StringConstraints(pattern=r"^[^./\\][^/\\]*(/[^./\\][^/\\]*)*$")]


class Manifest(BaseModel):
    format: int = FORMAT
    revision: str
    """The database's schema."""
    created_at: datetime
    rows: dict[str, int]
    """How many each table has."""
    files: list[Key]
    """The blobs to restore. The zip may also hold some that were deleted while it was written."""


def table_entry(name: str) -> str:
    return f"tables/{name}.jsonl"


def file_entry(key: str) -> str:
    return f"files/{key}"
