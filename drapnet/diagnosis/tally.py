"""What is kept of a scan while its slices stream past: findings and outlines, and no pixels."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace

from drapnet.diagnosis.case import conclude
from drapnet.diagnosis.coverage import coverage
from drapnet.diagnosis.depths import Depths
from drapnet.diagnosis.extent import Measures
from drapnet.diagnosis.finding import CaseFinding, Refusal, SliceFinding
from drapnet.diagnosis.gate import REASONS
from drapnet.diagnosis.lesions import find_lesions
from drapnet.diagnosis.lung_volume import join_lungs
from drapnet.diagnosis.opacities import Opacities
from drapnet.diagnosis.outline import Outline
from drapnet.diagnosis.slice_reader import SliceInWork
from drapnet.diagnosis.solid_nodules import outline_solid_nodules
from drapnet.diagnosis.voxels import voxels_of
from drapnet.files.scan import Scan, Skipped
from drapnet.model.cores import on_cores
from drapnet.model.manifest import Manifest
from drapnet.schema import SkippedFile

MOST_LESIONS = 5
EDGE_OF_LUNGS = (
    "This scan is of another part of the body, and shows an edge of the lungs at most. Send a chest CT."
)


@dataclass
class Tally:
    scan: Scan
    slices: list[SliceFinding] = field(default_factory=list)
    outlines: list[Outline | None] = field(default_factory=list)
    """One for each of `slices`."""
    refusals: Counter[str] = field(default_factory=Counter)
    """Why the gate saw no lung in some of `slices`."""
    skipped: list[SkippedFile] = field(default_factory=list)
    lost: int = 0
    """How many slices could not be decoded."""

    def lose(self, one: Skipped) -> None:
        self.skipped.append(SkippedFile(**asdict(one)))
        self.lost += 1

    def add(self, work: SliceInWork) -> bool:
        """Whether the slice, which has been read, is one of the case's."""
        one, refusal = work.slice, work.admission.refusal
        # Loose pictures have no header to vouch that they belong together, as a series' slices do.
        if refusal and refusal != "no_lung" and self.scan.kind == "picture":
            self.skipped.append(SkippedFile(file=one.file, code=refusal, reason=REASONS[refusal]))
            return False
        if refusal:
            self.refusals[refusal] += 1
        shape = one.pixels.shape[0], one.pixels.shape[1]
        self.slices.append(
            SliceFinding(one.file, one.frame, one.sop_uid or None, one.position, shape, work.lung)
        )
        self.outlines.append(work.outline)
        return True

    def outcome(self, manifest: Manifest) -> CaseFinding | Refusal:
        if not any(self.outlines):
            code = self.refusals.most_common(1)[0][0] if self.refusals else "no_lung"
            return self._refusal(code, REASONS[code])
        volume = join_lungs(self.outlines)
        if not volume.cells.any():
            return self._refusal("no_lung", REASONS["no_lung"])
        positions = [one.position for one in self.slices]
        areas, lost = [area or None for area in volume.areas], self.lost + self.scan.lost
        cover = coverage(positions, areas, lost, loose=self.scan.kind == "picture")
        if cover.incidental:
            return self._refusal("no_lung", EDGE_OF_LUNGS)
        kept = set(cover.lung.tolist())
        volume.cells[[index for index in range(len(positions)) if index not in kept]] = 0
        voxels = voxels_of(volume, Depths(positions))
        outline_solid_nodules(volume, voxels)
        spots = find_lesions(volume, voxels)
        measures = Measures(volume, voxels, self.scan.oriented, whole=not cover.partial)
        lesions = [measures.lesion(spot) for spot in spots[:MOST_LESIONS]]
        opacities = Opacities(
            measures.extent(), lesions, spots, measures.opaque_areas, measures.tiny_nodules, volume.joined
        )

        def outlined(index: int, one: SliceFinding) -> SliceFinding:
            if not one.lung or index not in kept:
                return replace(one, lung=None)
            mask, percent = volume.packed_mask(index, one.lung.crop), measures.slice_percent(index)
            return replace(one, lung=replace(one.lung, mask=mask, opacity_percent=percent))

        slices = on_cores(outlined, range(len(self.slices)), self.slices)
        return conclude(slices, cover, opacities, manifest, self._all_skipped())

    def _refusal(self, code: str, reason: str) -> Refusal:
        refused = [SkippedFile(file=one.file, code=code, reason=reason) for one in self.slices]
        return Refusal(self._all_skipped(*refused))

    def _all_skipped(self, *refused: SkippedFile) -> list[SkippedFile]:
        """A file of many frames is named once for each reason."""
        skipped = [*sorted(self.skipped, key=lambda one: one.file), *refused]
        return list({(one.file, one.reason): one for one in skipped}.values())
