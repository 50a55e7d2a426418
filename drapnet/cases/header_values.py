"""Dates, age and sex from a DICOM header, which may spell them badly or not at all."""

import re
from datetime import date

_AGE = re.compile(r"(\d{1,3}) ?([DWMY]?)")
_AGE_UNITS = {"D": "day", "W": "week", "M": "month", "Y": "year", "": "year"}
_SEXES = {"F": "female", "M": "male", "O": "other"}
_OLDEST = 120


def day(text: str | None) -> date | None:
    try:
        return date.fromisoformat((text or "").strip().replace(".", "-"))
    except ValueError:
        return None


def age(stated: str, birth_date: str, study_date: str) -> str | None:
    """The age at the study, such as "54 years". Anonymisers write 000Y, or a birth in 1900, for none."""
    if (match := _AGE.fullmatch(stated.strip().upper())) and int(match[1]):
        number, unit = int(match[1]), _AGE_UNITS[match[2]]
    elif (born := day(birth_date)) and (scanned := day(study_date)) and born.year > 1900 and born < scanned:
        months = 12 * (scanned.year - born.year) + scanned.month - born.month - (scanned.day < born.day)
        number, unit = (months // 12, "year") if months >= 24 else (months, "month")
    else:
        return None
    if unit == "year" and number > _OLDEST:
        return None
    return f"{number} {unit}{'' if number == 1 else 's'}"


def sex(stated: str) -> str | None:
    return _SEXES.get(stated.strip().upper()[:1])
