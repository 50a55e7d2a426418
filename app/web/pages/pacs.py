"""The admin's page for DICOM peers and traffic."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.deps import AdminDep
from app.web.pages.rendering import render

router = APIRouter()


@router.get("/ui/admin/pacs")
def pacs_page(request: Request, user: AdminDep) -> HTMLResponse:
    return render(request, "admin/pacs.html", user)
