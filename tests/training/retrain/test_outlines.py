from dataclasses import replace

import cv2
import numpy as np
import pytest

from drapnet.imaging.preprocess import prepare
from drapnet.model.outliner import PREPROCESSING, Outliner
from drapnet.phantom.anatomy import draw
from training.retrain import outlines
from training.samples import Samples, sample_of


@pytest.fixture(scope="module")
def samples():
    """These readers draw wide of the lesions."""
    parts = []
    for seed, label in enumerate(["COVID-19"] * 4 + ["HC"]):
        phantom = draw(label, seed, 256)
        wide = cv2.dilate(phantom.lesions.astype(np.uint8), np.ones((7, 7))) > 0
        parts.append(sample_of(prepare(phantom.pixels, True, PREPROCESSING), label, str(seed), lesions=wide))
    return Samples.joined(parts)


def test_it_learns_how_the_readers_outline(samples, monkeypatch):
    monkeypatch.setattr(outlines, "STEPS", 10)
    parent, ill = Outliner.load(), samples.subset(slice(4))
    taught = outlines.teach_outliner(parent, samples, lambda: None)
    assert outlines.mean_dice(taught.outliner, ill) > outlines.mean_dice(parent, ill) + 0.01


def test_an_outliner_that_does_no_better_is_dropped(samples, monkeypatch):
    monkeypatch.setattr(outlines, "STEPS", 2)
    monkeypatch.setattr(outlines, "LEARNING_RATE", 0.0)
    assert outlines.teach_outliner(Outliner.load(), samples, lambda: None).outliner is None


def test_a_lesion_that_the_reader_passed_over_is_not_taught_as_healthy(samples):
    ill = samples.subset(slice(4))
    one_lung = replace(ill, lesions=ill.lesions * (np.arange(192) < 96).astype(np.uint8))
    counted = outlines._counting_what_was_outlined(Outliner.load(), one_lung).lungs > 0
    assert counted[one_lung.lesions > 127].all()
    assert counted[(ill.lesions > 127) & (one_lung.lesions == 0)].mean() < 0.5
