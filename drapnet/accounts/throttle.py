"""Slow down the guessing of passwords, across all API processes.

Only wrong passwords for a name can make that name wait. A hospital's readers often share one address.
"""

from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from drapnet.accounts.secrets import digest
from drapnet.errors import Throttled
from drapnet.store.tables.accounts import SignInAttempt
from drapnet.store.tables.base import now

WINDOW = timedelta(minutes=5)
# The tight limit is on a name at one address, so that a stranger can't easily lock a reader out.
PER_NAME_AND_ADDRESS, PER_NAME = 5, 30
# Someone who tries many names from one address gets fewer tries at each.
MANY_FROM_ONE_ADDRESS, PER_NAME_AMONG_MANY = 50, 2


def count_attempt_and_commit(db: Session, folded_name: str, address: str) -> None:
    """Record a try before its password is checked, so that tries in parallel count too."""
    attempt = SignInAttempt(name_hash=digest(folded_name), address=address)
    db.execute(delete(SignInAttempt).where(SignInAttempt.at < now() - WINDOW))
    db.add(attempt)
    db.commit()
    name, place = SignInAttempt.name_hash == attempt.name_hash, SignInAttempt.address == address
    among_many = min(
        _seconds_to_wait(db, place, MANY_FROM_ONE_ADDRESS),
        _seconds_to_wait(db, name & place, PER_NAME_AMONG_MANY),
    )
    here = _seconds_to_wait(db, name & place, PER_NAME_AND_ADDRESS)
    if wait := max(among_many, here, _seconds_to_wait(db, name, PER_NAME)):
        db.delete(attempt)
        db.commit()
        raise Throttled(f"Too many wrong passwords. Try again in {wait} seconds.", wait)


def forgive(db: Session, folded_name: str, address: str) -> None:
    db.execute(delete(SignInAttempt).filter_by(name_hash=digest(folded_name), address=address))


def lift(db: Session, folded_name: str) -> None:
    """Let this name sign in again at once, from any address."""
    db.execute(delete(SignInAttempt).filter_by(name_hash=digest(folded_name)))


def _seconds_to_wait(db: Session, tries: ColumnElement[bool], most: int) -> int:
    one_too_many = db.scalar(
        select(SignInAttempt.at).where(tries).order_by(SignInAttempt.at.desc()).offset(most).limit(1)
    )
    return max(1, int((one_too_many + WINDOW - now()).total_seconds())) if one_too_many else 0
