"""Read a CSV as spreadsheets save it: any usual separator, a title above the header, empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30


class SpreadsheetError(ValueError):
    """The message names the line at fault and the remedy."""


def read_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, str]]]:
    return parse_table(path.read_bytes(), str(path), required, aliases)


def parse_table(
    content: bytes, path: str, required: Sequence[str], aliases: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its trimmed cells, by column names in snake case. Messages name `path`."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:
        raise SpreadsheetError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    for separator in SEPARATORS:
        rows = _rows(path, text, separator)
        for _, (line, cells) in zip(range(_HEADER_WITHIN), rows, strict=False):
            names = [
                re.sub(r"\W+", "_", unicodedata.normalize("NFKC", cell).lower()).strip("_") for cell in cells
            ]
            names = [name if aliases.get(name) in names else aliases.get(name, name) for name in names]
            if set(required) <= set(names):
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise SpreadsheetError(f"{path}, line {line}: two columns are {twice[0]}. Rename one.")
                return _records(path, rows, cells, names)
    raise SpreadsheetError(f"{path} has no header row with the columns {' and '.join(required)}. Add one.")


def _rows(path: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text.rstrip("\x1a"), newline=None), delimiter=separator, skipinitialspace=True
    )
    try:
        for row in reader:
            if any(cells := [cell.strip().strip("\ufeff\u200b") for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise SpreadsheetError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None


def _records(
    path: str, rows: Iterator[tuple[int, list[str]]], header: list[str], names: list[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    for line, cells in rows:
        if any(cells[len(names) :]):
            raise SpreadsheetError(
                f"{path}, line {line} has more cells than the header. Quote the cell that holds a separator."
            )
        if cells != header and not (cells[0].startswith("#") and not any(cells[1:])):
            cells += [""] * (len(names) - len(cells))
            yield line, {name: cell for name, cell in zip(names, cells, strict=False) if name}
