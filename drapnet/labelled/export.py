"""Write the final labels as a data set that `drapnet train` reads, with nothing that names a patient."""

import csv
import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases.locking import is_deleted
from drapnet.cases.pixels import load_pixels
from drapnet.errors import Refused
from drapnet.imaging.heatmap import png
from drapnet.labelled.blanking import AIR, blanked
from drapnet.labelled.final_labels import final_labels
from drapnet.labelled.holdout import Placed, split_and_commit
from drapnet.labelled.outlines import filled
from drapnet.model.cores import on_cores
from drapnet.store.blobs import Blobs
from drapnet.store.site import Site, site_of

MANIFEST = "manifest.csv"
COLUMNS = ("file", "label", "patient", "source", "split", "lesion_mask", "note", "patterns")
TOGETHER = 100
"""Cases that are logged in one transaction, and then written side by side."""


@dataclass
class Exported:
    cases: Counter[str] = field(default_factory=Counter)
    """By label."""
    slices: int = 0
    unpicked: int = 0
    """Final cases left out, because readers overruled the model and picked no slice."""
    unnamed: int = 0
    """Cases whose files name no patient. Each study of them has a pseudonym of its own."""


class Plan(NamedTuple):
    case: Placed
    pseudonym: str
    first_number: int
    """A patient's slices are numbered through all their cases."""


def export_and_commit(db: Session, folder: Path, on_case: Callable[[], object] = lambda: None) -> Exported:
    """The holdout is the `test` split. The manifest is written last."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refused(f"{folder} already holds something. Export to a new or empty folder.")
    finals = list(final_labels(db))
    done = Exported(unpicked=sum(not final.slices for final in finals))
    placed = split_and_commit(db, [final for final in finals if final.slices])
    planned, rows = _planned(placed), []
    for start in range(0, len(planned), TOGETHER):
        batch = planned[start : start + TOGETHER]
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Logged first, so that an export that is interrupted leaves no picture that the log lacks.
        for plan in batch:
            audit.record(db, None, "export", plan.case.final.case_id)
        db.commit()
        written = on_cores(partial(_write_case, site_of(db).blobs, folder), batch)
        for (case, _, _), own in zip(batch, written, strict=True):
            if own is None:
                _require_deleted(site_of(db), case.final.case_id)
            else:
                rows += own
                done.cases[case.final.label] += 1
                done.unnamed += case.final.patient is None
            on_case()
    if not rows:
        raise Refused(_why_nothing(done))
    done.slices = len(rows)
    with (folder / MANIFEST).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(sorted(rows, key=lambda row: row["file"]))
    return done


def _planned(placed: Sequence[Placed]) -> list[Plan]:
    """A pseudonym comes from the random id of a patient's first case: a hash of an ID could be guessed."""
    pseudonyms: dict[str, str] = {}
    numbered: Counter[str] = Counter()
    plans = []
    for case in sorted(placed, key=lambda case: case.final.case_id):
        new = hashlib.sha256(f"pseudonym {case.final.case_id}".encode()).hexdigest()[:16]
        plans.append(Plan(case, pseudonyms.setdefault(case.patient, f"p{new}"), numbered[case.patient] + 1))
        numbered[case.patient] += len(case.final.slices)
    return plans


def _write_case(blobs: Blobs, folder: Path, plan: Plan) -> list[dict[str, str]] | None:
    """The manifest's rows, or None where the case's pixels are gone."""
    final, rows = plan.case.final, []
    try:
        pixels = [load_pixels(blobs, one) for one in final.slices]
    except FileNotFoundError:
        return None
    for number, (one, values) in enumerate(zip(final.slices, pixels, strict=True), plan.first_number):
        name, hounsfield = f"{plan.pseudonym}/{number:04}.png", one.units == "hounsfield"
        row = {
            "file": f"{final.label}/{name}",
            "label": final.label,
            "patient": plan.pseudonym,
            "source": "site",
            "split": "test" if plan.case.side == "holdout" else "train",
            "note": "" if final.patient else "patient unknown",
            "patterns": " ".join(final.patterns),
        }
        _write(folder / row["file"], _unsigned(blanked(values, hounsfield), hounsfield))
        if outlines := final.outlines.get(one.id):
            row["lesion_mask"] = f"masks/{name}"
            _write(folder / row["lesion_mask"], filled(outlines, values.shape))
        rows.append(row)
    return rows


def _require_deleted(site: Site, case_id: str) -> None:
    """A case that is deleted during the export is passed over. Any other loss of pixels stops it."""
    if not is_deleted(site, case_id):
        raise Refused(
            f"The pixels of case {case_id} are not in storage. Export again if it has just had a late "
            "slice; otherwise restore them or delete the case."
        )


def _unsigned(pixels: NDArray[np.int16], hounsfield: bool) -> NDArray[Any]:
    """Hounsfield units plus 1024 at 16 bits, which the reader knows again. Grey keeps all its levels."""
    if hounsfield:
        return pixels.clip(AIR).view(np.uint16) + np.uint16(-AIR)
    wide = pixels.astype(np.int32)
    wide -= min(wide.min(), 0)
    return wide.astype(np.uint8 if wide.max() <= 255 else np.uint16)


def _write(path: Path, picture: NDArray[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(png(picture))


def _why_nothing(done: Exported) -> str:
    if done.unpicked:
        return "Nothing to export: readers overruled the model on every final case, and picked no slice."
    return "Nothing to export: no case has a final label yet. Sample cases never count."
