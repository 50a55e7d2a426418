"""API tokens. A token is shown once, and acts with its account's role."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from drapnet.accounts.secrets import digest, new_secret
from drapnet.errors import NotFound
from drapnet.store.tables.accounts import Token, User

PREFIX = "drapnet_"

_HOLDER = select(User).join(Token).where(Token.secret_hash == bindparam("hash"), ~User.disabled)


def create(db: Session, user: User, label: str = "") -> tuple[Token, str]:
    """The stored token and its secret. Commits."""
    secret = PREFIX + new_secret()
    token = Token(secret_hash=digest(secret), user_id=user.id, label=label)
    db.add(token)
    db.commit()
    return token, secret


def holder(db: Session, secret: str) -> User | None:
    return db.scalar(_HOLDER, {"hash": digest(secret)})


def listing(db: Session) -> list[tuple[Token, User]]:
    rows = db.execute(select(Token, User).join(User).order_by(User.folded_name, Token.created_at))
    return [(token, user) for token, user in rows]


def revoke(db: Session, token_id: str) -> None:
    """Commits."""
    token = db.get(Token, token_id)
    if token is None:
        raise NotFound("No token has that id. `drapnet tokens list` shows them all.")
    db.delete(token)
    db.commit()
