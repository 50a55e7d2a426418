"""Create and change accounts. The audit log notes each change, and `by` whom: no one, for a command."""

import unicodedata

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.accounts import roles, throttle
from drapnet.accounts.passwords import hash_password
from drapnet.accounts.secrets import digest
from drapnet.errors import Conflict, NotFound, Refused
from drapnet.store.tables.accounts import Role, SignIn, User

LONGEST_NAME = 64

LOCAL_ADMIN = User.role.in_(roles.able_to("administer")) & User.issuer.is_(None)
"""A site always keeps one, so that someone gets in while its sign-on provider is down."""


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


def is_a_name(name: str) -> bool:
    """It has to fit into one part of a URL's path."""
    return len(name) <= LONGEST_NAME and name.isprintable() and bool(name.strip(".")) and "/" not in name


def add(db: Session, name: str, role: Role, password: str | None = None, by: User | None = None) -> User:
    """An account without a password can use tokens, and can't sign in."""
    name = name.strip()
    if not is_a_name(name):
        raise Refused(f"A name needs 1 to {LONGEST_NAME} printable characters, and no slash. Choose another.")
    password_hash = None if password is None else hash_password(password)
    user = User(name=name, folded_name=fold(name), role=role, password_hash=password_hash)
    db.add(user)
    try:
        db.flush()
    except IntegrityError:
        db.rollback()
        raise Conflict("An account with that name exists already. Choose another name.") from None
    audit.record(db, by, "account_add", account=name, role=role)
    return user


def change(
    db: Session,
    user: User,
    role: Role | None = None,
    disabled: bool | None = None,
    by: User | None = None,
    expected_role: Role | None = None,
) -> User:
    """A disabled account's sessions end, and its tokens stop working until it is enabled again."""
    admins = db.scalars(select(User.id).where(LOCAL_ADMIN, ~User.disabled).with_for_update()).all()
    db.refresh(user, with_for_update=True)
    if expected_role not in (None, user.role):
        raise Conflict(
            f"Someone has just made this account {user.role}. Look at it again before you change it."
        )
    if admins == [user.id] and (disabled or role not in (None, *roles.able_to("administer"))):
        raise Conflict("This is the only admin with a password of this site. Make another admin first.")
    if role not in (None, user.role) and user.issuer:
        raise Conflict("This account gets its role from the sign-on provider. Change the role there.")
    if role:
        set_role(db, user, role, by)
    if disabled is not None and disabled != user.disabled:
        user.disabled = disabled
        audit.record(db, by, "account_disable" if disabled else "account_enable", account=user.name)
    if disabled:
        end_sessions(db, user)
    return user


def set_role(db: Session, user: User, role: Role, by: User | None = None) -> None:
    if role != user.role:
        audit.record(db, by, "account_role", account=user.name, was=user.role, role=role)
        user.role = role


def set_password(
    db: Session, user: User, password: str, keep_session: str = "", by: User | None = None
) -> None:
    """Also ends the account's other sessions, and lifts its sign-in throttle. Its tokens go on working."""
    if user.issuer:
        raise Conflict("This account signs on through the provider, so it has no password here.")
    user.password_hash = hash_password(password)
    end_sessions(db, user, keep_session)
    throttle.lift(db, user.folded_name)
    audit.record(db, by, "account_password", account=user.name)


def end_sessions(db: Session, user: User, keep_session: str = "") -> None:
    db.execute(delete(SignIn).where(SignIn.user_id == user.id, SignIn.secret_hash != digest(keep_session)))
