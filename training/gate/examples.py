"""An endless supply of labelled thumbnails, made from the real material."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from drapnet.diagnosis.gate_network import KINDS, SIZE, thumbnail
from training.gate import bodies, impostors, lungs
from training.gate.canvas import Picture, resize, stretch, warp
from training.gate.material import Piece, grouped
from training.gate.presentation import cropped, lung_window, presented, tissue_window, window

T = TypeVar("T")
Example = tuple[Picture, str]


class Examples:
    """Each scene gives an upright picture in 0..1 and its kind."""

    def __init__(self, pieces: list[Piece], seed: int) -> None:
        self.rng: Generator = np.random.default_rng(seed)
        chests = [piece for piece in pieces if piece.kind == "chest"]
        self.pictures = grouped([piece for piece in chests if not piece.hounsfield])
        self.slices = grouped([piece for piece in chests if piece.hounsfield and piece.step])
        self.phantoms = [piece for piece in chests if piece.hounsfield and not piece.step]
        self.beyond_lungs = grouped([piece for piece in pieces if piece.kind == "no_lung" and piece.step])
        self.others = grouped([piece for piece in pieces if piece.kind != "chest" and not piece.step])
        self.medical = [group for group in self.others if group[0].kind != "not_ct"] or self.others
        scans = grouped([piece for piece in pieces if piece.step])
        self.volumes = [(np.stack([piece.pixels for piece in scan]), scan[0].step) for scan in scans]
        self.whole_bodies = [body for body in map(_whole_body, chests) if body is not None]
        scenes: dict[Callable[[], Example], float] = {
            self.chest_picture: 29,
            self.chest_in_hounsfield: 13,
            self.phantom: 1.5,
            self.chest_in_tissue_window: 6,
            self.without_lung: 18,
            self.reformat: 13,
            self.radiograph: 4,
            self.other_modality: 4,
            self.drawn: 4.5,
            self.contact_sheet: 1.5,
            self.real_other: 12,
        }
        self.scenes = list(scenes)
        self.chances = np.array(list(scenes.values())) / sum(scenes.values())

    def batch(self, count: int) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Thumbnails (count, SIZE, SIZE), and indices into KINDS."""
        thumbnails, kinds = np.empty((count, SIZE, SIZE), np.uint8), np.empty(count, np.int64)
        for index, scene in enumerate(self.rng.choice(len(self.scenes), count, p=self.chances)):
            picture, kind = self.scenes[scene]()
            thumbnails[index] = thumbnail(presented(self.rng, picture), hounsfield=False) * 255 + 0.5
            kinds[index] = KINDS.index(kind)
        return thumbnails, kinds

    def chest_picture(self) -> Example:
        # The square root gives a large source more turns than a small one, but not all of them.
        sizes = np.sqrt([len(group) for group in self.pictures])
        picture = stretch(self._one(self.pictures[self.rng.choice(len(sizes), p=sizes / sizes.sum())]).pixels)
        if self._chance(0.3):
            picture = window(picture, self.rng.uniform(0, 0.04), self.rng.uniform(0.7, 1))
        return cropped(self.rng, picture, self.rng.choice([0, 0, 0.06, 0.12, 0.22])), "chest"

    def chest_in_hounsfield(self) -> Example:
        return lung_window(self.rng, self._framing(self._chest())), "chest"

    def phantom(self) -> Example:
        return lung_window(self.rng, self._framing(self._one(self.phantoms).pixels)), "chest"

    def chest_in_tissue_window(self) -> Example:
        chest = self._framing(self._chest())
        enhanced = chest + np.clip(chest, 0, 40) * self.rng.choice([0, self.rng.uniform(0, 3)])
        return tissue_window(self.rng, enhanced), "soft_tissue_window"

    def without_lung(self) -> Example:
        return self._any_window(self._framing(self._lungless())), "no_lung"

    def reformat(self) -> Example:
        return self._any_window(cropped(self.rng, self._long_view(), 0.14), lung=0.75), "not_axial"

    def radiograph(self) -> Example:
        volume, step = self._one(self.volumes)
        summed = volume[:, ::2].mean(1) if self._chance(0.75) else volume[:, :, ::2].mean(2)
        projection = resize(summed, len(volume) * step, summed.shape[1])
        if self._chance(0.4):
            below = int(len(projection) * self.rng.uniform(0.1, 1.2))
            projection = np.vstack(
                [projection, warp(self.rng, resize(projection[-8:], below, summed.shape[1]), 0.03)]
            )
        return cropped(self.rng, impostors.radiograph(self.rng, projection), 0.1), "not_ct"

    def other_modality(self) -> Example:
        body = self._one([self._real_chest, self._lungless, self._long_view])()
        if self._chance(0.15):
            return 1 - lung_window(self.rng, body), "not_ct"
        return self._one([impostors.resonance, impostors.resonance, impostors.emission])(
            self.rng, body
        ), "not_ct"

    def drawn(self) -> Example:
        draw = self._one([impostors.ultrasound, impostors.page, impostors.shapes, impostors.texture])
        return draw(self.rng), "not_ct"

    def contact_sheet(self) -> Example:
        """Many views in one picture, among a program's panels."""
        sheet = resize(impostors.page(self.rng), 240, 240)
        down, across = self._one([(2, 2), (2, 3), (3, 3), (1, 3), (4, 4)])
        rows, columns = (self.rng.uniform(140, 240, 2) // (down, across)).astype(int)
        views = [self._one([self.chest_picture, self.reformat])()[0] for _ in range(3)]
        tiles = np.block(
            [[resize(self._one(views), rows, columns) for _ in range(across)] for _ in range(down)]
        )
        top, left = self.rng.integers(0, 241 - np.array(tiles.shape))
        sheet[top : top + len(tiles), left : left + tiles.shape[1]] = tiles
        return sheet, "not_ct"

    def real_other(self) -> Example:
        piece = self._one(self._one(self.medical if self._chance(0.3) else self.others))
        if piece.hounsfield:
            return self._any_window(cropped(self.rng, warp(self.rng, piece.pixels, 0.015), 0.12)), piece.kind
        most = self.rng.choice([0.05, 0.15, 0.35 if piece.kind == "not_ct" else 0.15])
        picture = stretch(cropped(self.rng, warp(self.rng, piece.pixels, self.rng.uniform(0, 0.03)), most))
        if piece.kind == "not_ct" and self._chance(0.25):
            picture = 1 - picture
        return window(picture, self.rng.uniform(0, 0.1), self.rng.uniform(0.5, 1.1)), piece.kind

    def _real_chest(self) -> Picture:
        return self._one(self._one(self.slices)).pixels

    def _chest(self) -> Picture:
        chest = self._real_chest() if self._chance(0.55) else self._one(self.whole_bodies)
        return lungs.diseased(self.rng, chest) if self._chance(0.5) else chest

    def _lungless(self) -> Picture:
        choice = self.rng.random()
        if choice < 0.35:
            real = warp(self.rng, self._one(self._one(self.beyond_lungs)).pixels, 0.015)
            return lungs.with_gas(self.rng, real) if self._chance(0.5) else real
        if choice < 0.55:
            return lungs.as_abdomen(self.rng, self._one(self.whole_bodies))
        return self._one([bodies.head, bodies.head, bodies.neck, bodies.trunk, bodies.trunk, bodies.limbs])(
            self.rng
        )

    def _long_view(self) -> Picture:
        volume, step = self._one(self.volumes)
        side = volume.shape[1]
        at = int(side * self.rng.uniform(0.25, 0.75))
        if self._chance(0.2):
            chest = self._one(self.whole_bodies)
            texture = np.where(lungs.enclosed_air(chest), chest, np.roll(chest, len(chest) // 6, 1))
            view = bodies.long_view(self.rng, np.where(texture > -150, -820, texture).astype(np.float32))
        else:
            cut = volume[:, at] if self._chance(0.68) else volume[:, :, at]
            view = warp(self.rng, resize(cut, len(volume) * step, side), self.rng.uniform(0, 0.035), 4)
        if self._chance(0.3):
            view = bodies.continued(self.rng, view)
        return lungs.diseased(self.rng, view) if self._chance(0.4) else view

    def _framing(self, hounsfield: Picture) -> Picture:
        """The whole field of view, or a crop as tight as the body's wall."""
        rows, columns = np.nonzero(hounsfield[::2, ::2] > -300)
        if self._chance(0.5) or len(rows) < 100:
            return hounsfield
        top, bottom = 2 * np.quantile(rows, (0.005, 0.97)).astype(int)
        left, right = 2 * np.quantile(columns, (0.005, 0.995)).astype(int)
        return cropped(self.rng, hounsfield[top : bottom + 4, left : right + 4], 0.14)

    def _any_window(self, hounsfield: Picture, lung: float = 0.65) -> Picture:
        if self._chance(0.04):
            return window(hounsfield, self.rng.uniform(-20, 5), self.rng.uniform(70, 130))
        return (lung_window if self._chance(lung) else tissue_window)(self.rng, hounsfield)

    def _one(self, choices: Sequence[T]) -> T:
        return choices[int(self.rng.integers(len(choices)))]

    def _chance(self, probability: float) -> bool:
        return self.rng.random() < probability


def _whole_body(piece: Piece) -> Picture | None:
    """A picture in guessed Hounsfield units, if it shows the body's outline and keeps its soft tissue."""
    if piece.hounsfield or (piece.pixels > 250).mean() > 0.05:
        return None
    guessed = lungs.as_hounsfield(piece.pixels)
    framed_by_air = (guessed[:6] < -600).mean() > 0.9
    return guessed if framed_by_air and lungs.enclosed_air(guessed).mean() > 0.05 else None
