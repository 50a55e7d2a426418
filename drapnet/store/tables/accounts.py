"""Users, and the ways they prove who they are. Only hashes of secrets are kept."""

from datetime import datetime
from typing import Literal, get_args

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base, SafeText, new_id, now

Role = Literal["junior", "senior", "lead", "admin", "integration", "service"]
ROLES: tuple[Role, ...] = get_args(Role)


class User(Base):
    """An account. It is disabled and never deleted, so that its votes stay."""

    __tablename__ = "users"
    __table_args__ = (Index(None, "issuer", "subject", unique=True),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role] = mapped_column(SafeText)
    password_hash: Mapped[str | None]
    issuer: Mapped[str | None] = mapped_column(doc="The sign-on provider. Null for a local account.")
    subject: Mapped[str | None] = mapped_column(doc="Who the person is to that provider.")
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class SignIn(Base):
    """A browser's session."""

    __tablename__ = "sign_ins"

    secret_hash: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    expires_at: Mapped[datetime]


class Token(Base):
    """An API token. Revoking deletes it."""

    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    secret_hash: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    label: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=now)


class SetUpLink(Base):
    """A one-time link that creates the first admin."""

    __tablename__ = "set_up_links"

    secret_hash: Mapped[str] = mapped_column(primary_key=True)
    expires_at: Mapped[datetime]


class SignInAttempt(Base):
    """A try at a password that has not succeeded. People type passwords as names, so the name is hashed."""

    __tablename__ = "sign_in_attempts"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name_hash: Mapped[str] = mapped_column(index=True)
    address: Mapped[str] = mapped_column(index=True)
    at: Mapped[datetime] = mapped_column(default=now)
