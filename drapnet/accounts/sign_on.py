"""The account of someone whom the sign-on provider vouches for."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.accounts import tokens, users
from drapnet.errors import Forbidden
from drapnet.settings import Settings
from drapnet.store.tables.accounts import Role, User

_WIDEST_FIRST: tuple[Role, ...] = ("lead", "senior", "admin", "junior")
_NAME_CLAIMS = ("preferred_username", "name", "email", "sub")
_ROOM_FOR_A_NUMBER = 8


@dataclass(frozen=True)
class Person:
    """Only the issuer and the subject say who this is. A name can be chosen, changed and reused."""

    issuer: str
    subject: str
    claims: Mapping[str, Any]


def claim_at(claims: Mapping[str, Any], path: str) -> Any:
    """The claim of this very name, or else a nested one, such as `realm_access.roles`."""
    if path in claims:
        return claims[path]
    outer, _, inner = path.partition(".")
    return claim_at(claims[outer], inner) if inner and isinstance(claims.get(outer), Mapping) else None


def role_from(claims: Mapping[str, Any], settings: Settings) -> Role | None:
    """Someone who is both a senior and an admin is a lead."""
    claim = claim_at(claims, settings.oidc_roles_claim)
    values = claim if isinstance(claim, list) else [claim]
    given = {role for value, role in settings.oidc_roles.items() if value in values}
    if {"senior", "admin"} <= given:
        return "lead"
    return next((role for role in _WIDEST_FIRST if role in given), None)


def account_and_commit(db: Session, person: Person, settings: Settings) -> User:
    """The person's account, with the role that the provider gives them now. Without one, they get none."""
    role = role_from(person.claims, settings)
    theirs = select(User).filter_by(issuer=person.issuer, subject=person.subject)
    user = db.scalar(theirs.with_for_update())
    if role is None:
        if user:
            users.end_sessions(db, user)
            tokens.revoke_all(db, user)
        db.commit()
        raise Forbidden("Your hospital account has no role in DRAPNet. Ask your IT team for one.")
    if user is None:
        user = users.add(db, _free_name(db, person), role)
        user.issuer, user.subject = person.issuer, person.subject
    elif user.disabled:
        raise Forbidden("Your DRAPNet account is disabled. Ask an admin to enable it.")
    users.set_role(db, user, role)
    db.commit()
    return user


def _free_name(db: Session, person: Person) -> str:
    offered = (person.claims.get(claim) for claim in _NAME_CLAIMS)
    longest = users.LONGEST_NAME - _ROOM_FOR_A_NUMBER
    tidied = (" ".join(one.replace("/", " ")[:longest].split()) for one in offered if isinstance(one, str))
    name = next(filter(users.is_a_name, tidied), "reader")
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(one for one in itertools.chain([name], numbered) if users.find(db, one) is None)
