"""Outlines of exact shapes, so that the volume's arithmetic can be checked without a network."""

from dataclasses import replace

import numpy as np
import torch

from drapnet.diagnosis.finding import LungFinding, SliceFinding, by_label
from drapnet.diagnosis.outline import Outline, cells_of
from drapnet.diagnosis.tally import Tally
from drapnet.files.scan import Scan
from drapnet.imaging.crop import Crop
from drapnet.imaging.masks import pack_mask
from drapnet.imaging.spec import Preprocessing
from drapnet.labels import LABELS
from drapnet.model.manifest import Manifest, Member

MANIFEST = Manifest(version="test", preprocessing=Preprocessing(), members=[Member(blocks=((1, 4),))] * 2)
SIDE, FIELD_MM = 96, 300


class Ball:
    """An ellipsoid. x grows to the patient's left, y to the back and z to the feet, in mm."""

    def __init__(self, centre, radii, hounsfield=-850, opaque=False, outlined=True):
        self.centre, self.radii = centre, np.broadcast_to(radii, 3)
        self.hounsfield, self.opaque, self.outlined = hounsfield, opaque, outlined
        self.ml = 4 / 3 * np.pi * np.prod(self.radii) / 1000

    def holds(self, *place):
        return sum(((at - c) / r) ** 2 for at, c, r in zip(place, self.centre, self.radii, strict=True)) <= 1


RIGHT, LEFT = Ball((-70, 0, 120), (60, 85, 120)), Ball((70, 0, 120), (52, 80, 120))


def lesion(centre, radius, hounsfield=20):
    return Ball(centre, radius, hounsfield, opaque=True)


def lung(label="HC", sure=0.995, **more):
    """The ensemble's answer on a slice."""
    probabilities = np.full(4, (1 - sure) / 3, np.float32)
    probabilities[LABELS.index(label)] = sure
    members, heat = np.stack([probabilities] * 2), np.zeros((3, 2, 2), np.uint8)
    return LungFinding(label, by_label(probabilities), members, (), heat, Crop(0, 0, 8, 8), label, **more)


def read(*shapes, depths=None, step=5, shape=(200, 200), tilt=0, said=(), known=True, side=SIDE, lost=0):
    """The answer on two lungs with `shapes` in them. `said` holds (from mm, to mm, the ensemble's answer)."""
    depths = np.arange(-10 + step / 2, 250, step) if depths is None else depths
    axis = ((np.arange(side) + 0.5) / side - 0.5) * FIELD_MM
    spacing = (FIELD_MM / shape[0], FIELD_MM / shape[1]) if known else None
    cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    tally = Tally(Scan("", "dicom", len(depths), None, oriented=known), lost=lost)
    for at in depths:
        place = axis, axis[:, None] * cos - (at - 120) * sin, 120 + (at - 120) * cos + axis[:, None] * sin
        logits, density = np.full((3, side, side), -9.0), np.full((side, side), 40.0)
        for ball in (RIGHT, LEFT, *shapes):
            inside = ball.holds(*place)
            density[inside] = ball.hounsfield
            logits[:2, inside] = [[9 if ball.outlined else -9], [9 if ball.opaque else -9]]
        crop, admitted = Crop(0, 0, *shape), (logits[0] > 0).any()
        answer = next((found for top, end, found in said if top <= at < end), lung())
        answer = replace(answer, crop=crop)
        position = -float(at) if known else None
        tally.slices.append(SliceFinding("f", 0, None, position, shape, answer if admitted else None))
        cells = cells_of(*(torch.from_numpy(one).float()[None] for one in (logits, density)))[0].numpy()
        tally.outlines.append(Outline(pack_mask(cells), crop, shape, spacing) if admitted else None)
    return tally.outcome(MANIFEST)


def codes(case):
    return [reason.code for reason in case.review_reasons]


def key_depths(case):
    return [-case.slices[key].position for key in case.keys]
