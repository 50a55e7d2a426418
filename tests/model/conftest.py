import numpy as np
import pytest

from drapnet.imaging.preprocess import prepare
from drapnet.labels import LABELS
from drapnet.model.bundle import Bundle
from drapnet.phantom.anatomy import draw


@pytest.fixture(scope="module")
def shipped():
    return Bundle.load()


@pytest.fixture(scope="module")
def images(shipped):
    drawn = [draw(label, seed, size=256) for seed, label in enumerate([*LABELS, "COVID-19", "HC"])]
    return np.stack([prepare(one.pixels, True, shipped.manifest.preprocessing).image for one in drawn])
