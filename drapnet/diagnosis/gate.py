"""Decide whether a slice is an axial chest CT in which lung can be judged, and which way up it is."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn

from drapnet.diagnosis.gate_network import KINDS, SIZE, GateNetwork, thumbnail
from drapnet.files.scan import Scan, Slice
from drapnet.imaging.resampling import CPU
from drapnet.model.batched import Batched

WEIGHTS = Path(__file__).with_name("gate.safetensors")

ADMIT_ALONE = 0.65
ADMIT_IN_SERIES = 0.4
"""In a series a wrongly admitted slice is caught by its neighbours, and a wrongly refused one goes unread."""
SURELY_UPRIGHT = 0.9
MOSTLY_COLOURED = 0.3
"""Arrows and captions colour a little of a CT picture; photos and fused PET colour far more."""

REASONS = {
    "blank": "This picture is blank. Send an axial slice of a chest CT.",
    "not_ct": "This does not look like a single CT slice. Send an axial slice of a chest CT.",
    "not_axial": "This looks like a coronal or sagittal view. Send the axial slices of a chest CT.",
    "no_lung": "No lung was found: this looks like another part of the body. Send slices through the lungs.",
    "soft_tissue_window": (
        "This looks like a soft-tissue or bone window, in which the lungs are black and can't be judged. "
        "Send the DICOM file, or a picture in a lung window."
    ),
}


class Admission(NamedTuple):
    refusal: str | None
    """A key of REASONS, or None for a slice that holds lung."""
    turns: int = 0
    """The anticlockwise quarter turns that make it upright."""
    upright: bool = True
    """Whether it is surely upright after those turns."""


class Gate:
    def __init__(self, weights: Path = WEIGHTS, device: torch.device = CPU) -> None:
        network = GateNetwork()
        network.load_state_dict(load_file(weights))
        self._network = Batched(network, SIZE, device, _probabilities)
        self._device = device

    def judge(self, scans: Sequence[Scan], slices: Sequence[Slice]) -> list[Admission]:
        """One admission for each slice. `scans` holds each one's scan."""
        thumbnails = [thumbnail(one.pixels, one.hounsfield) for one in slices]
        return list(map(self._admission, scans, slices, thumbnails, self._look(thumbnails)))

    @torch.inference_mode()
    def _look(self, thumbnails: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        return self._network(torch.from_numpy(np.stack(thumbnails)).to(self._device)).cpu().numpy()

    def _admission(self, scan: Scan, one: Slice, small: NDArray[np.float32], seen: NDArray) -> Admission:
        if not small.any():
            return Admission("blank")
        if one.colour > MOSTLY_COLOURED:
            return Admission("not_ct")
        kinds, turned = seen[: len(KINDS)], seen[len(KINDS) :]
        turns, upright = 0, True
        if not scan.oriented and (turned[0] < SURELY_UPRIGHT or 0.02 < kinds[0] < 0.98):
            # Looking at all four turns gives a doubtful picture one answer, whichever way up it came.
            every = self._look([np.rot90(small, turn) for turn in range(4)])
            votes = np.mean([np.roll(every[turn, len(KINDS) :], -turn) for turn in range(4)], axis=0)
            turns, upright = int(-votes.argmax() % 4), bool(votes.max() >= SURELY_UPRIGHT)
            kinds = every[:, : len(KINDS)].mean(0)
        in_series = one.hounsfield and scan.kind != "picture" and scan.count > 1
        if kinds[0] >= (ADMIT_IN_SERIES if in_series else ADMIT_ALONE):
            return Admission(None, turns, upright)
        if one.hounsfield and scan.oriented:
            # The reader has seen that this is axial CT, and the window is ours.
            return Admission("no_lung")
        return Admission(KINDS[1 + int(kinds[1:].argmax())])


def _probabilities(network: nn.Module, thumbnails: Tensor) -> Tensor:
    """Those of KINDS, and then those of the four turns."""
    return torch.cat([logits.softmax(1) for logits in network(thumbnails)], 1)
