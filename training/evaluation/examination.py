"""Sending labelled files through the Diagnoser, as uploads would go."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.dataset import DatasetError, Row, read_mask
from drapnet.files.reader import read
from drapnet.files.scan import Scan, Slice, Source, Unreadable
from drapnet.files.sources import sources_from
from drapnet.model.manifest import fingerprint
from drapnet.schema import SkippedFile
from training.evaluation.cases import Case, HeatScore
from training.evaluation.masks import MISSED, heat_score, served_heat


@dataclass(frozen=True)
class Diagnosed:
    """A case, with what is too large to keep for every case."""

    case: Case
    finding: CaseFinding
    key_slice: Slice


class Examination:
    """Iterate over `diagnose()`; `refused_files` and `refused_cases()` are then complete."""

    def __init__(self, diagnoser: Diagnoser, rows: Sequence[Row]) -> None:
        self._diagnoser = diagnoser
        self._rows = {row.name: row for row in rows}
        seen = diagnoser.bundle.manifest.seen
        self._seen_pictures, self._seen_patients = set(seen.pictures), set(seen.patients)
        self._whole_scans: set[tuple[str, Path | str]] = set()
        self._refused: dict[object, tuple[str, Row]] = {}
        self.refused_files: list[SkippedFile] = []
        self.unusable_masks = 0

    def diagnose(self, on_rows_done: Callable[[int], None]) -> Iterator[Diagnosed]:
        groups = defaultdict(list)
        for row in self._rows.values():
            groups[row.label, row.source, row.split, row.patient or row.file.parent].append(row)
        for rows in groups.values():
            yield from self._diagnose_group(rows)
            on_rows_done(len(rows))

    def refused_cases(self) -> list[Case]:
        """A scout or a damaged file that comes with a diagnosed scan costs no case, since none is lost."""
        return [
            replace(self._case(name, row), heat=MISSED if row.lesion_mask else None)
            for name, row in self._refused.values()
            if not self._whole_scans & _places(row)
        ]

    def _diagnose_group(self, rows: list[Row]) -> Iterator[Diagnosed]:
        reading = read([source for row in rows for source in _sources(row)])
        for skipped in reading.skipped:
            self.refused_files.append(
                SkippedFile(file=skipped.file, code=skipped.code, reason=skipped.reason)
            )
            row = self._row_of(skipped.file)
            if skipped.code != "duplicate":
                # A patient's unreadable series is one lost case, however many files it has.
                self._refused[row.label, row.patient or row.name, skipped.code] = skipped.file, row
        decoded: dict[Scan, list[Slice]] = defaultdict(list)
        outcomes = self._diagnoser.diagnose_all(reading.scans, lambda scan, _, one: decoded[scan].append(one))
        for scan, outcome in zip(reading.scans, outcomes, strict=True):
            row, slices = self._row_of(scan.name), decoded.pop(scan, [])
            self.refused_files += outcome.skipped
            if not isinstance(outcome, CaseFinding):
                self._refused[scan.name, row.label, len(self._refused)] = scan.name, row
                continue
            if len({self._row_of(file).name for file in scan.files}) > 1:
                self._whole_scans |= _places(row)
            case = replace(
                self._case(scan.name, row, scan.details.patient_key),
                slices=len(slices),
                answer=outcome.label,
                probabilities=outcome.probabilities,
                review_reasons=tuple(reason.code for reason in outcome.review_reasons),
                heat=self._heat_score(outcome),
                seen_pictures=sum(fingerprint(one.hash) in self._seen_pictures for one in slices),
            )
            yield Diagnosed(case, outcome, slices[outcome.keys[0]])

    def _case(self, name: str, row: Row, in_header: str | None = None) -> Case:
        seen = any(
            fingerprint(patient) in self._seen_patients for patient in (row.patient, in_header) if patient
        )
        patient = row.patient or in_header or name
        return Case(name, row.label, patient, row.source, row.split, seen_patient=seen)

    def _row_of(self, name: str) -> Row:
        """A file inside a zip or a folder is named below its row."""
        path = name
        while path not in self._rows and "/" in path:
            path = path.rpartition("/")[0]
        return self._rows[path]

    def _heat_score(self, finding: CaseFinding) -> HeatScore | None:
        """The mean over the case's slices that have a lesion mask."""
        scores = []
        frames = Counter(self._row_of(one.file).name for one in finding.slices)
        for one in finding.slices:
            row = self._row_of(one.file)
            if row.lesion_mask is None:
                continue
            mask = _mask(row.lesion_mask) if frames[row.name] == 1 else None
            if mask is None or mask.shape != one.shape:
                self.unusable_masks += 1
            elif mask.any():
                scores.append(
                    heat_score(served_heat(finding, one), mask, one.lung.crop) if one.lung else MISSED
                )
        return HeatScore(*np.mean(scores, axis=0).tolist()) if scores else None


def _sources(row: Row) -> list[Source]:
    return [
        replace(source, name=row.name + source.name.removeprefix(PurePosixPath(source.name).parts[0]))
        for source in sources_from([row.file])
    ]


def _places(row: Row) -> set[tuple[str, Path | str]]:
    return {(row.label, place) for place in (row.file.parent, row.patient) if place}


def _mask(path: Path) -> np.ndarray:
    try:
        return read_mask(path)
    except Unreadable as problem:
        raise DatasetError(f"The mask {path} can't be read. {problem}") from None
