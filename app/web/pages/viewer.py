"""The viewer and the printed report."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.deps import CaseDep, StaffDep
from app.web.pages.rendering import render
from drapnet.imaging import heatmap
from drapnet.imaging.windows import WINDOWS

router = APIRouter(prefix="/ui/cases/{case_id}")

# The browser colours heat with the table that the server's overlays use.
HEAT = {"colours": heatmap.COLOURS.tobytes().hex(), "opacity": heatmap.OPACITY}


@router.get("")
def viewer_page(request: Request, user: StaffDep, case: CaseDep) -> HTMLResponse:
    return render(request, "viewer.html", user, case_id=case.id, heat=HEAT, windows=WINDOWS)


@router.get("/report")
def report_page(request: Request, user: StaffDep, case: CaseDep) -> HTMLResponse:
    return render(request, "report.html", user, case_id=case.id, heat=HEAT)
