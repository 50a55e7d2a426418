"""Write the final labels as a data set that `drapnet train` reads, with nothing that names a patient."""

import csv
import hashlib
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases.pixels import load_pixels
from drapnet.errors import Refused
from drapnet.imaging.heatmap import png
from drapnet.labelled import holdout
from drapnet.labelled.blanking import AIR, blanked
from drapnet.labelled.final_labels import FinalLabel, Polygon, final_labels
from drapnet.labelled.identity import labelled_details, patients_by_case
from drapnet.store.site import site_of
from drapnet.store.tables.cases import Case, Slice

MANIFEST = "manifest.csv"
COLUMNS = ("file", "label", "patient", "source", "split", "lesion_mask", "note")
LOGGED_TOGETHER = 100


@dataclass
class Exported:
    cases: Counter[str] = field(default_factory=Counter)
    """By label."""
    slices: int = 0
    unpicked: int = 0
    """Final cases left out, because readers overruled the model and picked no slice."""
    unnamed: int = 0
    """Cases whose files name no patient. Each study of them has a pseudonym of its own."""


class Pseudonyms:
    """Made from the random id of a patient's first case: a hash of a patient id could be guessed back."""

    def __init__(self, db: Session) -> None:
        self._patients = patients_by_case(labelled_details(db))
        self._by_mark: dict[str, str] = {}

    def of(self, final: FinalLabel) -> str:
        """Copies of one image share a pseudonym too, so that no split parts them."""
        marks = [self._patients.get(final.case_id, final.study), *(one.hash for one in final.slices)]
        new = hashlib.sha256(f"pseudonym {final.case_id}".encode()).hexdigest()[:16]
        name = next((self._by_mark[mark] for mark in marks if mark in self._by_mark), f"p{new}")
        for mark in marks:
            self._by_mark.setdefault(mark, name)
        return name


def export(
    db: Session,
    folder: Path,
    held_out: Callable[[Session], Collection[str]] = holdout.held_out_and_commit,
    on_case: Callable[[], object] = lambda: None,
) -> Exported:
    """Patients with a case that is `held_out` form the `test` split. The manifest is written last."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refused(f"{folder} already holds something. Export to a new or empty folder.")
    held = held_out(db)
    done, pseudonyms = Exported(), Pseudonyms(db)
    rows: list[dict[str, str]] = []
    numbers: Counter[str] = Counter()
    tested, unlogged = set(), []
    try:
        for final in final_labels(db):
            if not final.slices:
                done.unpicked += 1
                continue
            if (pixels := _pixels(db, final)) is None:
                continue
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            patient = pseudonyms.of(final)
            unlogged.append(final.case_id)
            for one, values in zip(final.slices, pixels, strict=True):
                numbers[patient] += 1
                rows.append(_write_slice(folder, final, one, values, patient, numbers[patient]))
            if final.case_id in held:
                tested.add(patient)
            done.cases[final.label] += 1
            done.unnamed += final.patient is None
            if len(unlogged) >= LOGGED_TOGETHER:
                _log(db, unlogged)
            on_case()
    finally:
        _log(db, unlogged)
    if not rows:
        raise Refused(_why_nothing(done))
    done.slices = len(rows)
    with (folder / MANIFEST).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for row in sorted(rows, key=lambda row: row["file"]):
            writer.writerow(row | {"split": "test" if row["patient"] in tested else "train"})
    return done


def _pixels(db: Session, final: FinalLabel) -> list[NDArray[np.int16]] | None:
    """None for a case that was deleted while the export ran."""
    try:
        return [load_pixels(site_of(db).blobs, one) for one in final.slices]
    except FileNotFoundError:
        if db.get(Case, final.case_id, populate_existing=True) is None:
            return None
        raise Refused(
            f"The pixels of case {final.case_id} are not in storage. Export again if it has just had a late "
            "slice; otherwise restore them or delete the case."
        ) from None


def _write_slice(
    folder: Path, final: FinalLabel, one: Slice, pixels: NDArray[np.int16], patient: str, number: int
) -> dict[str, str]:
    name = f"{final.label}/{patient}/{number:04}.png"
    row = {"file": name, "label": final.label, "patient": patient, "source": "site"}
    hounsfield = one.units == "hounsfield"
    _write(folder / name, _unsigned(blanked(pixels, hounsfield), hounsfield))
    if outlines := final.outlines.get(one.id):
        row["lesion_mask"] = f"masks/{patient}/{number:04}.png"
        _write(folder / row["lesion_mask"], _filled(outlines, pixels.shape))
    return row | {"note": "" if final.patient else "patient unknown"}


def _unsigned(pixels: NDArray[np.int16], hounsfield: bool) -> NDArray[Any]:
    """Hounsfield units plus 1024 at 16 bits, which the reader knows again. Grey keeps all its levels."""
    wide = pixels.astype(np.int32)
    if hounsfield:
        return (wide.clip(AIR) - AIR).astype(np.uint16)
    wide -= min(wide.min(), 0)
    return wide.astype(np.uint8 if wide.max() <= 255 else np.uint16)


def _filled(outlines: list[Polygon], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    mask = np.zeros(shape, np.uint8)
    for points in outlines:  # One call for all would leave out where two readers' outlines overlap.
        cv2.fillPoly(mask, [np.array(points).astype(np.int32)], (255,))
    return mask


def _write(path: Path, picture: NDArray[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(png(picture))


def _log(db: Session, case_ids: list[str]) -> None:
    for case_id in case_ids:
        audit.record(db, None, "export", case_id)
    db.commit()
    case_ids.clear()


def _why_nothing(done: Exported) -> str:
    if done.unpicked:
        return "Nothing to export: readers overruled the model on every final case, and picked no slice."
    return "Nothing to export: no case has a final label yet. Sample cases never count."
