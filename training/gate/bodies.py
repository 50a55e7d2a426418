"""Drawn axial sections with no lung in them, and drawn long views, in Hounsfield units."""

import numpy as np
from numpy.random import Generator

from training.gate.canvas import SIDE, Picture, blur, field, oval, resize, warp
from training.gate.lungs import with_gas

AIR, FAT, MUSCLE = -1000, -100, 50


def head(rng: Generator) -> Picture:
    u, body = rng.uniform, _air()
    wide, high, bone, skull = u(0.26, 0.38), u(0.34, 0.46), u(700, 1500), u(0.015, 0.04)
    oval(body, 0.5, 0.5, wide + 0.02, high + 0.02, u(-60, 40))
    oval(body, 0.5, 0.5, wide, high, bone)
    oval(body, 0.5, 0.5, wide - skull, high - skull, 35)
    _pair(body, u(0.02, 0.06), 0.5, u(0.01, 0.04), u(0.04, 0.16), 5, u(-20, 20))
    if rng.random() < 0.7:
        top = 0.5 - high
        oval(body, 0.5, top + u(0.15, 0.25), wide * 0.75, u(0.12, 0.22), u(-60, 50))
        oval(body, 0.5, top + 0.02, 0.05, u(0.03, 0.09), MUSCLE)
        x, y, size = u(0.1, 0.16), top + u(0.14, 0.2), u(0.04, 0.09)
        _pair(body, x, y, size + 0.012, size * 1.2 + 0.012, bone)
        _pair(body, x, y, size, size * 1.2, AIR if rng.random() < 0.7 else 10)
        _pair(body, u(0.015, 0.03), y, u(0.008, 0.02), u(0.05, 0.15), AIR)
        oval(body, 0.5, top + u(0.3, 0.42), u(0.02, 0.08), u(0.01, 0.05), AIR)
        x, y = wide * u(0.55, 0.8), u(0.52, 0.66)
        _pair(body, x, y, u(0.05, 0.14), u(0.03, 0.06), bone, u(-50, -20))
        for _ in range(rng.integers(0, 9)):
            _pair(body, x + u(-0.04, 0.05), y + u(-0.04, 0.04), u(0.005, 0.02), u(0.005, 0.02), AIR)
    return _finished(rng, body)


def neck(rng: Generator) -> Picture:
    u, body = rng.uniform, _air()
    wide, high = u(0.16, 0.36), u(0.18, 0.38)
    if rng.random() < 0.4:
        oval(body, 0.5, u(0.6, 0.7), u(0.4, 0.7), u(0.12, 0.2), u(-80, 40))
        _pair(body, u(0.3, 0.42), u(0.55, 0.68), u(0.03, 0.06), u(0.02, 0.06), u(300, 800))
    oval(body, 0.5, 0.5, wide, high, FAT)
    for _ in range(9):
        _pair(
            body,
            wide * u(0, 0.6),
            0.5 + high * u(-0.6, 0.6),
            wide * u(0.1, 0.3),
            high * u(0.1, 0.3),
            u(40, 150),
        )
    if rng.random() < 0.5:
        _pair(body, wide * 0.45, 0.5 - high * 0.55, 0.02, high * u(0.1, 0.35), u(800, 1600), -30)
    oval(body, 0.5, 0.5 - high * u(0.2, 0.65), u(0.02, 0.09), u(0.015, 0.06), AIR)
    _vertebra(rng, body, 0.5 + high * u(-0.05, 0.15))
    return _finished(rng, body)


def trunk(rng: Generator) -> Picture:
    """An abdomen or a pelvis."""
    u, body = rng.uniform, _air()
    wide, high, fat = u(0.34, 0.54), u(0.24, 0.38), u(0.01, 0.09)
    oval(body, 0.5, 0.5, wide, high, FAT)
    wide, high = wide - fat, high - fat
    oval(body, 0.5, 0.5, wide, high, MUSCLE)
    oval(body, 0.5, 0.47, wide - 0.03, high - 0.055, u(-110, -30))
    for _ in range(rng.integers(8, 30)):
        x, y = 0.5 + wide * u(-0.7, 0.7), 0.5 + high * u(-0.65, 0.4)
        oval(body, x, y, u(0.01, 0.06), u(0.01, 0.04), rng.choice([10, 40, 70, 110, 300]), u(0, 180))
    if rng.random() < 0.5:
        oval(body, 0.5 - wide / 2, 0.47, wide * u(0.2, 0.45), high * u(0.4, 0.7), u(50, 130))
        _pair(body, wide * 0.45, 0.5 + high * 0.4, 0.05, 0.06, u(30, 220))
        _vertebra(rng, body, 0.5 + high * u(0.25, 0.5))
    else:
        oval(body, 0.5, u(0.38, 0.48), u(0.04, 0.14), u(0.04, 0.12), u(0, 40))
        _pair(body, wide * 0.55, 0.5 + high * 0.45, wide * 0.4, high * 0.3, MUSCLE, -35)
        for _ in range(rng.integers(1, 4)):
            shape = wide * u(0.3, 0.65), 0.5 + high * u(-0.3, 0.5)
            long, short, angle = u(0.04, 0.16), u(0.015, 0.06), u(-70, -20)
            _pair(body, *shape, long, short, u(500, 1000), angle)
            _pair(body, *shape, long - 0.01, short - 0.01, u(150, 350), angle)
        oval(body, 0.5, 0.5 + high * 0.7, u(0.02, 0.13), u(0.015, 0.05), u(250, 600))
    return _finished(rng, with_gas(rng, body))


