"""The real pictures that the gate's examples are made from, in one small file.

Reading the file needs only numpy and OpenCV, so that training can run on a bare GPU machine.
"""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

HOUNSFIELD_KNOTS = (-1024, -200, 250, 2000)
CODE_KNOTS = (0, 80, 215, 255)
"""Hounsfield units are kept in 8 bits, with the finest steps where soft tissue lies."""


@dataclass(frozen=True)
class Piece:
    """One real slice or picture: Hounsfield units, or grey from 0 to 255."""

    pixels: NDArray
    hounsfield: bool
    kind: str
    """One of the gate's KINDS, or "unsure" for a scan's slice with a trace of lung."""
    group: str
    """Its source, scan or file. Groups are drawn evenly, however many pieces each has."""
    step: float = 0.0
    """In a scan, the distance to the next slice, in pixels. Otherwise 0."""


def save(pieces: list[Piece], path: Path) -> None:
    blobs = []
    for piece in pieces:
        codes = np.interp(piece.pixels, HOUNSFIELD_KNOTS, CODE_KNOTS) if piece.hounsfield else piece.pixels
        quality = [cv2.IMWRITE_WEBP_QUALITY, 92 if piece.hounsfield else 85]
        blobs.append(cv2.imencode(".webp", codes.round().astype(np.uint8), quality)[1].ravel())
    np.savez_compressed(
        path,
        blobs=np.concatenate(blobs),
        ends=np.cumsum([len(blob) for blob in blobs]),
        hounsfield=[piece.hounsfield for piece in pieces],
        kind=[piece.kind for piece in pieces],
        group=[piece.group for piece in pieces],
        step=[piece.step for piece in pieces],
    )


def load(path: Path) -> list[Piece]:
    table = np.interp(np.arange(256), CODE_KNOTS, HOUNSFIELD_KNOTS).astype(np.float32)
    pieces = []
    with np.load(path) as stored:
        blobs = np.split(stored["blobs"], stored["ends"][:-1])
        columns = [stored[name].tolist() for name in ("hounsfield", "kind", "group", "step")]
    for blob, hounsfield, kind, group, step in zip(blobs, *columns, strict=True):
        codes = np.asarray(cv2.imdecode(blob, cv2.IMREAD_GRAYSCALE), np.uint8)
        pixels = table[codes] if hounsfield else codes.astype(np.float32)
        pieces.append(Piece(pixels, hounsfield, kind, group, step))
    return pieces


def grouped(pieces: list[Piece]) -> list[list[Piece]]:
    ordered = sorted(pieces, key=lambda piece: piece.group)
    return [list(group) for _, group in groupby(ordered, key=lambda piece: piece.group)]
