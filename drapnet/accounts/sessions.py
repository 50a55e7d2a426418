"""Signing in with a password, and the browser sessions that follow."""

from datetime import timedelta

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from drapnet.accounts import passwords, throttle, users
from drapnet.accounts.secrets import digest, new_secret
from drapnet.errors import Forbidden, NotSignedIn
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import SignIn, User
from drapnet.store.tables.base import now

_HOLDER = (
    select(User)
    .join(SignIn)
    .where(SignIn.secret_hash == bindparam("hash"), SignIn.expires_at > bindparam("now"), ~User.disabled)
)


def sign_in_and_commit(db: Session, name: str, password: str, address: str) -> tuple[User, str]:
    """The account and its new session's secret."""
    user = _proven_and_commit(db, name, password, address)
    if user is None:
        raise NotSignedIn("The name or the password is wrong. An admin can reset a password.")
    secret = start(db, user)
    db.commit()
    return user, secret


def start(db: Session, user: User) -> str:
    secret = new_secret()
    expires_at = now() + timedelta(hours=site_of(db).settings.session_hours)
    db.execute(delete(SignIn).where(SignIn.expires_at < now()))
    db.add(SignIn(secret_hash=digest(secret), user_id=user.id, expires_at=expires_at))
    return secret


def holder(db: Session, secret: str) -> User | None:
    return db.scalar(_HOLDER, {"hash": digest(secret), "now": now()})


def sign_out(db: Session, secret: str) -> None:
    db.execute(delete(SignIn).where(SignIn.secret_hash == digest(secret)))


def csrf_token(secret: str) -> str:
    """What a page must send back with each change. Only the cookie's holder can know it."""
    return digest(f"csrf {secret}")


def change_password_and_commit(
    db: Session, user: User, current: str, new: str, address: str, keep_session: str
) -> None:
    if _proven_and_commit(db, user.name, current, address) is None:
        raise Forbidden("The current password is wrong. Type it again, or ask an admin to reset it.")
    users.set_password(db, user, new, keep_session, by=user)
    db.commit()


def _proven_and_commit(db: Session, name: str, password: str, address: str) -> User | None:
    throttle.count_attempt_and_commit(db, users.fold(name), address)
    user = users.find(db, name)
    if not passwords.matches(user.password_hash if user else None, password) or not user or user.disabled:
        return None
    throttle.forgive(db, user.folded_name, address)
    db.commit()
    return user
