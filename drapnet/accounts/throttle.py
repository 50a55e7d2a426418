"""Slow down the guessing of passwords, across all API processes."""

from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from drapnet.accounts.secrets import digest
from drapnet.errors import Throttled
from drapnet.store.tables.accounts import SignInAttempt
from drapnet.store.tables.base import now

WINDOW = timedelta(minutes=5)
# The tight limit is on a name at one address, so that a stranger can't easily lock a reader out.
PER_NAME_AND_ADDRESS, PER_NAME, PER_ADDRESS = 5, 30, 50


def count_attempt(db: Session, folded_name: str, address: str) -> None:
    """Record a try before its password is checked, so that tries in parallel count too. Commits."""
    attempt = SignInAttempt(name_hash=digest(folded_name), address=address)
    db.execute(delete(SignInAttempt).where(SignInAttempt.at < now() - WINDOW))
    db.add(attempt)
    db.commit()
    name, place = SignInAttempt.name_hash == attempt.name_hash, SignInAttempt.address == address
    limits = [(name & place, PER_NAME_AND_ADDRESS), (name, PER_NAME), (place, PER_ADDRESS)]
    if wait := max(_seconds_to_wait(db, tries, most) for tries, most in limits):
        db.delete(attempt)
        db.commit()
        raise Throttled(f"Too many wrong passwords. Try again in {wait} seconds.", wait)


def forgive(db: Session, folded_name: str, address: str) -> None:
    db.execute(delete(SignInAttempt).filter_by(name_hash=digest(folded_name), address=address))


def _seconds_to_wait(db: Session, tries: ColumnElement[bool], most: int) -> int:
    one_too_many = db.scalar(
        select(SignInAttempt.at).where(tries).order_by(SignInAttempt.at.desc()).offset(most)
    )
    return max(1, int((one_too_many + WINDOW - now()).total_seconds())) if one_too_many else 0
