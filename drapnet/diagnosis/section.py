"""A lesion's shape on one slice. Each measure is taken when it is first needed, and most never are."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.distance import pdist


class Section:
    def __init__(self, shape: NDArray[np.bool_], cell: tuple[float, float]) -> None:
        """`cell` is the millimetres between the shape's rows, and between its columns."""
        self._left, self._top, width, height = cv2.boundingRect(shape.view(np.uint8))
        self._shape = shape[self._top : self._top + height, self._left : self._left + width].astype(np.uint8)
        self._cell = cell

    @cached_property
    def middle(self) -> tuple[int, int]:
        """The row and column of a cell well inside it."""
        depth = cv2.distanceTransform(_bordered(self._shape), cv2.DIST_L2, 3)
        row, column = divmod(int(depth.argmax()), depth.shape[1])
        return self._top + row - 1, self._left + column - 1

    @cached_property
    def diameter_mm(self) -> float:
        """The longest."""
        corners = cv2.convexHull(self._outline)[:, 0, ::-1] * self._cell
        return float(pdist(corners).max(initial=0)) + (self._cell[0] * self._cell[1]) ** 0.5 / 2

    @cached_property
    def core_mm(self) -> float:
        """The diameter of the widest circle inside it. A vessel or a band is long, but has no core."""
        left, top, width, height = cv2.boundingRect(self._outline)
        # At twice the resolution, the widest circle's centre can lie between cells.
        fine = _bordered(self._shape[top : top + height, left : left + width]).repeat(2, 0).repeat(2, 1)
        return float(2 * ndimage.distance_transform_edt(fine, np.divide(self._cell, 2)).max())

    @cached_property
    def _outline(self) -> cv2.typing.MatLike:
        """A lesion can meet one slice in several parts: the largest is measured."""
        outlines, _ = cv2.findContours(self._shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return max(outlines, key=cv2.contourArea)


def _bordered(shape: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.copyMakeBorder(shape, 1, 1, 1, 1, cv2.BORDER_CONSTANT), np.uint8)
