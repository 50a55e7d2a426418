"""Measure the gate through the Diagnoser: `python -m training.gate.measure DATA`."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.dataset import load_dataset
from drapnet.files.reader import read
from drapnet.files.scan import Scan, Skipped, Slice
from drapnet.files.sources import sources_from


def diagnosed(diagnoser: Diagnoser, path: Path) -> bool:
    outcomes = diagnoser.diagnose_all(read(sources_from([path])).scans)
    return any(isinstance(outcome, CaseFinding) for outcome in outcomes)


def turned_back(diagnoser: Diagnoser, path: Path, turns: int) -> bool:
    """Whether a picture sent after `turns` quarter turns is read upright, or else refused or flagged."""
    scan: Scan = read(sources_from([path])).scans[0]
    upright = next(scan.slices())
    assert isinstance(upright, Slice)

    def slices() -> Iterator[Slice | Skipped]:
        yield replace(upright, pixels=np.ascontiguousarray(np.rot90(upright.pixels, turns)))

    seen: list[Slice] = []
    outcome = diagnoser.diagnose(replace(scan, slices=slices), lambda _, one: seen.append(one))
    if not isinstance(outcome, CaseFinding):
        return True
    flagged = any(reason.code == "unsure_orientation" for reason in outcome.review_reasons)
    return flagged or np.array_equal(seen[0].pixels, upright.pixels)


def _report(what: str, paths: Sequence[Path], counted: Sequence[bool]) -> None:
    print(f"{what}: {sum(counted)} of {len(paths)} ({np.mean(counted):.1%})")
    for path, count in zip(paths, counted, strict=True):
        if count:
            print(f"  {path.parent.name}/{path.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Count the gate's mistakes.")
    parser.add_argument("data", type=Path, help="a folder with slices.csv and not-chest/")
    data = parser.parse_args().data
    diagnoser = Diagnoser()
    others = sorted((data / "not-chest").iterdir())
    _report("not-chest, given a diagnosis", others, [diagnosed(diagnoser, path) for path in others])
    for split in ("test", "outside"):
        paths = [row.file for row in load_dataset(data / "slices.csv", split)]
        _report(f"{split}, refused", paths, [not diagnosed(diagnoser, path) for path in paths])
        wrong = [not turned_back(diagnoser, path, number % 4) for number, path in enumerate(paths)]
        _report(f"{split}, turned and then read the wrong way up with no reason", paths, wrong)


if __name__ == "__main__":
    main()
