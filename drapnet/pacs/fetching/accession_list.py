"""The CSV that says which studies to fetch. Messages name a line and never an accession."""

import re
from dataclasses import dataclass

from drapnet.errors import Refused, TooLarge
from drapnet.files.dataset import parse_label
from drapnet.files.spreadsheet import SpreadsheetError, parse_table
from drapnet.labels import CLASSES

MOST_STUDIES = 10_000
LONGEST_ACCESSION = 64

_ALIASES = {
    **dict.fromkeys(("accession_number", "accessionnumber", "accession_no", "accessions"), "accession"),
    **dict.fromkeys(("class", "diagnosis"), "label"),
}
_SHORTENED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Listed:
    line: int
    accession: str
    label: str | None


def parse(content: bytes, name: str) -> list[Listed]:
    """Each accession once, in the file's order. One faulty row refuses the whole list."""
    found: dict[str, Listed] = {}
    try:
        for line, cells in parse_table(content, name, ("accession",), _ALIASES):
            where = f"{name}, line {line}"
            row = Listed(line, _accession(cells["accession"], where), _label(cells.get("label", ""), where))
            first = found.setdefault(row.accession, row)
            if first.label != row.label:
                raise Refused(
                    f"{where}: line {first.line} has the same accession with another label. Keep one."
                )
            if len(found) > MOST_STUDIES:
                raise TooLarge(f"{name} lists more than the limit of {MOST_STUDIES:,} studies. Split it.")
    except SpreadsheetError as error:
        raise Refused(str(error)) from None
    if not found:
        raise Refused(f"{name} lists no accession. Put one on each line under the header.")
    return list(found.values())


def has_wildcard(text: str) -> bool:
    """A PACS would match such a text with many patients' studies."""
    return bool(re.search(r"[*?\\]", text))


def _accession(text: str, where: str) -> str:
    if not text:
        raise Refused(f"{where}: the accession is empty. Fill it in, or delete the row.")
    if _SHORTENED_NUMBER.fullmatch(text):
        raise Refused(f"{where}: a spreadsheet has rounded this accession. Format the column as text.")
    if has_wildcard(text) or not text.isprintable() or len(text) > LONGEST_ACCESSION:
        raise Refused(
            f"{where}: an accession is one line of at most {LONGEST_ACCESSION} characters, "
            "with no *, ? or \\."
        )
    return text


def _label(text: str, where: str) -> str | None:
    label = parse_label(text) if text else None
    if text and label not in CLASSES:
        raise Refused(f"{where}: the label must be one of {', '.join(CLASSES)}, or empty.")
    return label
