"""Setting up, signing in, changing one's password, and arriving from a RIS."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.deps import SessionDep, SettingsDep, StaffDep, UserDep
from app.web.pages.rendering import render
from drapnet.accounts import passwords, set_up

router = APIRouter()


@router.get("/set-up")
def set_up_page(request: Request, db: SessionDep) -> HTMLResponse:
    return render(request, "set-up.html", None, needed=set_up.needed(db), shortest=passwords.SHORTEST)


@router.get("/sign-in")
def sign_in_page(request: Request, db: SessionDep, settings: SettingsDep) -> HTMLResponse:
    return render(
        request, "sign-in.html", None, no_admin=set_up.needed(db), sign_on=bool(settings.oidc_issuer)
    )


@router.get("/ui/open")
def open_page(request: Request, user: StaffDep) -> HTMLResponse:
    return render(request, "open.html", user)


@router.get("/ui/password")
def password_page(request: Request, user: UserDep) -> HTMLResponse:
    return render(request, "password.html", user, shortest=passwords.SHORTEST)
