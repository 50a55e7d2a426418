"""What a route needs and who may call it, each named once.

Dependencies that do no I/O are `async`, which spares them a trip to the thread pool.
"""

import hmac
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, TypeVar
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.orm import Session

from drapnet.accounts import roles, sessions, tokens
from drapnet.errors import Forbidden, NotSignedIn
from drapnet.reading_room import access
from drapnet.settings import Settings
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case

T = TypeVar("T")

SESSION_COOKIE = "drapnet_session"
CSRF_HEADER = "X-CSRF-Token"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")

_bearer = HTTPBearer(auto_error=False, description="From `drapnet tokens create NAME`.")
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _settings(request: Request) -> Settings:
    return request.app.state.site.settings


async def _session(request: Request) -> AsyncIterator[Session]:
    """Whatever the route did not commit is rolled back."""
    with request.app.state.site.session() as db:
        yield db


SettingsDep = Annotated[Settings, Depends(_settings)]
SessionDep = Annotated[Session, Depends(_session, scope="function")]


async def look_up(db: Session, query: Callable[..., T], *arguments: object) -> T:
    """Run a short read. SQLite answers one at once, which costs less than a trip to the thread pool."""
    if site_of(db).engine.name == "sqlite":
        return query(db, *arguments)
    return await run_in_threadpool(query, db, *arguments)


async def same_origin(request: Request) -> None:
    """Refuse a request that another site's page made a browser send."""
    if fetched_from := request.headers.get("sec-fetch-site"):
        foreign = fetched_from not in ("same-origin", "none")
    else:
        origin = request.headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2] != urlsplit(str(request.url)).netloc
    if foreign:
        raise Forbidden("This request came from another site. Use DRAPNet's own page, or an API token.")


def csrf_token(request: Request) -> str:
    """For a page to send back in the X-CSRF-Token header."""
    secret = request.cookies.get(SESSION_COOKIE)
    return sessions.csrf_token(secret) if secret else ""


def over_https(request: Request) -> bool:
    return request.url.scheme == "https"


def set_session_cookie(request: Request, response: Response, secret: str) -> None:
    response.set_cookie(SESSION_COOKIE, secret, httponly=True, secure=over_https(request))


def client_address(request: Request) -> str:
    return request.client.host if request.client else ""


async def _visitor(request: Request, db: SessionDep, bearer: _Bearer) -> User | None:
    if bearer:
        return await look_up(db, tokens.holder, bearer.credentials)
    secret = request.cookies.get(SESSION_COOKIE)
    user = await look_up(db, sessions.holder, secret) if secret else None
    if user and request.method not in SAFE_METHODS:
        sent = request.headers.get(CSRF_HEADER, "")
        if not hmac.compare_digest(sent.encode(), csrf_token(request).encode()):
            raise Forbidden(f"The {CSRF_HEADER} header is missing or stale. Reload the page and try again.")
    return user


async def _user(request: Request, db: SessionDep, bearer: _Bearer) -> User:
    visitor = await _visitor(request, db, bearer)
    if visitor is None:
        raise NotSignedIn("Sign in, or send a valid token as `Authorization: Bearer TOKEN`.")
    return visitor


UserDep = Annotated[User, Depends(_user)]


def _who_may(ability: roles.Ability) -> Callable[[User], Awaitable[User]]:
    async def check(user: UserDep) -> User:
        roles.require(user, ability)
        return user

    return check


StaffDep = Annotated[User, Depends(_who_may("use_pages"))]
CommenterDep = Annotated[User, Depends(_who_may("give_feedback"))]
RerunnerDep = Annotated[User, Depends(_who_may("rerun"))]
ReaderDep = Annotated[User, Depends(_who_may("vote"))]
SenderDep = Annotated[User, Depends(_who_may("send_to_pacs"))]
SeniorDep = Annotated[User, Depends(_who_may("settle"))]
ConfirmerDep = Annotated[User, Depends(_who_may("confirm"))]
LaboratoryDep = Annotated[User, Depends(_who_may("load_results"))]
EvidenceDep = Annotated[User, Depends(_who_may("see_evidence"))]
FollowerDep = Annotated[User, Depends(_who_may("follow_changes"))]
MonitorDep = Annotated[User, Depends(_who_may("monitor"))]
AdminDep = Annotated[User, Depends(_who_may("administer"))]


async def _case(case_id: str, user: UserDep, db: SessionDep) -> Case:
    return await look_up(db, access.case_for, user, case_id)


CaseDep = Annotated[Case, Depends(_case)]
"""The path's `{case_id}`, if the caller may know of it."""
