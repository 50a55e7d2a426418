"""The admin's page for retraining and model versions."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.deps import AdminDep
from app.web.pages.rendering import render

router = APIRouter()


@router.get("/ui/admin/models")
def models_page(request: Request, user: AdminDep) -> HTMLResponse:
    return render(request, "admin/models.html", user)
