"""Put a case together for one person, within what `permissions` lets them see."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.accounts.roles import may
from drapnet.cases.details import case_detail
from drapnet.reading_room import blind, case_state, patterns, permissions, revisions, rulings, teaching, votes
from drapnet.reading_room.ballots import slice_order
from drapnet.reading_room.case_state import Record
from drapnet.reading_room.consensus import Consensus
from drapnet.reading_room.earlier_scans import with_priors
from drapnet.reading_room.views import CaseView
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import PASS, Feedback, Ruling, Vote


def present(db: Session, user: User, case: Case, settings: Settings) -> CaseView:
    """The case as this person may see it. The caller logs the view."""
    seen = permissions.for_case(db, user, case, settings)
    body = case_detail(db, case).model_dump() | _reading(db, user, case, seen)
    body |= {"file_name": case.file_name, "reference": case.reference}
    if not permissions.sees_every_case(user):
        body["other_series"] = []
    view = CaseView.model_validate(body)
    return with_priors(db, user, case, view if seen.model else blind.without_model(view), settings)


def _reading(db: Session, user: User, case: Case, seen: permissions.Permissions) -> dict[str, Any]:
    record = case_state.record_of(db, case.id)
    now = case_state.consensus_now(db, case.id, record)
    mine = record.vote_of(user)
    given = select(Feedback).filter_by(case_id=case.id).order_by(Feedback.at)
    feedback = [one for one in db.scalars(given) if seen.shows(one.user_id, user)]
    standing = [vote for vote in record.votes if seen.shows(vote.reader_id, user)]
    history = [vote for vote in record.history if not vote.standing and seen.shows(vote.reader_id, user)]
    all_ruled = _rulings_shown(record, user, seen)
    ruled = {one.kind: one for one in all_ruled if one.standing}
    shaped = _Shaper(db, case, now)
    # Seniors who confirm a diagnosis without voting learn nothing from being shown their own word.
    labelled = seen.label or now.basis in ruled
    return {
        "consensus": {"state": now.state, "label": now.label if labelled else None},
        "reading": {
            "revision": revisions.revision_of(db, case, record, user, seen),
            "others_hidden": not seen.others,
            "basis": now.basis if labelled else None,
            "updated": mine is not None and mine.label != PASS and mine.result_id != case.result_id,
            "can_vote": may(user, "vote"),
            "can_give_feedback": may(user, "give_feedback"),
            "can_settle": may(user, "settle") and rulings.why_not_settle(record, now, user) is None,
            "can_confirm": may(user, "confirm"),
            "can_delete": may(user, "administer"),
            "can_send": may(user, "send_to_pacs"),
            "my_vote": shaped.vote(mine) if mine else None,
            "undoing_votes": votes.undoing_votes(record, user, seen),
            "votes": [shaped.vote(vote) for vote in standing],
            "history": [shaped.vote(vote) for vote in history],
            "settlement": shaped.ruling(ruled.get("settlement")),
            "confirmation": shaped.ruling(ruled.get("confirmation")),
            "earlier_rulings": [shaped.ruling(one) for one in all_ruled if not one.standing],
            "patterns": shaped.patterns(feedback),
            "my_feedback": next((shaped.feedback(one) for one in feedback if one.user_id == user.id), None),
            "feedback": [shaped.feedback(one) for one in feedback if one.user_id != user.id],
        },
    }


def _rulings_shown(record: Record, user: User, seen: permissions.Permissions) -> list[Ruling]:
    """Whoever has recorded a confirmed diagnosis also sees those that it replaced, without a vote."""
    confirmed = [one for one in record.ruling_history if one.kind == "confirmation"]
    replaced = {old.id for old, new in pairwise(confirmed) if new.senior_id == user.id}
    return [one for one in record.ruling_history if one.id in replaced or seen.shows(one.senior_id, user)]


class _Shaper:
    """Turns stored rows into the API's shapes: names for user ids, and indices for slice ids."""

    def __init__(self, db: Session, case: Case, now: Consensus) -> None:
        self._db = db
        self._index = {slice_id: index for index, slice_id in enumerate(slice_order(db, case.id))}
        self._now = now

    def vote(self, vote: Vote) -> dict[str, Any]:
        return vars(vote) | {
            "reader": self._name(vote.reader_id),
            "role": "senior" if vote.senior else "junior",
            "slices": self._indices(vote.slices),
            "takes_slices": teaching.takes_slices(vote.label),
            "counts": bool(vote.standing) and vote.place in self._now.places,
        }

    def ruling(self, ruling: Ruling | None) -> dict[str, Any] | None:
        if ruling is None:
            return None
        reader = self._name(ruling.senior_id) if ruling.senior_id else None
        return vars(ruling) | {
            "reader": reader,
            "slices": self._indices(ruling.slices),
            "note": ruling.reason,
            "decides": ruling.kind == self._now.basis,
        }

    def feedback(self, feedback: Feedback) -> dict[str, Any]:
        drawn = [outline for outline in feedback.outlines if outline["slice"] in self._index]
        return vars(feedback) | {
            "reader": self._name(feedback.user_id),
            "key_slices": self._indices(feedback.key_slices),
            "outlines": [outline | {"slice": self._index[outline["slice"]]} for outline in drawn],
        }

    def patterns(self, feedback: list[Feedback]) -> list[dict[str, Any]]:
        ticked = patterns.in_order(pattern for one in feedback for pattern in one.patterns)
        return [
            {
                "pattern": pattern,
                "name": patterns.NAMES[pattern],
                "readers": [self._name(one.user_id) for one in feedback if pattern in one.patterns],
            }
            for pattern in ticked
        ]

    def _name(self, user_id: str) -> str:
        return self._db.get_one(User, user_id).name

    def _indices(self, slice_ids: Iterable[str]) -> list[int]:
        return sorted(self._index[one] for one in slice_ids if one in self._index)
