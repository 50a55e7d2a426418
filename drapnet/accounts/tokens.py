"""API tokens. A token is shown once, and acts with its account's role."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.accounts.secrets import digest, new_secret
from drapnet.errors import NotFound
from drapnet.store.tables.accounts import Token, User

PREFIX = "drapnet_"

_HOLDER = select(User).join(Token).where(Token.secret_hash == bindparam("hash"), ~User.disabled)


def create(db: Session, user: User, label: str = "", by: User | None = None) -> tuple[Token, str]:
    """The stored token and its secret."""
    secret = PREFIX + new_secret()
    token = Token(secret_hash=digest(secret), user_id=user.id, label=label)
    db.add(token)
    db.flush()
    audit.record(db, by, "token_create", account=user.name, token=token.id)
    return token, secret


def holder(db: Session, secret: str) -> User | None:
    return db.scalar(_HOLDER, {"hash": digest(secret)})


def listing(db: Session) -> list[tuple[Token, User]]:
    rows = db.execute(select(Token, User).join(User).order_by(User.folded_name, Token.created_at))
    return [(token, user) for token, user in rows]


def revoke(db: Session, token_id: str, by: User | None = None) -> None:
    token = db.get(Token, token_id, with_for_update=True)
    if token is None:
        raise NotFound("No token has that id. `drapnet tokens list` shows them all.")
    db.delete(token)
    audit.record(db, by, "token_revoke", account=db.get_one(User, token.user_id).name, token=token.id)


def revoke_all(db: Session, user: User) -> None:
    for token_id in db.scalars(select(Token.id).filter_by(user_id=user.id)).all():
        revoke(db, token_id)
