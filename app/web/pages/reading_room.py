"""The worklist and the upload page."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.deps import SettingsDep, StaffDep
from app.web.pages.rendering import render
from drapnet.files.limits import MAX_BYTES, MAX_FILES
from drapnet.labels import CAUSES
from drapnet.reading_room import permissions

router = APIRouter()

_LIMITS = {"max_bytes": MAX_BYTES, "max_files": MAX_FILES}


@router.get("/")
def worklist_page(request: Request, user: StaffDep, settings: SettingsDep) -> HTMLResponse:
    blind = permissions.reads_blind(user, settings)
    return render(request, "worklist.html", user, limits=_LIMITS, causes=CAUSES, blind=blind)


@router.get("/ui/upload")
def upload_page(request: Request, user: StaffDep) -> HTMLResponse:
    return render(request, "upload.html", user, limits=_LIMITS)
