"""What is kept of a scan while its slices stream past: findings, and no pixels."""

from collections import Counter
from dataclasses import dataclass, field, replace

from drapnet.diagnosis.case import conclude
from drapnet.diagnosis.coverage import coverage
from drapnet.diagnosis.finding import CaseFinding, Refusal, SliceFinding
from drapnet.diagnosis.gate import REASONS
from drapnet.files.scan import Scan
from drapnet.model.manifest import Manifest
from drapnet.schema import SkippedFile

EDGE_OF_LUNGS = (
    "This scan is of another part of the body, and shows an edge of the lungs at most. Send a chest CT."
)


@dataclass
class Tally:
    scan: Scan
    slices: list[SliceFinding] = field(default_factory=list)
    refusals: Counter[str] = field(default_factory=Counter)
    """Why the gate saw no lung in some of `slices`."""
    skipped: list[SkippedFile] = field(default_factory=list)
    lost: int = 0
    """How many slices could not be decoded."""

    def outcome(self, manifest: Manifest) -> CaseFinding | Refusal:
        areas = [one.lung.area if one.lung else None for one in self.slices]
        if not self.slices:
            return self._refusal("no_lung", REASONS["no_lung"])
        if all(area is None for area in areas):
            code = self.refusals.most_common(1)[0][0]
            return self._refusal(code, REASONS[code])
        cover = coverage([one.position for one in self.slices], areas, self.lost)
        if cover.incidental:
            return self._refusal("no_lung", EDGE_OF_LUNGS)
        kept = set(cover.lung.tolist())
        slices = [one if index in kept else replace(one, lung=None) for index, one in enumerate(self.slices)]
        return conclude(slices, cover, manifest, self._distinct(self.skipped))

    def _refusal(self, code: str, reason: str) -> Refusal:
        refused = [SkippedFile(file=one.file, code=code, reason=reason) for one in self.slices]
        return Refusal(self._distinct(self.skipped + refused))

    @staticmethod
    def _distinct(skipped: list[SkippedFile]) -> list[SkippedFile]:
        """A file of many frames is named once for each reason."""
        return list({(one.file, one.reason): one for one in skipped}.values())
