"""A case's pictures, drawn from its stored slices and heat grids when they are asked for.

The caller checks who asks.
"""

import math
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from sqlalchemy import Select, bindparam, select
from sqlalchemy.orm import Session

from drapnet.cases.pixels import case_prefix, load_pixels
from drapnet.diagnosis.finding import explained_disease
from drapnet.errors import NotFound
from drapnet.imaging import heatmap, masks
from drapnet.imaging.crop import Crop
from drapnet.jobs import job_queue
from drapnet.labels import DISEASES, Label
from drapnet.store.site import site_of
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.results import Result, SliceResult

Method = Literal["gradcam", "gradcam++", "layercam"]
LibraryMethod = Literal["gradcam++", "layercam"]
EXPLAIN = "explain"

_SLICE = select(Slice).where(Slice.case_id == bindparam("case"), Slice.index == bindparam("index"))
_LAYERS = (
    select(Slice.id, Slice.rows, Slice.columns, SliceResult.crop)
    .outerjoin(
        SliceResult, (SliceResult.slice_id == Slice.id) & (SliceResult.result_id == bindparam("result"))
    )
    .where(Slice.case_id == bindparam("case"))
    .order_by(Slice.index)
)
_HEAT = _LAYERS.add_columns(SliceResult.heat, Result.label, Result.probabilities).join_from(
    Slice, Result, Result.id == bindparam("result")
)
_MASKS = _LAYERS.add_columns(SliceResult.mask)
_HEAT_OF_SLICE, _MASK_OF_SLICE = (every.where(Slice.index == bindparam("index")) for every in (_HEAT, _MASKS))


class ExplainPayload(TypedDict):
    result: str
    slice: str
    method: LibraryMethod
    blob: str


@dataclass(frozen=True)
class Pending:
    """A worker is computing the heat."""

    job_id: str


class HeatGrid(BaseModel):
    crop: tuple[int, int, int, int] = Field(description="top, left, height, width: what the grid covers.")
    size: int
    grid: str = Field(description="Base64 of size×size bytes, row by row.")


class OpacityGrid(BaseModel):
    crop: tuple[int, int, int, int] = Field(description="top, left, height, width: what the grid covers.")
    size: int
    runs: list[int] = Field(
        description="The size×size cells, row by row: so many without opacity, so many with, and so on."
    )


def raw_pixels(db: Session, case: Case, index: int) -> bytes:
    return load_pixels(site_of(db).blobs, _slice(db, case, index)).astype("<i2", copy=False).tobytes()


def image_png(db: Session, case: Case, index: int) -> bytes:
    return heatmap.png(_grey(db, _slice(db, case, index)))


def overlay_of(db: Session, case: Case, stored: Slice) -> NDArray[np.uint8]:
    """(rows, columns, 3) RGB, with the heat that explains the case's label."""
    layer = _layer(db, _HEAT_OF_SLICE, case, stored.index)
    return heatmap.overlay(_grey(db, stored), _heat(layer, layer.heat, None))


def mask_of(db: Session, case: Case, index: int) -> NDArray[np.uint8]:
    """(rows, columns) of `masks.OUTSIDE`, `LUNG` and `OPACITY`, by the case's newest result."""
    layer = _layer(db, _MASK_OF_SLICE, case, index)
    return masks.mask_picture(layer.mask, layer.crop and Crop(*layer.crop), (layer.rows, layer.columns))


def mask_png(db: Session, case: Case, index: int) -> bytes:
    _require_masks(case)
    return heatmap.png(mask_of(db, case, index))


def opacity_grids(db: Session, case: Case) -> list[OpacityGrid | None]:
    """Every slice's opacities, from head to feet."""
    _require_masks(case)
    layers = _layers(db, _MASKS, case)
    return [_opacity_grid(masks.unpack_mask(one.mask), one.crop) if one.mask else None for one in layers]


