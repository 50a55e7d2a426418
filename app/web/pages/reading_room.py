"""The worklist, the upload page, the viewer and the report."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.deps import CaseDep, StaffDep
from app.web.pages.rendering import render
from drapnet.files.limits import MAX_BYTES, MAX_FILES
from drapnet.imaging import heatmap

router = APIRouter()

# The browser colours heat with the table that the server's overlays use.
_HEAT = {"colours": heatmap.COLOURS.tobytes().hex(), "opacity": heatmap.OPACITY}
_LIMITS = {"max_bytes": MAX_BYTES, "max_files": MAX_FILES}


@router.get("/")
def worklist_page(request: Request, user: StaffDep) -> HTMLResponse:
    return render(request, "worklist.html", user, limits=_LIMITS)


@router.get("/ui/upload")
def upload_page(request: Request, user: StaffDep) -> HTMLResponse:
    return render(request, "upload.html", user, limits=_LIMITS)


@router.get("/ui/cases/{case_id}")
def viewer_page(request: Request, user: StaffDep, case: CaseDep) -> HTMLResponse:
    return render(request, "viewer.html", user, case_id=case.id, heat=_HEAT)


@router.get("/ui/cases/{case_id}/report")
def report_page(request: Request, user: StaffDep, case: CaseDep) -> HTMLResponse:
    return render(request, "report.html", user, case_id=case.id, heat=_HEAT)