def limbs(rng: Generator) -> Picture:
    u, body = rng.uniform, _air()
    apart = rng.choice([0, u(0.18, 0.27)])
    radius = u(0.1, 0.23) if apart else u(0.2, 0.42)
    _pair(body, apart, 0.5, radius, radius * u(0.85, 1.2), FAT)
    _pair(body, apart, 0.5, radius * u(0.6, 0.92), radius * u(0.6, 0.85), MUSCLE)
    for _ in range(rng.integers(1, 4)):
        x, y, bone = apart + radius * u(-0.4, 0.4), 0.5 + radius * u(-0.4, 0.4), radius * u(0.1, 0.5)
        _pair(body, x, y, bone, bone, u(700, 1600))
        _pair(body, x, y, bone * 0.7, bone * 0.7, u(-60, 250))
    return _finished(rng, body)


def continued(rng: Generator, view: Picture) -> Picture:
    """Carry a coronal or sagittal view of the chest on down into a drawn abdomen."""
    rows, columns = view.shape
    shape = (int(rows * rng.uniform(0.2, 1.3)), columns)
    last = np.broadcast_to(blur(view[-3:], 2)[-1], shape)
    organs = np.where(field(rng, rng.uniform(8, 25), shape) > 0, rng.uniform(30, 150), FAT)
    below = np.where((last > -400) & (last < 180), blur(organs, 0.8), last).astype(np.float32)
    below += (last > 180) * np.sin(np.arange(shape[0]) / 2.5)[:, None] * 150
    return np.vstack([view, with_gas(rng, warp(rng, below, 0.02))])


def long_view(rng: Generator, lung: Picture) -> Picture:
    """A coronal or sagittal chest of any build. `lung` is a patch of real lung, for its texture."""
    u, body, lungs = rng.uniform, _air(), np.zeros((SIDE, SIDE), np.float32)
    wide, top, dome = u(0.3, 0.5), u(0.02, 0.2), u(0.55, 0.9)
    oval(body, 0.5, 0.7, wide + 0.04, 0.75 - top, u(-80, 40))
    coronal = rng.random() < 0.7
    if coronal:
        oval(body, 0.5, top + 0.08, u(0.4, 0.7), u(0.08, 0.16), u(-60, 40))
        _pair(lungs, wide * 0.48, dome - 0.1, wide * 0.42, dome - 0.13 - top, 1, -u(2, 12))
        _pair(lungs, wide * 0.4, dome + 0.15, wide * 0.5, u(0.17, 0.26), 0)
        oval(lungs, u(0.5, 0.58), dome - 0.1, u(0.05, 0.22), u(0.1, 0.22), 0)
        oval(lungs, 0.5, 0.5, u(0.04, 0.08), 0.6, 0)
    else:
        oval(lungs, 0.5, dome - 0.1, wide * 0.8, dome - 0.13 - top, 1)
        oval(lungs, u(0.3, 0.5), dome + 0.15, wide, u(0.2, 0.35), 0, u(0, 30))
    lungs[int(SIDE * (dome + 0.08)) :] = 0
    if coronal and rng.random() < 0.5:
        fork = top + u(0.2, 0.32)
        oval(body, 0.5, fork / 2, 0.02, fork / 2 + 0.02, AIR)
        _pair(body, 0.06, fork + 0.04, 0.09, 0.015, AIR, 45)
    elif coronal:
        for y in np.arange(0, 1, u(0.06, 0.09)):
            oval(body, 0.5, y, 0.045, 0.025, u(250, 500))
    body += blur(lungs, 0.7) * (resize(lung) - body)
    return warp(rng, blur(body, 0.6), u(0.005, 0.025))


def _air() -> Picture:
    return np.full((SIDE, SIDE), AIR, np.float32)


def _pair(
    body: Picture, out: float, y: float, wide: float, high: float, value: float, angle: float = 0
) -> None:
    oval(body, 0.5 + out, y, wide, high, value, angle)
    oval(body, 0.5 - out, y, wide, high, value, -angle)


def _vertebra(rng: Generator, body: Picture, y: float) -> None:
    size, bone = rng.uniform(0.035, 0.065), rng.uniform(250, 800)
    oval(body, 0.5, y, size, size * 0.85, bone)
    oval(body, 0.5, y + size * 1.3, size * rng.uniform(0.8, 1.8), size * 0.5, bone * 1.3)
    oval(body, 0.5, y + size * 2, size * 0.2, size * 0.8, bone * 1.3)
    oval(body, 0.5, y + size * 1.15, size * 0.4, size * 0.35, 25)


def _finished(rng: Generator, body: Picture) -> Picture:
    if rng.random() < 0.6:
        table, y, wide = _air(), rng.uniform(0.45, 0.62), rng.uniform(0.4, 0.8)
        oval(table, 0.5, y, wide, 0.38, rng.uniform(-400, 400))
        oval(table, 0.5, y - 0.015, wide, 0.38, AIR)
        table[: int(SIDE * 0.7)] = AIR
        body = np.where(body == AIR, table, body)
    body = warp(rng, warp(rng, body, rng.uniform(0.003, 0.015)), 0.004, 24)
    return blur(body, 0.6) + field(rng, 80) * rng.uniform(2, 18)