def heat_png_and_commit(
    db: Session, case: Case, index: int, label: Label | None, method: Method, overlay: bool
) -> bytes | Pending:
    """The heat alone, or blended over the slice. A slice with no lung has none."""
    layer = _layer(db, _HEAT_OF_SLICE, case, index)
    grids = layer.heat
    if grids and method != "gradcam":
        grids = _library_grids_and_commit(db, case, layer.id, method)
    if isinstance(grids, Pending):
        return grids
    heat = _heat(layer, grids, label)
    return heatmap.png(heatmap.overlay(_grey(db, _slice(db, case, index)), heat) if overlay else heat)


def heat_grids(db: Session, case: Case, label: Label | None) -> list[HeatGrid | None]:
    """Every slice's grid, from head to feet."""
    found: list[HeatGrid | None] = []
    for layer in _layers(db, _HEAT, case):
        if layer.heat:
            grid = _grid(layer, layer.heat, label)
            found.append(
                HeatGrid(crop=tuple(layer.crop), size=len(grid), grid=b64encode(grid.tobytes()).decode())
            )
        else:
            found.append(None)
    return found


def _layers(db: Session, query: Select[*tuple[Any, ...]], case: Case, **more: int) -> Sequence[Any]:
    """What the case's newest result lays over its slices."""
    return db.connection().execute(query, {"case": case.id, "result": case.result_id, **more}).all()


def _layer(db: Session, query: Select[*tuple[Any, ...]], case: Case, index: int) -> Any:
    if found := _layers(db, query, case, index=index):
        return found[0]
    raise _no_such_slice(case)


def _require_masks(case: Case) -> None:
    if case.finding is None:
        raise NotFound("This result is from an earlier version, and has no outlines. Run the case again.")


def _opacity_grid(grid: NDArray[np.uint8], crop: list[int]) -> OpacityGrid | None:
    changes = np.flatnonzero(np.diff(grid.ravel() == masks.OPACITY, prepend=False))
    if not len(changes):
        return None
    runs = np.diff(changes, prepend=0, append=grid.size)
    return OpacityGrid(crop=tuple(crop), size=len(grid), runs=runs.tolist())


def _library_grids_and_commit(
    db: Session, case: Case, slice_id: str, method: LibraryMethod
) -> bytes | Pending:
    key = f"{case_prefix(case.id)}/{method.replace('+', 'p')}-{case.result_id}-{slice_id}"
    try:
        return site_of(db).blobs.read(key)
    except FileNotFoundError:
        payload = ExplainPayload(result=case.result_id, slice=slice_id, method=method, blob=key)
        return Pending(job_queue.ensure_and_commit(db, EXPLAIN, job_queue.HEATMAPS, payload, key).id)


def _heat(layer: Any, grids: bytes | None, label: Label | None) -> NDArray[np.uint8]:
    shape = (layer.rows, layer.columns)
    if not grids:
        return np.zeros(shape, np.uint8)
    return heatmap.heat_picture(_grid(layer, grids, label), Crop(*layer.crop), shape)


def _grid(layer: Any, grids: bytes, label: Label | None) -> NDArray[np.uint8]:
    disease = explained_disease(label or layer.label, layer.probabilities)
    side = math.isqrt(len(grids) // len(DISEASES))
    return np.frombuffer(grids, np.uint8).reshape(len(DISEASES), side, side)[DISEASES.index(disease)]


def _grey(db: Session, stored: Slice) -> NDArray[np.uint8]:
    return heatmap.display(load_pixels(site_of(db).blobs, stored), stored.units == "hounsfield")


def _slice(db: Session, case: Case, index: int) -> Slice:
    if stored := db.scalar(_SLICE, {"case": case.id, "index": index}):
        return stored
    raise _no_such_slice(case)


def _no_such_slice(case: Case) -> NotFound:
    return NotFound(f"There is no such slice. This case has slices 0 to {case.slice_count - 1}.")
