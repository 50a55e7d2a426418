"""The evaluation report on the site's stored cases, as one person may see it."""

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.accounts.roles import may
from drapnet.labels import DISEASES, NOTICE
from drapnet.reading_room import permissions
from drapnet.reading_room.independence import SOURCES, Source
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import Vote
from drapnet.validation import earned_names, evidence, site_rules, threshold
from drapnet.validation.csv_files import ANSWER_COLUMNS, answer_cells, csv_text
from drapnet.validation.earned_names import Grant, NameEvidence
from drapnet.validation.evidence import Column, Evidence, Model
from drapnet.validation.figures import SCORES, Columns, Figures, Step, figures_of, grouped
from drapnet.validation.scored import Scored, one_each
from drapnet.validation.threshold import Threshold, ThresholdRow

SMALLEST_GROUP = 10
"""Figures on fewer patients would tell a reader the labels of cases that they have not voted on."""

SOURCE_NAMES: dict[Source, str] = {
    "laboratory": "Laboratory",
    "import": "Imported",
    "blind_votes": "Votes cast blind",
    "reader_study": "Reader study",
    "model_in_view": "Model in view",
}
_COLUMNS: tuple[Column, ...] = ("evidence", "scanner", "month", "sex", "age_band")


class Rules(BaseModel):
    """What the site has decided."""

    grants: list[Grant]
    tuberculosis: Threshold
    restating: bool = Field(description="Stored answers are still being brought up to date.")


class SiteReport(BaseModel):
    model: str
    flow: list[Step]
    unanswered: int = Field(description="Cases with independent labels that this model has not read.")
    independent: Figures = Field(description="On laboratory results, imports, and reads made blind.")
    by: dict[str, Figures] = Field(description="The independent figures for each value of `by`.")
    names: list[NameEvidence]
    thresholds: list[ThresholdRow]
    rules: Rules
    score_names: dict[str, str] = SCORES
    source_names: dict[Source, str] = SOURCE_NAMES
    notice: str = NOTICE


def rules(db: Session) -> Rules:
    return Rules(
        grants=earned_names.history(db),
        tuberculosis=threshold.current(db),
        restating=site_rules.is_restating(db),
    )


def report(db: Session, user: User, model: Model, by: Column | None = None) -> SiteReport:
    found = evidence.gather(db, model, [by] if by else [])
    seen = _seen_by(db, user)
    independent = _shown(found.cases, seen)
    counted = one_each(independent)
    columns, decided = Columns(counted), rules(db)
    groups = {name: _shown(own, seen) for name, own in grouped(independent, by).items()} if by else {}
    required = site_of(db).settings.earned_name_ppv
    return SiteReport(
        model=model.version,
        flow=_flow(db, found, len(independent), len(counted)),
        unanswered=len(found.unanswered),
        independent=figures_of(counted, "case"),
        by={name: figures_of(own) for name, own in groups.items() if own},
        names=[earned_names.evidence_for(name, columns, required) for name in DISEASES],
        thresholds=threshold.table(columns, decided.tuberculosis.threshold),
        rules=decided,
    )


def with_model_in_view(db: Session, user: User, model: Model) -> Figures:
    """Most labels are of this kind, and nothing is decided by them, so they are scored only on request."""
    return figures_of(_shown(evidence.gather(db, model, independent=False).cases, _seen_by(db, user)))


def cases_csv(db: Session, user: User, model: Model) -> str:
    """A row for each answer that counts. A reader gets only the cases that they have voted on."""
    found, seen = evidence.gather(db, model, _COLUMNS), _seen_by(db, user)
    counted = one_each(found.cases)
    cases = [case for case in counted if seen is None or case.name in seen]
    audit.record(db, user, "export_evidence", model=model.version, cases=len(cases))
    return csv_text(
        ("case_id", *ANSWER_COLUMNS, *_COLUMNS),
        (
            (case.name, *cells, *case.columns.values())
            for case, cells in zip(cases, answer_cells(cases), strict=True)
        ),
    )


def _seen_by(db: Session, user: User) -> set[str] | None:
    """The cases whose labels this person may see, or None for all."""
    if not may(user, "vote"):
        return None
    voted = Case.id.in_(select(Vote.case_id).filter_by(reader_id=user.id))
    return set(db.scalars(select(Case.id).where(voted, permissions.where_label_seen(user, Case))))


def _shown(cases: list[Scored], seen: set[str] | None) -> list[Scored]:
    if seen is None or len({case.patient for case in cases if case.name not in seen}) >= SMALLEST_GROUP:
        return cases
    return [case for case in cases if case.name in seen]


def _flow(db: Session, found: Evidence, shown: int, counted: int) -> list[Step]:
    stored, labelled = evidence.case_counts(db)
    independent = len(found.cases) + found.learnt + len(found.unanswered)

    def left_out(counts: dict[str, int]) -> list[Step]:
        return [Step(what=what, count=count, left_out=True) for what, count in counts.items() if count]

    before = {
        "No final label yet": stored - labelled,
        "Labelled with the model in view, and shown apart": labelled - independent,
        "The model learnt from this patient": found.learnt,
        "Not read by this model": len(found.unanswered),
    }
    after = {
        f"Hidden until you vote, or until there are {SMALLEST_GROUP} patients": len(found.cases) - shown,
        "Further cases of the same patient and label": shown - counted,
    }
    kinds = [(SOURCE_NAMES[source], found.sources[source]) for source in SOURCES[:-1]]
    return [
        Step(what="Stored cases, without samples", count=stored),
        *left_out(before),
        *(Step(what=f"Independent evidence: {name.lower()}", count=count) for name, count in kinds if count),
        *left_out(after),
        Step(what="Answers that count", count=counted),
    ]
