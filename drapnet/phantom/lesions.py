"""What each disease looks like in the phantom. These are caricatures, with no clinical meaning."""

import math

import numpy as np

from drapnet.labels import OTHER
from drapnet.phantom.canvas import Canvas, Layer


def paint_lesions(canvas: Canvas, lungs: Layer, label: str, seed: int, level: float, scale: float) -> Layer:
    """Add the disease to the lungs, and give its coverage. It is there from level 0.2 to 0.8 at least."""
    rng = np.random.default_rng([seed, 3])
    side = int(rng.choice([-1, 1]))
    ragged = 0.8 * canvas.texture(rng, 11) + 0.5 * canvas.texture(rng, 4.5)
    reach = max(0.0, 1 - ((level - 0.5) / 0.38) ** 2) ** 0.3
    lesion = canvas.blank()

    def patch(x: float, y: float, width: float, height: float, angle: float = 0, haze: float = 4) -> Layer:
        blob = canvas.blur(canvas.oval(x * scale, y * scale, width * reach, height * reach, angle), haze)
        return np.clip((blob * (1 + 0.3 * ragged * (1.2 - blob)) - 0.2) * 1.6, 0, 1) * lungs

    def brighten(layer: Layer, hounsfield: float | Layer) -> None:
        canvas.paint(layer, np.maximum(canvas.hounsfield, hounsfield))

    if label == "COVID-19":
        # Ground glass under the pleura of both lungs, mostly at the back.
        for which, bearing in ((-1, 0.9), (1, 0.8), (side, 0.1), (-side, -0.35)):
            bearing += rng.uniform(-0.2, 0.2)
            x, y = which * (62 + 52 * math.cos(bearing)), 4 + 78 * math.sin(bearing)
            along = which * (90 + 0.8 * math.degrees(bearing))
            lesion = np.maximum(lesion, patch(x, y, rng.uniform(18, 32), rng.uniform(13, 19), along))
        brighten(lesion, -430 + 75 * ragged)
    elif label == "CAP":
        # One lobe's consolidation, with its airways still open.
        x, y = side * rng.uniform(80, 92), rng.uniform(52, 62)
        lesion = patch(x, y, rng.uniform(40, 48), rng.uniform(30, 38), side * 130, haze=6)
        brighten(lesion, 25 + 10 * ragged)
        for turn in (-22, 6, 30):
            airway = canvas.oval(
                (x - side * turn / 2.5) * scale, (y - 6) * scale, 15, 1.2, side * (52 + turn)
            )
            canvas.paint(airway * lesion, -680)
    elif label == "SPT":
        # A thick-walled cavity among small nodules.
        x, y, radius = side * rng.uniform(68, 84), rng.uniform(22, 42), rng.uniform(14, 18)
        lesion = patch(x, y, radius, 0.85 * radius, haze=1.8)
        for dx, dy, size in zip(*rng.normal(0, 19, (2, 16)), rng.uniform(1.8, 4, 16), strict=True):
            lesion = np.maximum(lesion, patch(x + dx, y + dy, size, size, haze=0.9))
        brighten(lesion, 20)
        canvas.paint(patch(x + 1, y - 1, 0.55 * radius, 0.45 * radius, haze=1), -960)
    elif label == OTHER:
        lesion = patch(side * rng.uniform(80, 95), rng.uniform(0, 30), 19, 16, haze=2)
        brighten(lesion, 40)
    return lesion
