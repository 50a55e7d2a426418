"""Labelled files for training and evaluation: a manifest, or a folder for each class."""

import logging
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drapnet.errors import Refused
from drapnet.files.formats import is_clutter
from drapnet.files.patients import group_patients, is_placeholder
from drapnet.files.reader import read_details, read_slice
from drapnet.files.scan import Details
from drapnet.files.sources import files_under
from drapnet.files.splits import USUAL, mistyped, split_name
from drapnet.files.spreadsheet import SpreadsheetError, read_table
from drapnet.labels import CLEAR, LABELS, OTHER

log = logging.getLogger(__name__)

MANIFESTS = ("manifest.csv", "slices.csv", "labels.csv")
MASKS = "masks"

_KNOWN = (*LABELS, OTHER, CLEAR)
_SPELLINGS = {re.sub(r"\W", "", label.lower()): label for label in _KNOWN} | {
    "covid": "COVID-19",
    "tb": "SPT",
    "tuberculosis": "SPT",
    "healthy": "HC",
    "normal": "HC",
}
_COLUMN_ALIASES = {
    **dict.fromkeys(("filename", "file_name", "path", "file_path"), "file"),
    **dict.fromkeys(("class", "diagnosis"), "label"),
    **dict.fromkeys(("patient_id", "patientid"), "patient"),
}
_COLUMNS = ("file", "label", "patient", "source", "split", "lesion_mask", "lung_mask", "note")
_NO_VALUE = re.compile(r"|-+|n/a|na|#n/a|null|none|nan|unknown", re.IGNORECASE)


class DatasetError(Refused):
    """The message is for the user: it names the cause and the remedy."""


@dataclass(frozen=True)
class Row:
    file: Path
    label: str
    """One of the four classes, `other` or `clear`."""
    patient: str | None = None
    source: str = ""
    split: str = ""
    lesion_mask: Path | None = None
    lung_mask: Path | None = None
    note: str = ""
    name: str = ""
    """The file as the manifest writes it, or its path within the folder."""
    extra: dict[str, str] = field(default_factory=dict, compare=False)
    """The manifest's other columns."""

    def column(self, name: str) -> str | None:
        """The text of any column but the file's and the masks', or None where it is empty or `n/a`."""
        own = {"label": self.label, "patient": self.patient, "source": self.source, "split": self.split}
        text = (self.extra | own | {"note": self.note}).get(name) or ""
        return None if _NO_VALUE.fullmatch(text) else text


def load_dataset(
    path: Path | str,
    split: str | None = None,
    *,
    need_patients: bool = False,
    one_patient_per_file: bool = False,
) -> list[Row]:
    """The rows of a data set, or of one split. A caller that will split them asks for `need_patients`.

    A file that is missing or can't be read stays in the list, so that it is counted when it is refused.
    """
    path = Path(path)
    if not path.exists():
        raise DatasetError(
            f"{path} does not exist. Give a manifest, or a folder with a folder for each class."
        )
    manifest = (
        path if path.is_file() else next((m for m in map(path.joinpath, MANIFESTS) if m.is_file()), None)
    )
    rows = _from_manifest(manifest) if manifest else list(_from_folders(path, path))
    if not rows:
        raise DatasetError(f"{path} holds no labelled file. Its classes may be {', '.join(_KNOWN)}.")
    if split is not None:
        rows = _of_split(rows, split)
    rows = _with_patients(rows, headers_first=manifest is None)
    if one_patient_per_file:
        return [replace(row, patient=row.patient or row.name) for row in rows]
    if need_patients:
        require_patients(rows)
    return rows


def require_patients(rows: Sequence[Row]) -> None:
    if unknown := [row for row in rows if row.patient is None]:
        raise DatasetError(
            f"The patient of {len(unknown)} of {len(rows)} files is unknown ({unknown[0].name} is one), "
            "and a split by slice would inflate every score. Add a patient column to the manifest, use "
            "CLASS/PATIENT/ folders, or pass --one-patient-per-file if no two files show the same patient."
        )


def read_mask(path: Path) -> NDArray[np.bool_]:
    """(rows, columns): a mask is whatever is not zero."""
    return read_slice(path).pixels != 0


def parse_label(text: str) -> str | None:
    return _SPELLINGS.get(re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).lower()))


