"""Signing in and out, and the admin's control of accounts and tokens."""

from datetime import datetime

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from app.web.deps import (
    SESSION_COOKIE,
    AdminDep,
    SessionDep,
    UserDep,
    client_address,
    same_origin,
    set_session_cookie,
)
from drapnet.accounts import sessions, set_up, tokens, users
from drapnet.store.tables.accounts import Role, Token, User

router = APIRouter(tags=["accounts"])


class Account(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str
    role: Role
    disabled: bool
    issuer: str | None = Field(
        description="The sign-on provider that it signs in with. Null for a local account."
    )
    created_at: datetime


class Credentials(BaseModel):
    name: str
    password: str


class FirstAdmin(Credentials):
    token: str = Field(description="What follows the # in the link that `drapnet serve` printed.")


class SignedIn(BaseModel):
    name: str
    role: Role
    csrf_token: str = Field(description="Send it as X-CSRF-Token with every request that changes something.")


class PasswordChange(BaseModel):
    current: str
    new: str


class NewPassword(BaseModel):
    password: str


class NewAccount(BaseModel):
    name: str
    role: Role
    password: str | None = None


class AccountChange(BaseModel):
    role: Role | None = None
    disabled: bool | None = None
    expected_role: Role | None = Field(None, description="If the account has another role by now: 409.")


class TokenRequest(BaseModel):
    user: str
    label: str = Field("", max_length=200)


class TokenOut(BaseModel):
    id: str
    user: str
    label: str
    stopped: bool = Field(description="Its account is disabled.")
    created_at: datetime
    token: str | None = Field(None, description="The secret, shown only when it is made.")

    @classmethod
    def of(cls, token: Token, user: User, secret: str | None = None) -> "TokenOut":
        return cls(
            id=token.id,
            user=user.name,
            label=token.label,
            stopped=user.disabled,
            created_at=token.created_at,
            token=secret,
        )


def _signed_in(request: Request, response: Response, user: User, secret: str) -> SignedIn:
    set_session_cookie(request, response, secret)
    return SignedIn(name=user.name, role=user.role, csrf_token=sessions.csrf_token(secret))


@router.post("/set-up", status_code=201, dependencies=[Depends(same_origin)])
def create_first_admin(form: FirstAdmin, request: Request, response: Response, db: SessionDep) -> SignedIn:
    admin = set_up.create_admin(db, form.token, form.name, form.password)
    secret = sessions.start(db, admin)
    db.commit()
    return _signed_in(request, response, admin, secret)


@router.post("/session", dependencies=[Depends(same_origin)])
def sign_in(form: Credentials, request: Request, response: Response, db: SessionDep) -> SignedIn:
    user, secret = sessions.sign_in_and_commit(db, form.name, form.password, client_address(request))
    return _signed_in(request, response, user, secret)


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response, user: UserDep, db: SessionDep) -> None:
    sessions.sign_out(db, request.cookies.get(SESSION_COOKIE, ""))
    db.commit()
    response.delete_cookie(SESSION_COOKIE)


@router.get("/account")
def my_account(user: UserDep) -> Account:
    return Account.model_validate(user)


@router.put("/account/password", status_code=204)
def change_my_password(form: PasswordChange, request: Request, user: UserDep, db: SessionDep) -> None:
    this_session = request.cookies.get(SESSION_COOKIE, "")
    sessions.change_password_and_commit(
        db, user, form.current, form.new, client_address(request), this_session
    )


@router.get("/admin/users")
def list_accounts(admin: AdminDep, db: SessionDep) -> list[Account]:
    return [Account.model_validate(user) for user in users.everyone(db)]


@router.post("/admin/users", status_code=201)
def add_account(form: NewAccount, admin: AdminDep, db: SessionDep) -> Account:
    user = users.add(db, form.name, form.role, form.password, by=admin)
    db.commit()
    return Account.model_validate(user)


@router.patch("/admin/users/{name}")
def change_account(name: str, form: AccountChange, admin: AdminDep, db: SessionDep) -> Account:
    user = users.change(db, users.named(db, name), form.role, form.disabled, admin, form.expected_role)
    db.commit()
    return Account.model_validate(user)


@router.put("/admin/users/{name}/password", status_code=204)
def reset_password(name: str, form: NewPassword, admin: AdminDep, db: SessionDep) -> None:
    """Ends the account's sessions. Its tokens go on working."""
    users.set_password(db, users.named(db, name), form.password, by=admin)
    db.commit()


@router.get("/admin/tokens")
def list_tokens(admin: AdminDep, db: SessionDep) -> list[TokenOut]:
    return [TokenOut.of(token, user) for token, user in tokens.listing(db)]


@router.post("/admin/tokens", status_code=201)
def create_token(form: TokenRequest, admin: AdminDep, db: SessionDep) -> TokenOut:
    user = users.named(db, form.user)
    token, secret = tokens.create(db, user, form.label, by=admin)
    db.commit()
    return TokenOut.of(token, user, secret)


@router.delete("/admin/tokens/{token_id}", status_code=204)
def revoke_token(token_id: str, admin: AdminDep, db: SessionDep) -> None:
    tokens.revoke(db, token_id, by=admin)
    db.commit()
