"""The one-time link that creates a site's first admin."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from drapnet.accounts import users
from drapnet.accounts.secrets import digest, new_secret
from drapnet.errors import Forbidden
from drapnet.store.tables.accounts import SetUpLink, User
from drapnet.store.tables.base import now

LASTS = timedelta(days=1)


def needed(db: Session) -> bool:
    return db.scalar(select(User.id).where(users.LOCAL_ADMIN).limit(1)) is None


def new_link_and_commit(db: Session, site_url: str) -> str | None:
    """None once there is an admin. The secret is in the fragment, which no server logs."""
    if not needed(db):
        return None
    secret = new_secret()
    db.add(SetUpLink(secret_hash=digest(secret), expires_at=now() + LASTS))
    db.commit()
    return f"{site_url.rstrip('/')}/set-up#{secret}"


def create_admin(db: Session, secret: str, name: str, password: str) -> User:
    """Use up every link. A refused name or password leaves them as they were."""
    links = db.scalars(delete(SetUpLink).where(SetUpLink.expires_at > now()).returning(SetUpLink.secret_hash))
    if digest(secret) not in links.all() or not needed(db):
        raise Forbidden(
            "This link was used, has expired or is incomplete. Sign in, or, if there is no admin yet, "
            "start `drapnet serve` again for a new link."
        )
    return users.add(db, name, "admin", password)
