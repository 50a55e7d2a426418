"""The site's evidence, the list of reader studies, and the page on which a study's cases are read."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.deps import EvidenceDep, ReaderDep, StaffDep
from app.web.pages.rendering import render
from app.web.pages.viewer import HEAT
from drapnet.imaging.windows import WINDOWS

router = APIRouter()


@router.get("/ui/evidence")
def evidence_page(request: Request, user: EvidenceDep) -> HTMLResponse:
    return render(request, "validation/evidence.html", user)


@router.get("/ui/reader-studies")
def studies_page(request: Request, user: StaffDep) -> HTMLResponse:
    return render(request, "validation/studies.html", user)


@router.get("/ui/reader-studies/{study_id}")
def study_reading_page(request: Request, user: ReaderDep, study_id: str) -> HTMLResponse:
    return render(request, "validation/reading.html", user, study_id=study_id, heat=HEAT, windows=WINDOWS)