def _from_manifest(manifest: Path) -> list[Row]:
    rows: dict[Path, tuple[int, Row]] = {}
    try:
        table = list(read_table(manifest, ("file", "label"), _COLUMN_ALIASES))
    except (SpreadsheetError, OSError) as error:
        raise DatasetError(str(error)) from None
    base = _base(manifest, [cells["file"] for _, cells in table])
    for line, cells in table:
        where = f"{manifest}, line {line}"
        if not cells["file"]:
            raise DatasetError(f"{where} names no file. Fill it in, or remove the row.")
        if (label := parse_label(cells["label"])) is None:
            raise DatasetError(f"{where}: {cells['label']!r} is not a label. Use one of {', '.join(_KNOWN)}.")
        given = {name: cell for name, cell in cells.items() if not _NO_VALUE.fullmatch(cell)}
        lesion, lung = (_path(base, given[n]) if n in given else None for n in ("lesion_mask", "lung_mask"))
        row = Row(
            _path(base, cells["file"]),
            label,
            patient=given.get("patient"),
            source=given.get("source", ""),
            split=split_name(given.get("split", "")),
            lesion_mask=lesion,
            lung_mask=lung,
            note=cells.get("note", ""),
            name=cells["file"],
            extra={name: cell for name, cell in cells.items() if name not in _COLUMNS},
        )
        first_line, first = rows.setdefault(row.file, (line, row))
        if (first.label, first.patient, first.split) != (row.label, row.patient, row.split):
            raise DatasetError(f"{where} and line {first_line} disagree about {row.name}. Keep one of them.")
    slips = mistyped(row.split for _, row in rows.values())
    for line, row in rows.values():
        if row.split in slips:
            slip = f"the split {row.split!r} looks like a slip for {slips[row.split]!r}"
            raise DatasetError(
                f"{manifest}, line {line}: {slip}. Correct it, or give it a more distinct name."
            )
    return [row for _, row in rows.values()]


def _base(manifest: Path, names: list[str]) -> Path:
    """Paths start from the manifest's folder, or else from a folder beside it that has its name."""
    for base in (manifest.parent, manifest.with_suffix("")):
        if not names or any(name and _path(base, name).exists() for name in names):
            return base
    raise DatasetError(
        f"No file that {manifest} lists exists (the first is {names[0]}). Paths start from its own folder."
    )


def _path(base: Path, name: str) -> Path:
    # By way of bytes, since an ASCII locale can't encode an accent in a path.
    return base / os.fsdecode(name.replace("\\", "/").encode())


def _from_folders(root: Path, parent: Path) -> Iterator[Row]:
    for folder in sorted(parent.iterdir()):
        if not folder.is_dir() or folder.name.startswith((".", "__")) or folder.name == MASKS:
            continue
        if parent == root and folder.name.lower() in USUAL:
            yield from _from_folders(root, folder)
            continue
        if (label := parse_label(folder.name)) is None:
            raise DatasetError(
                f"The folder {folder} is not a class. Move it, or name it {', '.join(_KNOWN)}."
            )
        for file in files_under(folder):
            *above, name = file.relative_to(folder).parts
            if not (name.startswith(".") or name == "DICOMDIR" or is_clutter(str(file))):
                split = "" if parent == root else parent.name.lower()
                patient = above[0] if above else None
                yield Row(file, label, patient, split=split, name=file.relative_to(root).as_posix())


def _of_split(rows: list[Row], split: str) -> list[Row]:
    if chosen := [row for row in rows if row.split == split_name(split)]:
        others = Counter(row.split for row in rows if row.split not in (*USUAL, split_name(split)))
        for name, count in others.most_common(10):
            log.warning(
                "Rows left out because their split is %s: %d.", repr(name) if name else "empty", count
            )
        return chosen
    splits = ", ".join(sorted({row.split for row in rows} - {""}))
    remedy = f"It has {splits}." if splits else "It has no splits, so name none."
    raise DatasetError(f"The data has no split {split!r}. {remedy}")


def _with_patients(rows: list[Row], headers_first: bool) -> list[Row]:
    """A manifest's word beats a DICOM header's, which beats a folder's name."""
    rows = _without_placeholders(rows)
    headers = [read_details(row.file) if headers_first or not row.patient else Details() for row in rows]
    named = [
        # A file with no header to read will be refused, so it can't leak across a split.
        patient if header else row.patient or row.name
        for row, header, patient in zip(
            rows, headers, group_patients([header or Details() for header in headers]), strict=True
        )
    ]
    folders = defaultdict(set)
    for row, patient in zip(rows, named, strict=True):
        folders[patient].add(row.patient)
    # One id over all the patients' folders is an anonymiser's.
    if len(folders) == 1 and len(folders[named[0]]) > 1:
        return rows
    return [replace(row, patient=patient or row.patient) for row, patient in zip(rows, named, strict=True)]


def _without_placeholders(rows: list[Row]) -> list[Row]:
    """In a data set that numbers its patients 0, 1, 2 and so on, 0 is a patient."""
    names = {row.patient for row in rows if row.patient}
    numbered = any(name.lstrip("0") == "1" for name in names)
    nobody = {name for name in names if is_placeholder(name) and not (numbered and name.isdigit())}
    return [replace(row, patient=None) if row.patient in nobody else row for row in rows]
