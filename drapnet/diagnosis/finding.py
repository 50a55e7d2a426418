"""What the Diagnoser found in a scan. Nothing here needs torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drapnet.imaging.crop import Crop
from drapnet.labels import DISEASES, HEALTHY, LABELS, Cause, Label
from drapnet.schema import Extent, Finding, Lesion, MemberVote, Probabilities, ReviewReason, SkippedFile


@dataclass(frozen=True, slots=True)
class LungFinding:
    """The ensemble's answer on a slice that holds lung."""

    label: Label
    probabilities: Probabilities
    members: NDArray[np.float32]
    """(members, 4): each member's own probabilities, in the order of LABELS."""
    review_codes: tuple[str, ...]
    """The review codes that this slice would get if it were sent alone."""
    heat: NDArray[np.uint8]
    """(3, G, G): a grid for each of DISEASES, covering `crop`, on one scale for all slices."""
    crop: Crop
    majority_vote: Label = HEALTHY
    other: float = 0.0
    """The probability of a disease that is none of the three."""
    novelty: float = 0.0
    """The distance from the training slices, which lie near 1."""
    upright: bool = True
    """Whether the gate is sure which way up the slice is."""
    mask: bytes | None = None
    """Lungs and opacities across `crop`, from `masks.pack_mask`."""
    opacity_percent: float | None = None


@dataclass(frozen=True, slots=True)
class SliceFinding:
    """One slice of a case, without its pixels."""

    file: str
    frame: int
    sop_uid: str | None
    position: float | None
    """Millimetres along the body, where the file says."""
    shape: tuple[int, int]
    """(rows, columns) of the upright slice."""
    lung: LungFinding | None


@dataclass(frozen=True, slots=True)
class CaseFinding:
    """One model's answer on one scan."""

    model: str
    label: Label
    probabilities: Probabilities
    majority_vote: Label
    members: list[MemberVote]
    review_reasons: list[ReviewReason]
    slices: list[SliceFinding]
    """From head to feet."""
    keys: list[int]
    """1 to 4 indices into `slices`, the most telling first."""
    skipped: list[SkippedFile]
    """Files of this scan that could not be used."""
    finding: Finding
    differential: list[Cause]
    extent: Extent
    lesions: list[Lesion]
    other: float = 0.0
    """The probability of a disease that is none of the three. `probabilities` shares it out among them."""

    @property
    def needs_review(self) -> bool:
        return bool(self.review_reasons)


@dataclass(frozen=True, slots=True)
class Refusal:
    """A scan that gets no diagnosis. `skipped` names each of its files with the reason."""

    skipped: list[SkippedFile]


def explained_disease(label: Label, probabilities: Probabilities) -> Label:
    """The disease that a case's heatmaps show: its label or, for HC, the likeliest disease."""
    return label if label in DISEASES else max(DISEASES, key=lambda disease: probabilities[disease])


def by_label(probabilities: NDArray[np.floating]) -> Probabilities:
    """Name four probabilities. Digits past the sixth are rounding error, and vary with the batch."""
    return {label: round(value, 6) for label, value in zip(LABELS, probabilities.tolist(), strict=True)}
