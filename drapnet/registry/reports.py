"""Stored comparisons. What they say about one case is deleted with that case."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.labelled.identity import rows_of_cases
from drapnet.registry.comparison import Answers, Comparison
from drapnet.store.tables.base import insert_rows
from drapnet.store.tables.cases import Case
from drapnet.store.tables.registry import ComparedCase, ModelComparison, ModelVersion


def store_comparison(db: Session, comparison: Comparison) -> None:
    report = comparison.model_dump(mode="json", exclude={"differences"})
    db.add(stored := ModelComparison(candidate=comparison.candidate, report=report))
    db.flush()
    kept = existing_cases(db, [case.case_id for case in comparison.differences], hold=True)
    rows = [
        {"comparison_id": stored.id, "case_id": case.case_id, "answers": case.model_dump(mode="json")}
        for case in comparison.differences
        if case.case_id in kept
    ]
    insert_rows(db, ComparedCase, rows)


def latest_comparison(db: Session, version: str) -> Comparison | None:
    newest_first = select(ModelComparison).order_by(ModelComparison.created_at.desc())
    stored = db.scalar(newest_first.where(ModelComparison.candidate == version).limit(1))
    if stored is None:
        return None
    cases = select(ComparedCase.answers).filter_by(comparison_id=stored.id).order_by(ComparedCase.case_id)
    differences = [Answers.model_validate(answers) for answers in db.scalars(cases)]
    return Comparison.model_validate(stored.report | {"differences": differences})


def count_deleted_cases(db: Session, model: ModelVersion) -> int:
    """How many of the cases that a version learnt from are gone, so that a retraining would unlearn them."""
    cases = model.data.get("cases", [])
    return len(cases) - len(existing_cases(db, cases))


def existing_cases(db: Session, case_ids: list[str], hold: bool = False) -> set[str]:
    """With `hold`, nobody can delete them until the caller's transaction ends."""
    found = select(Case.id).with_for_update(read=True, key_share=True) if hold else select(Case.id)
    return {case_id for (case_id,) in rows_of_cases(db, found, case_ids)}
