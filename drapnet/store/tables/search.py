"""The text that a case is found by. It is folded here, since SQLite ignores case only in ASCII."""

import unicodedata
from typing import Any

SEARCHED = ("patient_name", "patient_id", "accession", "study_date", "series_description")
LONGEST = 120
"""Characters kept of each field, so that all fit in one entry of a PostgreSQL index."""


def folded(text: str) -> str:
    """'MÜLLER^Anne-Marie' becomes 'muller annemarie', and '2026-01-31' becomes '20260131'."""
    plain = unicodedata.normalize("NFKD", text).casefold()
    spaced = "".join(" " if one.isspace() or one in "^=," else one for one in plain)
    return "".join(one for one in spaced if one.isalnum() or one == " ")


def search_text_of(context: Any) -> str:
    """The column's default, from the row that is being inserted."""
    return search_text(context.get_current_parameters())


def search_text(row: dict[str, Any]) -> str:
    return " ".join(folded(row.get(name) or "")[:LONGEST] for name in SEARCHED)
