"""Who may see what. Every route, page and filter asks here, and nowhere else.

A reader sees the others' votes, comments and the consensus label only after voting. Where the site
reads blind, the same goes for the model's answer. A pass reveals nothing, or it would be a way to
look first. This holds for everyone who may vote, also for a lead on the admin's pages.
A reader study hides the answer and the label of its cases from its readers, whether or not they have voted.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, select, true
from sqlalchemy.orm import Session

from drapnet.accounts.roles import may
from drapnet.reading_room import withheld
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import PASS, Vote


class Permissions(NamedTuple):
    """What one person may see of one case."""

    case: bool
    """That it exists, its patient and its pixels."""
    model: bool
    """The model's answer, with its key slices and heat."""
    label: bool
    """The consensus label."""
    others: bool
    """Other people's votes, rulings and feedback."""

    def shows(self, author_id: str | None, user: User) -> bool:
        """Whether `user`, whose permissions these are, may read what `author_id` said."""
        return self.others or author_id == user.id


def reads_blind(user: User, settings: Settings) -> bool:
    """Whether the model's answer is hidden from this person on the cases that they have not voted on."""
    return settings.blind_reading and may(user, "vote")


def some_answers_hidden(db: Session, user: User, settings: Settings) -> bool:
    """Whether any case's answer may be hidden from this person. Their lists are then ordered by age alone."""
    return reads_blind(user, settings) or (may(user, "vote") and withheld.is_in_a_study(db, user))


def sees_every_case(user: User) -> bool:
    return may(user, "see_every_case")


def knows(user: User, owner_id: str | None) -> bool:
    """Whether this person may know of a case or an upload that `owner_id` sent."""
    return sees_every_case(user) or owner_id == user.id


def for_case(db: Session, user: User, case: Case, settings: Settings) -> Permissions:
    if not knows(user, case.owner_id):
        return Permissions(case=False, model=False, label=False, others=False)
    return for_cases(db, user, [case.id], settings)[case.id]


def for_cases(
    db: Session, user: User, case_ids: Collection[str], settings: Settings
) -> dict[str, Permissions]:
    """For cases that the person knows of, in three queries at most."""
    if not may(user, "vote"):
        return dict.fromkeys(
            case_ids, Permissions(case=True, model=True, label=True, others=may(user, "see_every_vote"))
        )
    voted = set(db.scalars(select(Vote.case_id).where(Vote.case_id.in_(case_ids), _a_vote_of(user))))
    blind = reads_blind(user, settings)
    seen = {one: Permissions(True, one in voted or not blind, one in voted, one in voted) for one in case_ids}
    return seen | dict.fromkeys(withheld.among(db, user, case_ids), Permissions(True, False, False, False))


def where_known(user: User, case: type[Case]) -> ColumnElement[bool]:
    """`Permissions.case` as a condition."""
    if may(user, "vote"):
        return ~withheld.where_hidden_whole(user, case)
    return true() if sees_every_case(user) else case.owner_id == user.id


def where_label_seen(user: User, case: type[Case]) -> ColumnElement[bool]:
    """`Permissions.label` as a condition. A filter that reads the label must be limited by it."""
    if not may(user, "vote"):
        return true()
    return exists().where(Vote.case_id == case.id, _a_vote_of(user)) & ~withheld.where_withheld(user, case)


def where_model_seen(user: User, case: type[Case], settings: Settings) -> ColumnElement[bool]:
    """`Permissions.model` as a condition. A filter that reads the model's answer must be limited by it."""
    if reads_blind(user, settings):
        return where_label_seen(user, case)
    return ~withheld.where_withheld(user, case) if may(user, "vote") else true()


def _a_vote_of(user: User) -> ColumnElement[bool]:
    return (Vote.reader_id == user.id) & (Vote.label != PASS)
