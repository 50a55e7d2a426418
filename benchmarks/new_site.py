"""What retraining gains at a new site: `python -m benchmarks.new_site`.

In each draw the site has labelled some of its patients. They are split, learnt from and judged by the
product's own functions. The other patients and the untouched `test` split are read before and after.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import track

from benchmarks.ringed_site import DATA, labelled_patients, site_rows, with_rings
from benchmarks.timing import print_table
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.dataset import Row, load_dataset, read_mask
from drapnet.files.reader import read_slice
from drapnet.files.scan import Scan, Slice
from drapnet.imaging.preprocess import prepare
from drapnet.labelled.split import Marked, place
from drapnet.labels import HEALTHY, LABELS
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble
from drapnet.model.manifest import Seen, fingerprint
from drapnet.model.outliner import PREPROCESSING, Outliner
from drapnet.registry.comparison import Comparison, Judged, Recall, Said, compare
from drapnet.registry.promotion_gate import objections
from training.retrain import last_block
from training.retrain.candidate import add_outliner, make_candidate, planned_trials
from training.retrain.outlines import mean_dice, teach_outliner
from training.retrain.site_slices import SiteReader, site_slices
from training.samples import CLASS_OF, Samples, sample_of

CPU = torch.device("cpu")


class Hospital:
    """Each slice is a case. What the frozen layers make of it is computed once, for all draws."""

    def __init__(self, base: Bundle, rows: Sequence[Row], scanner: Callable[[Slice], Slice]) -> None:
        self.base = base
        self.slices = {row: scanner(read_slice(row.file)) for row in rows}
        self._said_before = self._said(base, rows)
        # A file that is refused as no chest CT never becomes a case, so nobody labels it.
        self.rows = [row for row in rows if self._said_before[row].label]
        self.slices = {row: self.slices[row] for row in self.rows}
        spec = base.manifest.preprocessing
        self._images = {
            row: prepare(one.pixels, one.hounsfield, spec).image for row, one in self.slices.items()
        }
        self.wrong_before = dict(zip(self.rows, self.wrong(base, self.rows), strict=True))
        readers = [SiteReader(base, CPU, with_windows) for with_windows in (False, True)]
        self._views = cache(lambda row, with_windows: readers[with_windows].read(self._images[row][None]))

    def wrong(self, model: Bundle, rows: Sequence[Row]) -> NDArray[np.bool_]:
        """In the 8-bit arithmetic that serves."""
        answers = Ensemble(model, CPU, exact=False).predict(np.stack([self._images[row] for row in rows]))
        return answers.labels != [CLASS_OF[row.label] for row in rows]

    def retrained(self, rows: Sequence[Row], labels: Sequence[str]) -> Bundle:
        patients = [row.patient for row in rows]
        parts = [dict(self._views(row, last_block.can_tune(self.base, len(set(patients))))) for row in rows]
        site = site_slices(self.base, parts, [CLASS_OF[label] for label in labels], patients)
        trials = [run() for run in planned_trials(self.base, site, lambda: None).values()]
        return make_candidate(self.base, site, trials, "candidate", Seen())

    def outlined(self, rows: Sequence[Row]) -> Samples:
        """The data's lesion masks stand for the readers' outlines."""
        samples = []
        for row in rows:
            if row.lesion_mask or row.label == HEALTHY:
                one, mask = self.slices[row], read_mask(row.lesion_mask) if row.lesion_mask else None
                prepared = prepare(one.pixels, one.hounsfield, PREPROCESSING)
                samples.append(sample_of(prepared, row.label, str(row.patient), lesions=mask))
        return Samples.joined(samples)

    def judge(self, candidate: Bundle, rows: Sequence[Row], labels: Sequence[str]) -> Comparison:
        old, new = self._said_before, self._said(candidate, rows)
        judged = [
            Judged(case_id=row.name, patient=row.patient, truth=label, serving=old[row], candidate=new[row])
            for row, label in zip(rows, labels, strict=True)
        ]
        return compare(
            "candidate", "base", judged, [Recall(**row) for row in candidate.manifest.evaluation["recall"]]
        )

    def _said(self, model: Bundle, rows: Sequence[Row]) -> dict[Row, Said]:
        scans = [Scan(row.name, "picture", 1, [self.slices[row]].__iter__) for row in rows]
        return {
            row: Said.model_validate(outcome, from_attributes=True)
            if isinstance(outcome, CaseFinding)
            else Said(label=None, needs_review=True)
            for row, outcome in zip(rows, Diagnoser(model, "cpu").diagnose_all(scans), strict=True)
        }


def error(rows: Sequence[Row], wrong: Sequence[bool] | NDArray[np.bool_]) -> float:
    """Each patient counts once."""
    slices = Counter(row.patient for row in rows)
    return float(np.average(wrong, weights=[1 / slices[row.patient] for row in rows]))


def one_draw(
    site: Hospital, test: Hospital, draw: int, options: argparse.Namespace
) -> tuple[list[float], str]:
    """The site's errors and the accuracy on `test`, before and after, and what the gate said."""
    known = labelled_patients(site.rows, draw)
    labelled, unseen = (
        [row for row in site.rows if (row.patient in known) == side] for side in (True, False)
    )
    labels = [row.label for row in labelled]
    given = dict(
        zip(
            labelled,
            np.random.default_rng(draw).permutation(labels) if options.shuffled else labels,
            strict=True,
        )
    )
    marked = [
        Marked(row.name, given[row], frozenset([fingerprint(f"{draw}{row.patient}")])) for row in labelled
    ]
    sides = place(marked, {}).sides
    taught, holdout = (
        [row for row in labelled if sides[row.name] == side] for side in ("training", "holdout")
    )
    candidate = site.retrained(taught, [given[row] for row in taught])
    notes = []
    if options.outlines:
        add_outliner(
            candidate, teach_outliner(parent := Outliner.load(), site.outlined(taught), lambda: None)
        )
        masked = site.outlined([row for row in unseen if row.lesion_mask])
        notes.append(
            "Dice {:.2f} -> {:.2f}".format(
                *(mean_dice(one or parent, masked) for one in (None, candidate.outliner))
            )
        )
    comparison = site.judge(candidate, holdout, [given[row] for row in holdout])
    for name, counts in (("ill but clear", comparison.missed), ("false alarms", comparison.false_alarms)):
        notes.append(f"{name} {counts.serving} -> {counts.candidate}")
    against = ", ".join(objection.code for objection in objections(comparison))
    # A patient whom the site taught would flatter the candidate, even without the rings.
    learnt = {row.patient for row in taught}
    others = [row for row in test.rows if row.patient not in learnt]
    figures = [
        error(unseen, [site.wrong_before[row] for row in unseen]),
        error(unseen, site.wrong(candidate, unseen)),
        1 - float(np.mean([test.wrong_before[row] for row in others])),
        1 - float(test.wrong(candidate, others).mean()),
    ]
    return figures, "; ".join([f"refused: {against}" if against else "promoted", *notes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", choices=["rings", "mosmed"], action="append", help="By default, both.")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--outlines", action="store_true", help="Teach the opacity network too.")
    parser.add_argument("--shuffled", action="store_true", help="Shuffle the labels. The gate must refuse.")
    options = parser.parse_args()
    base = Bundle.load()
    test = Hospital(base, [row for row in load_dataset(DATA, "test") if row.label in LABELS], lambda one: one)
    for name in options.site or ["rings", "mosmed"]:
        mosmed = [row for row in load_dataset(DATA, "outside") if row.source == "mosmed"]
        site = (
            Hospital(base, site_rows(), with_rings)
            if name == "rings"
            else Hospital(base, mosmed, lambda one: one)
        )
        draws = [one_draw(site, test, draw, options) for draw in track(range(options.draws), name)]
        mean = np.mean([figures for figures, _ in draws], axis=0)
        rows = [
            [
                str(draw),
                "{:.1%} -> {:.1%}".format(*figures[:2]),
                "{:.1%} -> {:.1%}".format(*figures[2:]),
                gate,
            ]
            for draw, (figures, gate) in zip(
                [*range(1, len(draws) + 1), "Mean"], [*draws, (mean, "")], strict=True
            )
        ]
        title = f"{name}: {len(site.rows)} slices of {len({row.patient for row in site.rows})} patients"
        print_table(title, ["Draw", "Errors on unseen patients", "Accuracy on `test`", "The holdout"], rows)
        print(
            f"Errors fell by {1 - mean[1] / mean[0]:.0%}. `test` moved by {mean[3] - mean[2]:+.1%}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
