"""Start and close a reader study."""

import random
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator
from sqlalchemy import Select, func, or_, select, union, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, aliased

from drapnet import audit
from drapnet.accounts import users
from drapnet.accounts.roles import able_to, may
from drapnet.errors import Conflict, NotFound, Refused
from drapnet.reading_room import independence
from drapnet.reading_room.ballots import Form
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import insert_rows, now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import AuditEvent, Vote
from drapnet.store.tables.uploads import Upload
from drapnet.store.tables.validation import ReaderStudy, StudyRead, StudyReader

MOST_CASES = 2000
MOST_READERS = 50

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]

_random = random.SystemRandom()


class Plan(Form):
    """Give either `cases` or `draw_from`."""

    name: Name = Field(description="Readers see it, so it must not give the diagnoses away.")
    readers: list[Name] = Field(min_length=1, max_length=MOST_READERS, description="Names of accounts.")
    cases: list[Name] = Field([], max_length=MOST_CASES, description="Case ids or accession numbers.")
    draw_from: Literal["imported", "independent", "labelled"] | None = Field(
        None, description="Draw one case for each patient at random from these."
    )
    most: int = Field(MOST_CASES, ge=1, le=MOST_CASES, description="How many cases to draw.")

    @model_validator(mode="after")
    def _one_way_to_choose(self) -> Self:
        if bool(self.cases) == bool(self.draw_from):
            raise ValueError("list the cases or say which to draw from, but not both")
        return self


def find(db: Session, study_id: str) -> ReaderStudy:
    if study := db.scalar(select(ReaderStudy).filter_by(id=study_id)):
        return study
    raise NotFound("There is no such reader study. Check the address.")


def possible_readers(db: Session) -> list[str]:
    return list(
        db.scalars(
            select(User.name).where(User.role.in_(able_to("vote")), ~User.disabled).order_by(User.name)
        )
    )


def start(db: Session, admin: User, plan: Plan) -> ReaderStudy:
    readers = list({reader.id: reader for reader in (_reader(db, name) for name in plan.readers)}.values())
    case_ids = _listed(db, plan.cases) if plan.cases else _drawn(db, plan)
    numbers = {case_id: number for number, case_id in enumerate(_shuffled(case_ids), 1)}
    met = {reader.id: _met_before(db, reader, case_ids) for reader in readers}
    study = ReaderStudy(name=plan.name, created_by=admin.id)
    db.add(study)
    try:
        db.flush()
    except IntegrityError:
        raise Conflict("A study already has this name. Choose another.") from None
    orders: set[tuple[str, ...]] = set()
    for number, reader_id in enumerate(_shuffled(list(met)), 1):
        own = {"study_id": study.id, "reader_id": reader_id}
        insert_rows(db, StudyReader, [own | {"number": number, "reading": True}])
        orders.add(order := _new_order(case_ids, orders))
        reads = [
            own
            | {
                "position": at,
                "case_id": one,
                "case_number": numbers[one],
                "seen_before": one in met[reader_id],
            }
            for at, one in enumerate(order, 1)
        ]
        insert_rows(db, StudyRead, reads)
    audit.record(db, admin, "start_study", study=study.id, cases=len(case_ids), readers=len(readers))
    return study


def close(db: Session, admin: User, study: ReaderStudy) -> None:
    """No more reads are taken, and nothing is withheld from its readers any longer."""
    if study.closed_at is None:
        db.execute(update(StudyReader).filter_by(study_id=study.id).values(reading=False))
        study.closed_at = now()
        audit.record(db, admin, "close_study", study=study.id)


def _reader(db: Session, name: str) -> User:
    reader = users.find(db, name)
    if reader is None or reader.disabled or not may(reader, "vote"):
        raise Refused(f"{name} is not an active reader's account. Choose from the readers who can vote.")
    return reader


def _shuffled(items: list[str]) -> list[str]:
    return _random.sample(items, len(items))


def _new_order(case_ids: list[str], taken: set[tuple[str, ...]]) -> tuple[str, ...]:
    """A few cases have few orders, so chance alone would often give two readers the same one."""
    orders = (tuple(_shuffled(case_ids)) for _ in range(100))
    return next((order for order in orders if order not in taken), tuple(case_ids))


def _best_first() -> Select[str, str, str | None, str | None]:
    """A study is read on its series best suited to the lungs."""
    columns = select(Case.id, Case.study_key, Case.patient_key, Case.accession)
    return columns.order_by(Case.lung_rank.desc(), Case.slice_count.desc(), Case.id)


def _listed(db: Session, names: list[str]) -> list[str]:
    matches: dict[str | None, dict[str, str]] = {name: {} for name in names}
    for case in db.execute(_best_first().where(or_(Case.id.in_(names), Case.accession.in_(names)))):
        for name in matches.keys() & {case.id, case.accession}:
            matches[name].setdefault(case.study_key, case.id)
    for place, name in enumerate(names, 1):
        if len(matches[name]) != 1:
            problem = "several studies. Give the case's id" if matches[name] else "no case. Check it"
            raise Refused(f"Entry {place} in the list of cases matches {problem}.")
    return list({case_id: None for own in matches.values() for case_id in own.values()})


def _drawn(db: Session, plan: Plan) -> list[str]:
    labels = independence.labels(independent_only=plan.draw_from == "independent")
    chosen = _best_first().where(~Case.synthetic)
    if plan.draw_from == "imported":
        chosen = chosen.join(Upload, Upload.id == Case.upload_id).where(Upload.origin == "import")
    else:
        chosen = chosen.join(labels, labels.c.case_id == Case.id)
    by_patient: dict[str, str] = {}
    for case in db.execute(chosen):
        by_patient.setdefault(case.patient_key or case.study_key, case.id)
    if not by_patient:
        raise Refused("There are no such cases to draw from. Import or confirm some, or list the cases.")
    return _shuffled(list(by_patient.values()))[: plan.most]


def _met_before(db: Session, reader: User, case_ids: list[str]) -> set[str]:
    """The cases of whose patient this reader has sent, opened or voted on any scan."""
    related = aliased(Case)
    voted = select(Vote.id).where(Vote.case_id == related.id, Vote.reader_id == reader.id)
    viewed = select(AuditEvent.id).where(AuditEvent.case_id == related.id, AuditEvent.user_id == reader.id)
    met = or_(func.coalesce(related.owner_id, "") == reader.id, voted.exists(), viewed.exists())
    chosen = select(Case.id).where(Case.id.in_(case_ids), met)
    links = (related.study_key == Case.study_key, related.patient_key == Case.patient_key)
    return set(db.scalars(union(*(chosen.join(related, link) for link in links))))
