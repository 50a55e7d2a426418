"""Create and change accounts. Each function commits."""

import unicodedata

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet.accounts import roles
from drapnet.accounts.passwords import hash_password
from drapnet.accounts.secrets import digest
from drapnet.errors import Conflict, NotFound, Refused
from drapnet.store.tables.accounts import Role, SignIn, SignInAttempt, User

LONGEST_NAME = 64


def fold(name: str) -> str:
    """Names that differ only in case or in spaces around them are one name."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def find(db: Session, name: str) -> User | None:
    return db.scalar(select(User).where(User.folded_name == fold(name)))


def named(db: Session, name: str) -> User:
    if user := find(db, name):
        return user
    raise NotFound("No account has that name. `drapnet users list` shows them all.")


def everyone(db: Session) -> list[User]:
    return list(db.scalars(select(User).order_by(User.folded_name)))


def add(db: Session, name: str, role: Role, password: str | None = None) -> User:
    """An account without a password can use tokens, and can't sign in."""
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable() and name.strip(".")) or "/" in name:
        raise Refused(f"A name needs 1 to {LONGEST_NAME} printable characters, and no slash. Choose another.")
    password_hash = None if password is None else hash_password(password)
    user = User(name=name, folded_name=fold(name), role=role, password_hash=password_hash)
    db.add(user)
    try:
        db.commit()
    except IntegrityError:
        db.rollback()
        raise Conflict("An account with that name exists already. Choose another name.") from None
    return user


def change(db: Session, user: User, role: Role | None = None, disabled: bool | None = None) -> User:
    """A disabled account's sessions end, and its tokens stop working until it is enabled again."""
    administering = roles.able_to("administer")
    admins = db.scalars(
        select(User.id).where(User.role.in_(administering), ~User.disabled).with_for_update()
    ).all()
    if admins == [user.id] and (disabled or role not in (None, *administering)):
        db.rollback()
        raise Conflict("This is the only admin. Make another admin first.")
    user.role = role or user.role
    if disabled is not None:
        user.disabled = disabled
    if disabled:
        db.execute(delete(SignIn).where(SignIn.user_id == user.id))
    db.commit()
    return user


def set_password(db: Session, user: User, password: str, keep_session: str = "") -> None:
    """Also ends the account's other sessions, and lifts its sign-in throttle."""
    user.password_hash = hash_password(password)
    db.execute(delete(SignIn).where(SignIn.user_id == user.id, SignIn.secret_hash != digest(keep_session)))
    db.execute(delete(SignInAttempt).where(SignInAttempt.name_hash == digest(user.folded_name)))
    db.commit()
