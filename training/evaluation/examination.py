"""Sending labelled files through the Diagnoser, as uploads would go."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.dataset import Row
from drapnet.files.patients import group_patients
from drapnet.files.reader import read
from drapnet.files.scan import Details, Scan, Slice, Source
from drapnet.files.sources import sources_from
from drapnet.labelled.identity import Learnt
from drapnet.schema import SkippedFile
from drapnet.validation.scored import Scored
from training.evaluation.masks import References


@dataclass(frozen=True)
class Diagnosed:
    """A case, with what is too large to keep for every case."""

    case: Scored
    finding: CaseFinding
    key_slice: Slice


class Examination:
    """Iterate over `diagnose()`. The counts, `refused_files` and `refused_cases()` are then complete."""

    def __init__(
        self, diagnoser: Diagnoser, rows: Sequence[Row], columns: Sequence[str], secret: bytes | None
    ) -> None:
        self._diagnoser = diagnoser
        self._rows = {row.name: row for row in rows}
        self._columns = ("source", "split", *columns)
        self._learnt = Learnt(diagnoser.bundle.manifest.seen, secret)
        self._whole_scans: set[tuple[str, Path | str]] = set()
        self._refused: dict[object, tuple[str, Row]] = {}
        self.references = References(rows)
        self.refused_files: list[SkippedFile] = []
        self.seen_pictures = 0
        self.seen_patients: set[str] = set()

    def diagnose(self, on_rows_done: Callable[[int], None]) -> Iterator[Diagnosed]:
        groups = defaultdict(list)
        for row in self._rows.values():
            groups[row.label, row.source, row.split, row.patient or row.file.parent].append(row)
        for rows in groups.values():
            yield from self._diagnose_group(rows)
            on_rows_done(len(rows))

    def refused_cases(self) -> list[Scored]:
        """A scout or a damaged file that comes with a diagnosed scan costs no case, since none is lost."""
        return [
            self.references.of_refused(self._case(name, row, row.patient or name, Details()), row)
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
        in_headers = group_patients([scan.details for scan in reading.scans])
        decoded: dict[Scan, list[Slice]] = defaultdict(list)
        outcomes = self._diagnoser.diagnose_all(reading.scans, lambda scan, _, one: decoded[scan].append(one))
        for scan, in_header, outcome in zip(reading.scans, in_headers, outcomes, strict=True):
            row, slices = self._row_of(scan.name), decoded.pop(scan, [])
            self.refused_files += outcome.skipped
            if not isinstance(outcome, CaseFinding):
                self._refused[scan.name, row.label, len(self._refused)] = scan.name, row
                continue
            if len({self._row_of(file).name for file in scan.files}) > 1:
                self._whole_scans |= _places(row)
            # A row that has its patient from a header may be a zip of several patients.
            patient = in_header if row.patient and row.patient in in_headers else row.patient
            case = self._answered(scan, row, patient or scan.details.study_key or scan.name, outcome, slices)
            slice_rows = [self._row_of(one.file) for one in outcome.slices]
            case = self.references.of_diagnosed(case, outcome, slices, slice_rows)
            yield Diagnosed(case, outcome, slices[outcome.keys[0]])

    def _answered(
        self, scan: Scan, row: Row, patient: str, finding: CaseFinding, slices: list[Slice]
    ) -> Scored:
        case = self._case(scan.name, row, patient, scan.details)
        seen = sum(self._learnt.picture(one.hash) for one in slices)
        self.seen_pictures += seen
        return case._replace(
            study=case.study or scan.details.study_key or "",
            date=scan.details.study_date,
            suitability=scan.suitability,
            slices=len(slices),
            answer=finding.label,
            probabilities=finding.probabilities,
            finding=finding.finding,
            differential=tuple(finding.differential),
            percent=finding.extent.percent,
            review_reasons=tuple(reason.code for reason in finding.review_reasons),
            in_training=case.in_training or seen > 0,
        )

    def _case(self, name: str, row: Row, patient: str, details: Details) -> Scored:
        seen = self._learnt.named(row.patient) or self._learnt.patient(details)
        if seen:
            self.seen_patients.add(patient)
        columns = {column: row.column(column) or "" for column in self._columns}
        return Scored(name, row.label, patient, row.column("study") or "", in_training=seen, columns=columns)

    def _row_of(self, name: str) -> Row:
        """A file inside a zip or a folder is named below its row."""
        path = name
        while path not in self._rows and "/" in path:
            path = path.rpartition("/")[0]
        return self._rows[path]


def _sources(row: Row) -> list[Source]:
    return [
        replace(source, name=row.name + source.name.removeprefix(PurePosixPath(source.name).parts[0]))
        for source in sources_from([row.file])
    ]


def _places(row: Row) -> set[tuple[str, Path | str]]:
    return {(row.label, place) for place in (row.file.parent, row.patient) if place}
