"""Laboratory results in bulk, matched to cases by accession number."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.cases.locking import lock_case
from drapnet.errors import NotFound, Refused, TooLarge
from drapnet.files.dataset import parse_label
from drapnet.files.spreadsheet import SpreadsheetError, parse_table
from drapnet.labels import CLASSES
from drapnet.reading_room import case_state, rulings
from drapnet.reading_room.ballots import Confirmation, Form, Words, slice_order
from drapnet.reading_room.independence import LABORATORY
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case

MOST_ROWS = 5000

Status = Literal["confirmed", "replaced", "unchanged", "no_case", "several", "conflict", "invalid"]
Short = Annotated[str, Field(max_length=200)]

_METHODS = {name: name for name in (*LABORATORY, "other")} | {
    **dict.fromkeys(("rtpcr", "naat", "xpert", "genexpert"), "pcr"),
    **dict.fromkeys(("biopsy", "pathology", "histopathology"), "histology"),
}
_COLUMN_ALIASES = {
    **dict.fromkeys(("accession_number", "accessionnumber", "accession_no", "accession_nr"), "accession"),
    **dict.fromkeys(("diagnosis", "result", "class"), "label"),
    **dict.fromkeys(("patient", "patientid", "mrn"), "patient_id"),
    **dict.fromkeys(("comment", "notes"), "note"),
    "test": "method",
}


class LabResult(Form):
    accession: Short
    label: Short = Field(description="COVID-19, CAP, SPT, HC or other.", examples=["SPT"])
    method: Short = Field("", description="pcr, culture, histology or other.", examples=["culture"])
    patient_id: Short = Field("", description="Where it is given, the case must have it too.")
    note: Words = ""


class Outcome(BaseModel):
    row: int = Field(description="The line of the CSV, or the place in the list from 1.")
    accession: str
    status: Status
    cases: list[str] = Field(description="The ids of the cases that match. One study may have several.")
    detail: str = Field("", description="Why the row was not recorded.")


class Outcomes(BaseModel):
    counts: dict[Status, int]
    rows: list[Outcome]


def from_csv(content: bytes, method: str = "") -> list[tuple[int, LabResult]]:
    """Each row with its line. `method` stands for the rows that name none."""
    rows = []
    try:
        for line, cells in parse_table(content, "The file", ("accession", "label"), _COLUMN_ALIASES):
            known: dict[str, Any] = {name: cells.get(name, "") for name in LabResult.model_fields}
            if len(known["note"]) > 5000 or any(len(known[name]) > 200 for name in known if name != "note"):
                raise Refused(f"Line {line} has a cell that is too long. Check its quotes.")
            rows.append((line, LabResult(**known | {"method": known["method"] or method})))
            if len(rows) > MOST_ROWS:
                raise TooLarge(f"The file has more than {MOST_ROWS:,} rows. Send it in parts.")
    except SpreadsheetError as error:
        raise Refused(str(error)) from None
    if not rows:
        raise Refused("The file has a header and no results. Add a row for each result.")
    return rows


def record_and_commit(
    db: Session, user: User, rows: Sequence[tuple[int, LabResult]], replace: bool
) -> Outcomes:
    """Each row stands or fails alone, so sending a file again is safe.

    Another confirmed diagnosis is replaced only with `replace`, or where it came from an import.
    """
    matches = _matches(db, [result for _, result in rows])
    said = defaultdict(set)
    for (_, result), cases in zip(rows, matches, strict=True):
        if len(cases) == 1 and not _fault(result):
            said[next(iter(cases))].add(parse_label(result.label))
    outcomes = []
    for (line, result), studies in zip(rows, matches, strict=True):
        case_ids = sorted(case_id for own in studies.values() for case_id in own)
        status: Status
        if detail := _fault(result):
            status = "invalid"
        elif not studies:
            status, detail = "no_case", _why_no_case(result)
        elif len(studies) > 1:
            status, detail = (
                "several",
                f"{len(studies)} studies match. Add patient_id, or confirm in the viewer.",
            )
        elif len(said[next(iter(studies))]) > 1:
            status, detail = "conflict", "Another row gives this study another diagnosis. Keep one of them."
        else:
            status, detail = _confirm_and_commit(db, user, case_ids, result, replace)
        outcome = Outcome(row=line, accession=result.accession, status=status, cases=case_ids, detail=detail)
        outcomes.append(outcome)
    return Outcomes(counts=Counter(outcome.status for outcome in outcomes), rows=outcomes)


def _matches(db: Session, results: Sequence[LabResult]) -> list[dict[str, list[str]]]:
    """For each result, the ids of its cases by study."""
    wanted = {result.accession.strip() for result in results}
    stored = select(Case.accession, Case.patient_id, Case.study_key, Case.id).where(
        Case.accession.in_(wanted)
    )
    found: dict[tuple[Any, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for accession, patient_id, study, case_id in db.execute(stored):
        for patient in {"", patient_id or ""}:
            found[accession, patient][study].append(case_id)
    return [found[result.accession.strip(), result.patient_id.strip()] for result in results]


def _method(result: LabResult) -> str | None:
    return _METHODS.get(re.sub(r"[\W_]", "", result.method.lower()))


def _fault(result: LabResult) -> str:
    if not result.accession.strip():
        return "The row has no accession number."
    if parse_label(result.label) not in CLASSES:
        return f"The label must be one of {', '.join(CLASSES)}. A negative test alone is not a diagnosis."
    return "" if _method(result) else "The method must be pcr, culture, histology or other."


def _why_no_case(result: LabResult) -> str:
    if re.fullmatch(r"\d[.,]\d+E\+\d+", result.accession, re.IGNORECASE):
        return "A spreadsheet has rounded this number. Format the column as text, and export it again."
    zeros = " Check that no leading zero was lost." if result.accession.isdecimal() else ""
    return f"No case has this accession number{' and patient ID' if result.patient_id else ''}.{zeros}"


def _confirm_and_commit(
    db: Session, user: User, case_ids: list[str], result: LabResult, replace: bool
) -> tuple[Status, str]:
    """Every series of the study gets the diagnosis, or none does."""
    label, method = parse_label(result.label), _method(result)
    try:
        cases = [lock_case(db, case_id) for case_id in case_ids]
    except NotFound as deleted:
        db.rollback()
        return "no_case", str(deleted)
    standing = [case_state.record_of(db, case.id).rulings.get("confirmation") for case in cases]
    differing = [one for one in standing if one and one.label != label]
    if not replace and any(one.method != "import" for one in differing):
        db.rollback()
        return "conflict", "Another diagnosis is confirmed for this study. Send the row again with replace."
    status: Status = "unchanged"
    for case, earlier in zip(cases, standing, strict=True):
        same = earlier if earlier and earlier.label == label else None
        if same and (same.method in LABORATORY or method not in LABORATORY):
            continue
        picked = (
            [at for at, one in enumerate(slice_order(db, case.id)) if one in same.slices] if same else None
        )
        form = {"label": label, "method": method, "note": result.note, "slices": picked}
        rulings.confirm(db, case, user, Confirmation.model_validate(form))
        status = "replaced" if differing else "confirmed"
    db.commit()
    return status, ""
