"""The text and the day that a case is found by. Text is folded here: SQLite ignores case only in ASCII."""

import unicodedata
from datetime import date, datetime
from typing import Any

from anyascii import anyascii

SEARCHED = {
    "patient_name": 600,
    "patient_id": 250,
    "accession": 250,
    "study_date": 20,
    "series_description": 300,
    "file_name": 500,
    "reference": 500,
}
"""The bytes that are kept of each field. Together they fit in one entry of a PostgreSQL index."""


def folded(text: str) -> str:
    """'MÜLLER^Anne-Marie' becomes 'muller annemarie', and 'Wałęsa' 'walesa'. Other scripts stay."""
    letters = "".join(map(_plain_if_latin, unicodedata.normalize("NFKD", text))).casefold()
    spaced = "".join(" " if one.isspace() or one in "^=," else one for one in letters)
    return "".join(one for one in spaced if one.isalnum() or one == " ")


def _plain_if_latin(letter: str) -> str:
    latin = not letter.isascii() and unicodedata.name(letter, "").startswith(("LATIN", "MODIFIER"))
    return anyascii(letter) if latin else letter


def search_text(row: dict[str, Any]) -> str:
    """A name in another script is kept twice, so that both 'Иванов' and 'ivanov' find it."""
    texts = {name: folded((row.get(name) or "")[:size]) for name, size in SEARCHED.items()}
    if not texts["patient_name"].isascii():
        texts["patient_name"] += f" {folded(anyascii(row['patient_name'][:120]))}"
    return " ".join(text.encode()[: SEARCHED[name]].decode(errors="ignore") for name, text in texts.items())


def day(study_date: str | None, received: datetime) -> str:
    """YYYYMMDD: the study's date, or the server's date on arrival where the files give no valid one."""
    try:
        known = date.fromisoformat((study_date or "").replace(".", ""))
    except ValueError:
        known = received.astimezone().date()
    return known.isoformat().replace("-", "")


def search_text_of(context: Any) -> str:
    """The column's default, from the row that is being inserted."""
    return search_text(context.get_current_parameters())


def day_of(context: Any) -> str:
    """The column's default, from the row that is being inserted."""
    row = context.get_current_parameters()
    return day(row.get("study_date"), row["created_at"])
