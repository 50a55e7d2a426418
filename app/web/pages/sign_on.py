"""The way to the sign-on provider, and the way back."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from app.web.deps import SessionDep, SettingsDep, over_https, set_session_cookie
from app.web.pages.rendering import render
from drapnet.accounts import provider, sessions, sign_on
from drapnet.accounts.secrets import new_secret
from drapnet.errors import Forbidden
from drapnet.settings import Settings

BACK = "/sign-on/callback"
SECONDS_TO_SIGN_ON = 900

router = APIRouter()


def _back_to(request: Request, settings: Settings) -> str:
    return (settings.public_url or str(request.base_url)).rstrip("/") + BACK


def _cookie_for(state: str) -> str:
    """Each sign-on has a cookie of its own, so that two tabs can sign on at once."""
    return f"drapnet_sign_on_{state[:16]}"


@router.get("/sign-on")
def start_sign_on(request: Request, settings: SettingsDep, again: bool = False) -> Response:
    secret = new_secret()
    away = RedirectResponse(
        provider.address_to_ask(settings, secret, _back_to(request, settings), again), 303
    )
    name = _cookie_for(provider.state_of(secret))
    away.set_cookie(name, secret, SECONDS_TO_SIGN_ON, path=BACK, httponly=True, secure=over_https(request))
    return away


@router.get(BACK)
def finish_sign_on(
    request: Request, db: SessionDep, settings: SettingsDep, state: str = "", code: str = ""
) -> Response:
    secret = request.cookies.get(_cookie_for(state))
    if not secret or provider.state_of(secret) != state:
        raise Forbidden("This sign-on was not started in this browser, or it took too long. Sign on again.")
    if not code:
        raise Forbidden("The sign-on was cancelled, or the provider refused it. Sign on again.")
    person = provider.person_for(settings, secret, _back_to(request, settings), code)
    session = sessions.start(db, sign_on.account_and_commit(db, person, settings))
    db.commit()
    page = render(request, "signed-on.html", None)
    page.delete_cookie(_cookie_for(state), path=BACK)
    set_session_cookie(request, page, session)
    return page
