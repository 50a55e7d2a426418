"""Keep a case's stored consensus true to its votes and rulings."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, case, exists, select
from sqlalchemy.orm import Session

from drapnet.accounts.roles import able_to
from drapnet.cases.changes import note_change
from drapnet.reading_room.consensus import Consensus, Settled, Voice, consensus
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import PASS, Ruling, StoredFinalLabel, Vote


@dataclass(frozen=True)
class Record:
    """All the votes and rulings on one case."""

    history: list[Vote]
    """Every version of every vote, oldest first."""
    ruling_history: list[Ruling]
    """Every ruling, also those since replaced or withdrawn, oldest first."""

    @property
    def rulings(self) -> dict[str, Ruling]:
        """The standing ones, by kind."""
        return {ruling.kind: ruling for ruling in self.ruling_history if ruling.standing}

    @property
    def votes(self) -> list[Vote]:
        return sorted((vote for vote in self.history if vote.standing), key=lambda vote: vote.place)

    @property
    def last_place(self) -> int:
        return max((vote.place for vote in self.history), default=0)

    def vote_of(self, user: User) -> Vote | None:
        return next((vote for vote in self.votes if vote.reader_id == user.id), None)

    def consensus(self, senior_left: bool = True, changed: Mapping[str, str] | None = None) -> Consensus:
        """`changed` gives some votes, by id, another label, to learn what would then follow."""
        voices = [
            Voice(vote.place, (changed or {}).get(vote.id, vote.label), vote.senior) for vote in self.votes
        ]
        settlement, confirmation = self.rulings.get("settlement"), self.rulings.get("confirmation")
        return consensus(
            [voice for voice in voices if voice.label != PASS],
            senior_left=senior_left,
            settled=Settled(settlement.place, settlement.label) if settlement else None,
            confirmed=confirmation.label if confirmation else None,
        )


def record_of(db: Session, case_id: str) -> Record:
    votes = select(Vote).filter_by(case_id=case_id).order_by(Vote.at, Vote.id)
    rulings = select(Ruling).filter_by(case_id=case_id).order_by(Ruling.at, Ruling.id)
    fresh = {"populate_existing": True}
    return Record(
        list(db.scalars(votes, execution_options=fresh)),
        list(db.scalars(rulings, execution_options=fresh)),
    )


def work_out(db: Session, subject: Case) -> None:
    """Store the consensus of a locked case, in the caller's transaction."""
    found = record_of(db, subject.id).consensus()
    subject.state = found.state
    final = db.get(StoredFinalLabel, subject.id, populate_existing=True)
    if (found.label, found.basis) != ((final.label, final.basis) if final else (None, None)):
        note_change(db, subject.id)
    if found.label is None or found.basis is None:
        if final:
            db.delete(final)
        return
    if final is None:
        final = StoredFinalLabel(case_id=subject.id, result_id=subject.result_id, model_label=subject.label)
        db.add(final)
    if final.label != found.label:
        final.at = now()
    final.label, final.basis = found.label, found.basis


def where_senior_left(subject: type[Case]) -> ColumnElement[bool]:
    """Some active senior has neither voted nor passed. It is never stored, since accounts change."""
    answered = exists().where(Vote.case_id == subject.id, Vote.reader_id == User.id).correlate(subject, User)
    return exists().where(User.role.in_(able_to("settle")), ~User.disabled, ~answered).correlate(subject)


def state_now(subject: type[Case]) -> ColumnElement[str]:
    """The stored state, or `disputed` where it needs a senior and none is left."""
    return case(
        ((subject.state == "needs_senior") & ~where_senior_left(subject), "disputed"), else_=subject.state
    )


def consensus_now(db: Session, case_id: str, record: Record) -> Consensus:
    found = record.consensus()
    if found.state != "needs_senior":
        return found
    return record.consensus(bool(db.scalar(select(where_senior_left(Case)).where(Case.id == case_id))))
