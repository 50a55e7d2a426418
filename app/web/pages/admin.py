"""The admin's pages."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.deps import AdminDep, SettingsDep
from app.web.pages.rendering import render
from drapnet.accounts import roles

router = APIRouter()


@router.get("/ui/admin")
def dashboard_page(request: Request, user: AdminDep) -> HTMLResponse:
    return render(request, "admin/dashboard.html", user)


@router.get("/ui/admin/uploads")
def failed_uploads_page(request: Request, user: AdminDep) -> HTMLResponse:
    return render(request, "admin/uploads.html", user)


@router.get("/ui/admin/accounts")
def accounts_page(request: Request, user: AdminDep) -> HTMLResponse:
    return render(request, "admin/accounts.html", user, roles=list(roles.DESCRIPTIONS.items()))


@router.get("/ui/admin/tokens")
def tokens_page(request: Request, user: AdminDep) -> HTMLResponse:
    return render(request, "admin/tokens.html", user)


@router.get("/ui/admin/audit")
def audit_page(request: Request, user: AdminDep) -> HTMLResponse:
    return render(request, "admin/audit.html", user)


@router.get("/ui/admin/site")
def site_page(request: Request, user: AdminDep, settings: SettingsDep) -> HTMLResponse:
    return render(request, "admin/site.html", user, settings=settings)
