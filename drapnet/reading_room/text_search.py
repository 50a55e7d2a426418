"""Find cases by what a page shows of them: names, numbers, file names, the short id and the date."""

import re

from sqlalchemy import ColumnElement, and_, false, or_, true

from drapnet.store.tables.cases import Case
from drapnet.store.tables.search import folded

_MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    name[:length]: f"{number:02}"
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in range(3, len(name) + 1)
}
_MONTH = f"(?P<month>{'|'.join(MONTH_NUMBERS)})"
_DATES = [
    re.compile(rf"\b{form}\b")
    for form in (
        rf"(?P<day>\d\d?) {_MONTH}(?: (?P<year>\d{{4}}))?",
        rf"{_MONTH} (?P<day>\d\d?)(?: (?P<year>\d{{4}}))?",
        rf"{_MONTH} (?P<year>\d{{4}})",
    )
]
_ID = "(?:[0-9a-f]{8}|[0-9a-f]{32})"


def where_found(text: str, case: type[Case]) -> ColumnElement[bool]:
    """Every word is found. 'Jan 17' may be a date, or a name and a number, so it finds both."""
    if not text.strip():
        return true()
    words = " ".join(folded(text).split())
    if not words:
        return false()
    words = re.sub(rf"\bcase (?={_ID}\b)", "", words)
    readings = [_every_word(words, case)]
    if date := next(filter(None, (form.search(words) for form in _DATES)), None):
        day, year = date.groupdict().get("day"), date["year"]
        pattern = f"{year or '____'}{MONTH_NUMBERS[date['month']]}{day.zfill(2) if day else '__'}"
        rest = f"{words[: date.start()]} {words[date.end() :]}"
        readings.append(case.day.like(pattern) & _every_word(rest, case))
    return or_(*readings)


def _every_word(words: str, case: type[Case]) -> ColumnElement[bool]:
    return and_(true(), *(_word(word, case) for word in words.split()))


def _word(word: str, case: type[Case]) -> ColumnElement[bool]:
    """Only a whole short id counts, since a few digits are part of many ids."""
    found = case.search_text.contains(word)
    return found | case.id.endswith(word) | (case.day == word) if re.fullmatch(_ID, word) else found
