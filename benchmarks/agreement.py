"""Check that the device gives the answer of an exact reading on the CPU, before it is timed."""

from collections.abc import Iterator

from benchmarks.timing import Figure
from benchmarks.uploads import Uploads
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.reader import read
from drapnet.files.sources import source_of
from drapnet.model.bundle import Bundle

MOST_PROBABILITY, MOST_PERCENT = 0.05, 0.2


def figures(bundle: Bundle, device: str, effort: float) -> Iterator[Figure]:
    files = Uploads().lossless_scan(max(round(300 * min(effort, 1)), 30))
    (scan,) = read([source_of(f"{index}.dcm", file) for index, file in enumerate(files)]).scans
    quick, exact = (
        Diagnoser(bundle, device).diagnose(scan),
        Diagnoser(bundle, "cpu", exact=True).diagnose(scan),
    )
    assert isinstance(quick, CaseFinding) and isinstance(exact, CaseFinding)
    gap = max(abs(quick.probabilities[label] - share) for label, share in exact.probabilities.items())
    same = (quick.finding, quick.label, quick.differential) == (
        exact.finding,
        exact.label,
        exact.differential,
    )
    same &= gap <= MOST_PROBABILITY and abs(quick.extent.percent - exact.extent.percent) <= MOST_PERCENT
    yield Figure(
        "A scan's answer",
        f"{quick.finding}, {quick.extent.percent}%",
        f"Every slice, float32, CPU: {exact.finding}, {exact.extent.percent}%",
        f"probabilities within {gap:.3f}",
        "the same",
    )
    if not same:
        raise SystemExit(f"The answer on {device} differs from the exact one. Don't serve from this device.")
