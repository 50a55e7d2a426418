"""A case's slices and heatmaps."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BeforeValidator

from app.web.deps import CaseDep, SessionDep, UserDep
from app.web.errors import Problem
from app.web.waiting import Seconds, WaiterDep
from drapnet.cases import images
from drapnet.files.limits import MAX_FRAMES
from drapnet.jobs import job_queue
from drapnet.labels import Label
from drapnet.reading_room import access

router = APIRouter(prefix="/cases/{case_id}", tags=["images"])

PNG, RAW = "image/png", "application/octet-stream"
PICTURE: dict[int | str, dict[str, Any]] = {200: {"content": {PNG: {}}}}
HEAT = PICTURE | {202: {"model": Problem, "description": "A worker is still computing it. Ask again."}}


def _as_spelt_here(method: str) -> str:
    """Accept `Grad-CAM++` too, even once a URL has turned its plus signs into spaces."""
    return re.sub("(  |pp|plusplus)$", "++", re.sub("[-_]", "", method.lower()))


Index = Annotated[int, Path(ge=0, le=MAX_FRAMES, description="From 0 at the head.")]
Explained = Annotated[
    Label | None, Query(description="By default the case's. HC means the likeliest disease.")
]
Method = Annotated[images.Method, BeforeValidator(_as_spelt_here), Query()]


def _heat_picture(overlay: bool) -> Any:
    async def draw(
        index: Index,
        user: UserDep,
        case: CaseDep,
        db: SessionDep,
        waiter: WaiterDep,
        label: Explained = None,
        method: Method = "gradcam",
        wait: Seconds = 30,
    ) -> Response:
        def png() -> bytes | images.Pending:
            access.view_model_pictures_and_commit(db, user, case)
            return images.heat_png_and_commit(db, case, index, label, method, overlay)

        drawn = await run_in_threadpool(png)
        if isinstance(drawn, images.Pending):
            job_id = drawn.job_id
            if await waiter.until(db, job_id, wait, lambda: job_queue.is_done(db, job_id), bool):
                drawn = await run_in_threadpool(png)
        if isinstance(drawn, images.Pending):
            return JSONResponse({"detail": "A worker is computing it. Ask again."}, 202, {"Retry-After": "1"})
        return Response(drawn, media_type=PNG)

    return Depends(draw)


@router.get("/slices/{index}/heatmap.png", response_class=Response, responses=HEAT)
async def heatmap(picture: Annotated[Response, _heat_picture(overlay=False)]) -> Response:
    """8-bit grey, of the image's size and orientation, on one scale for all slices."""
    return picture


@router.get("/slices/{index}/overlay.png", response_class=Response, responses=HEAT)
async def overlay(picture: Annotated[Response, _heat_picture(overlay=True)]) -> Response:
    """The heatmap in colour, blended over the image."""
    return picture


@router.get("/slices/{index}/image.png", response_class=Response, responses=PICTURE)
def image(index: Index, user: UserDep, case: CaseDep, db: SessionDep) -> Response:
    """The upright slice in 8-bit grey: a lung window, if it has Hounsfield units."""
    access.view_pixels_and_commit(db, user, case)
    return Response(images.image_png(db, case, index), media_type=PNG)


@router.get("/slices/{index}/mask.png", response_class=Response, responses=PICTURE)
def mask(index: Index, user: UserDep, case: CaseDep, db: SessionDep) -> Response:
    """8-bit grey, of the image's size: 0 outside the lungs, 100 on clear lung and 255 on opacity."""
    access.view_model_pictures_and_commit(db, user, case)
    return Response(images.mask_png(db, case, index), media_type=PNG)


@router.get("/slices/{index}/pixels", response_class=Response, responses={200: {"content": {RAW: {}}}})
def pixels(index: Index, user: UserDep, case: CaseDep, db: SessionDep) -> Response:
    """The stored values: little-endian int16, row by row."""
    access.view_pixels_and_commit(db, user, case)
    return Response(images.raw_pixels(db, case, index), media_type=RAW)


@router.get("/heat")
def heat(
    user: UserDep, case: CaseDep, db: SessionDep, label: Explained = None
) -> list[images.HeatGrid | None]:
    """All slices' Grad-CAM grids, for a viewer to draw. A slice with no lung has none."""
    access.view_model_pictures_and_commit(db, user, case)
    return images.heat_grids(db, case, label)


@router.get("/masks")
def masks(user: UserDep, case: CaseDep, db: SessionDep) -> list[images.OpacityGrid | None]:
    """All slices' opacities, for a viewer to outline. A slice with no opacity has none."""
    access.view_model_pictures_and_commit(db, user, case)
    return images.opacity_grids(db, case)
