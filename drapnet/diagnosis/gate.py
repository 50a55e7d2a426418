"""Decide whether a slice is an axial chest CT in which lung can be judged, and which way up it is."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from drapnet.diagnosis.gate_network import KINDS, GateNetwork, thumbnail
from drapnet.files.scan import Scan, Slice
from drapnet.imaging.fused import fuse_for_cpu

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
    """Runs on the CPU whatever the ensemble runs on: its network is too small to gain from a GPU."""

    def __init__(self, weights: Path = WEIGHTS) -> None:
        self._network = GateNetwork()
        self._network.load_state_dict(load_file(weights))
        self._network.eval().to(memory_format=torch.channels_last)
        fuse_for_cpu(self._network)

    def judge(self, scan: Scan, one: Slice) -> Admission:
        small = thumbnail(one.pixels, one.hounsfield)
        if not small.any():
            return Admission("blank")
        if one.colour > MOSTLY_COLOURED:
            return Admission("not_ct")
        (kinds,), (turned,) = self._look(small[None])
        turns, upright = 0, True
        if not scan.oriented and (turned[0] < SURELY_UPRIGHT or 0.02 < kinds[0] < 0.98):
            # Looking at all four turns gives a doubtful picture one admission, whichever way up it came.
            all_kinds, all_turned = self._look(np.stack([np.rot90(small, turn) for turn in range(4)]))
            votes = np.mean([np.roll(all_turned[turn], -turn) for turn in range(4)], axis=0)
            turns, upright = int(-votes.argmax() % 4), bool(votes.max() >= SURELY_UPRIGHT)
            kinds = all_kinds.mean(0)
        in_series = one.hounsfield and len(scan.geometry.positions) > 1
        if kinds[0] >= (ADMIT_IN_SERIES if in_series else ADMIT_ALONE):
            return Admission(None, turns, upright)
        if one.hounsfield and scan.oriented:
            # The reader has seen that this is axial CT, and the window is ours.
            return Admission("no_lung")
        return Admission(KINDS[1 + int(kinds[1:].argmax())])

    @torch.inference_mode()
    def _look(self, thumbnails: NDArray[np.float32]) -> tuple[NDArray, NDArray]:
        kinds, turned = self._network(torch.from_numpy(thumbnails))
        return kinds.softmax(1).numpy(), turned.softmax(1).numpy()
