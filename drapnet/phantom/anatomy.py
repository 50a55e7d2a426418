"""Draw one axial slice of the phantom's chest."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from drapnet.labels import CLEAR, LABELS, OTHER
from drapnet.phantom.canvas import Canvas, Layer
from drapnet.phantom.lesions import paint_lesions
from drapnet.phantom.vessels import vessels

LUNG_HEIGHT = 250.0
"""Millimetres from level 0, the apex, to level 1, the base."""

FAT, MUSCLE, BLOOD, MARROW, CORTEX, AIR = -105.0, 48.0, 42.0, 230.0, 820.0, -1000.0

_LEAST_SIZE = 256


@dataclass(frozen=True, eq=False)
class Phantom:
    """(size, size) arrays, anterior at the top and the patient's right at the left."""

    pixels: NDArray[np.int16]
    """Hounsfield units."""
    lungs: NDArray[np.bool_]
    lesions: NDArray[np.bool_]


def draw(label: str = "HC", seed: int = 0, size: int = 512, level: float = 0.5) -> Phantom:
    """One seed is one patient. `level` runs from the lungs' apex at 0 to their base at 1, and beyond."""
    if label not in (*LABELS, OTHER, CLEAR):
        raise ValueError(f"The phantom can't show {label!r}. Choose from {', '.join(LABELS)}.")
    chest = _Chest(seed, max(size, _LEAST_SIZE), level)
    canvas = chest.canvas
    body = chest.paint_wall()
    lungs = chest.paint_lungs(chest.paint_mediastinum())
    lesions = paint_lesions(canvas, lungs, label, seed, level, chest.scale)
    chest.paint_airways()
    chest.paint_bones()
    chest.paint_table()

    rng = np.random.default_rng([seed, 4, round(abs(level + 1) * 1e6)])
    noise = rng.standard_normal(body.shape, np.float32) * (14 + 20 * body)
    layers = [canvas.blur(canvas.hounsfield + noise, 0.42), lungs, lesions]
    if size != canvas.size:
        layers = [np.asarray(cv2.resize(a, (size, size), interpolation=cv2.INTER_AREA)) for a in layers]
    return Phantom(layers[0].clip(-1024, 3071).round().astype(np.int16), layers[1] > 0.5, layers[2] > 0.35)


class _Chest:
    def __init__(self, seed: int, size: int, level: float) -> None:
        self.rng = np.random.default_rng([seed, 1])
        self.canvas = Canvas(size, self.rng)
        self.seed, self.level = seed, level
        self.scale = float(self.rng.uniform(0.93, 1.03))
        self.fat = float(self.rng.uniform(6, 14))
        self.grain = self.canvas.texture(self.rng, 5)
        self.cage = self.along({-0.1: 0.42, 0.0: 0.5, 0.1: 0.72, 0.25: 0.9, 0.45: 0.99, 0.7: 1.02})

    def along(self, values: dict[float, float]) -> float:
        """A measure that is given at a few levels, at this slice's level."""
        return float(np.interp(self.level, list(values), list(values.values())))

    def oval(
        self, x: float, y: float, width: float, height: float, angle: float = 0, square: float = 2
    ) -> Layer:
        scale = self.scale
        return self.canvas.oval(x * scale, y * scale, width * scale, height * scale, angle, square)

    def cavity(self, side: int, margin: float = 0) -> Layer:
        """One half of the inside of the rib cage."""
        cage = self.cage
        x, y = side * 63 * cage, 3 + 22 * (1 - cage)
        return self.oval(x, y, 66 * cage + margin, 90 * cage + margin, -side * 9, 2.25)

    def paint_wall(self) -> Layer:
        canvas, fat = self.canvas, self.fat
        width = self.along({0.0: 152, 0.3: 149, 0.6: 146})
        height = self.along({-0.1: 78, 0.1: 97, 0.4: 109})
        middle = self.along({-0.1: 18, 0.4: 4})
        body = self.oval(0, middle, width + fat, height + fat, square=2.55)
        canvas.paint(body, 10)
        canvas.paint(
            self.oval(0, middle, width + fat - 2, height + fat - 2, square=2.55), FAT + 9 * self.grain
        )
        muscle = MUSCLE + 7 * self.grain
        shoulder = self.along({0.0: 1.7, 0.35: 1.1, 0.7: 0.6})
        inside = self.oval(0, middle, width + 1, height + 2, square=2.55)
        for side in (-1, 1):
            canvas.paint(
                self.oval(side * 60, middle + 11 - height, 56, 10 * shoulder, side * 11) * inside, muscle
            )
            canvas.paint(self.oval(side * (width - 28), 66, 52, 15 * shoulder, -side * 52) * inside, muscle)
            canvas.paint(self.oval(side * 33, middle + height - 14, 30, 15, -side * 4), muscle)
            canvas.paint(self.cavity(side, 14), FAT / 2)
        canvas.paint(np.maximum(self.cavity(-1, 11.5), self.cavity(1, 11.5)), muscle)
        return body

    def paint_mediastinum(self) -> Layer:
        """Everything inside the rib cage that is not lung."""
        canvas, along = self.canvas, self.along
        heart = along({0.36: 0, 0.44: 0.66, 0.55: 0.92, 0.7: 1, 0.82: 0.85, 0.92: 0})
        great = along({0.0: 0.45, 0.2: 0.7, 0.28: 1, 0.5: 1, 0.6: 0})
        arch = along({0.18: 0, 0.24: 1, 0.3: 1, 0.34: 0})
        hilum = along({0.33: 0, 0.4: 1, 0.52: 1, 0.62: 0})
        descending = along({0.22: 0, 0.28: 12.5, 1.0: 11})
        liver, spleen = (math.sqrt(along({top: 0, 1.0: 1, 1.1: 1.3})) for top in (0.79, 0.85))
        organs = [
            self.oval(-62, -4, 78 * liver, 96 * liver),
            self.oval(68, 0, 76 * spleen, 96 * spleen),
            self.oval(15, -33, 60 * heart, 43 * heart, -33),
            self.oval(-18, -24, 25 * heart, 31 * heart),
            self.oval(-8, -36, 16 * great, 16 * great),
            self.oval(-26, -19, 9 * great, 10 * great),
            self.oval(21, -31, 14 * hilum, 17 * hilum),
            self.oval(10, -4, 44 * arch, 13 * arch, 62),
            self.oval(-22, -5, 29 * hilum, 8 * hilum, -17),
            self.oval(34, -5, 23 * hilum, 8.5 * hilum, 52),
            self.oval(23, 33, descending, descending),
            self.oval(3, 23, 8, 5.5),
        ]
        core = [self.oval(0, -10, along({0.0: 27, 0.3: 23, 0.6: 17}), 62), self.oval(0, -60, 7, 44)]
        spine = [self.oval(0, 50, 21, 24), self.oval(0, 90, 30, 30)]
        solid = canvas.rounded(np.maximum.reduce([*organs, *core, *spine]), 4)
        inside = np.maximum.reduce([self.cavity(-1), self.cavity(1), self.oval(0, -10, 40, 68 * self.cage)])
        canvas.paint(inside, FAT + 25 + 14 * self.grain)
        canvas.paint(np.maximum.reduce(organs) * inside, BLOOD + 4 * self.grain)
        return np.maximum(solid, np.maximum.reduce(organs))

    def paint_lungs(self, mediastinum: Layer) -> Layer:
        canvas = self.canvas
        shrink = self.along({-0.02: -34, 0.01: -13, 0.08: 0, 0.98: 0, 1.02: -70})
        halves = np.maximum(self.cavity(-1, shrink), self.cavity(1, shrink))
        lungs = canvas.rounded(halves * (1 - mediastinum), 1.8)
        # Lying on the back, the lungs are a little denser behind.
        tissue = -875 + 0.2 * canvas.y + 5 * self.grain + 11 * canvas.texture(self.rng, 2.2)
        tree = vessels(canvas, self.seed, self.level * LUNG_HEIGHT, self.scale)
        # Real vessels are too fine to see near the chest wall. More than that looks like disease.
        tree *= canvas.blur(np.maximum(halves, self.oval(0, 0, 70, 60)), 22) ** 6
        canvas.paint(lungs, tissue + tree * (BLOOD - tissue))
        return lungs

    def paint_airways(self) -> None:
        apart = self.along({0.33: 0, 0.4: 15, 0.5: 38, 0.66: 54})
        radius = self.along({0.33: 8.5, 0.42: 6, 0.52: 3.6, 0.66: 2, 0.72: 0})
        stretch = self.along({0.33: 1, 0.4: 1.7, 0.52: 1.2})
        y = self.along({0.0: -8, 0.38: 8, 0.5: 14, 0.66: 30})
        for wall, hounsfield in ((1.3 if radius else 0, 0.0), (0, AIR)):
            for side in (-1, 1):
                airway = self.oval(side * apart - 2, y, radius * stretch + wall, radius + wall, side * 12)
                self.canvas.paint(airway, hounsfield)

    def paint_table(self) -> None:
        axis = self.canvas.axis
        below = np.hypot(axis[None, :], axis[:, None] + 330) - 470
        self.canvas.paint(np.clip(1.4 - np.abs(below), 0, 1) * (np.abs(axis) < 165), 60)

    def paint_bones(self) -> None:
        cage, canvas = self.cage, self.canvas
        bones = [(0.0, 48.0, 17.5, 15.5, 0.0), (0, 77, 14, 9, 0), (0, 94, 3.2, 13, 0)]
        bones += [
            (0, -83 * cage + 14 * (1 - cage) - 8, self.along({0.1: 24, 0.3: 14, 0.8: 11, 0.9: 0}), 5.5, 0)
        ]
        blade = self.along({0.0: 40, 0.35: 36, 0.55: 0})
        for side in (-1, 1):
            bones += [(side * 20, 83, 14, 4, side * 30), (side * 116, 78, blade, 3, -side * 42)]
            # Ribs slope down towards the front, so from slice to slice each one moves round the chest.
            for rib in range(5):
                bearing = 1.72 - 0.62 * (rib + self.level * 9.5 % 1)
                cos, sin = math.cos(bearing), math.sin(bearing)
                x = (66 * cage + 6) * math.copysign(abs(cos) ** 0.89, cos)
                y = (90 * cage + 6) * math.copysign(abs(sin) ** 0.89, sin)
                x, y = 0.988 * x + 0.156 * y + 63 * cage, 0.988 * y - 0.156 * x + 3 + 22 * (1 - cage)
                tangent = math.degrees(math.atan2(90 * cos, -66 * sin)) - 9
                bones.append((side * x, y, 9.5 + 3.5 * max(sin, 0), 4.2, side * tangent))
        for x, y, width, height, angle in bones:
            canvas.paint(self.oval(x, y, width, height, angle), CORTEX)
        marrow = MARROW + 45 * self.grain
        for x, y, width, height, angle in bones:
            canvas.paint(self.oval(x, y, width - 1.6, height - 1.6, angle), marrow)
        canvas.paint(self.oval(0, 72, 8.5, 8), 20)
