import numpy as np
import pytest

from benchmarks.plain import PlainEnsemble
from drapnet.imaging.preprocess import prepare
from drapnet.labels import LABELS
from drapnet.model.bundle import Bundle
from drapnet.model.ensemble import Ensemble
from drapnet.phantom.anatomy import draw


@pytest.fixture(scope="module")
def answers():
    bundle = Bundle.load()
    drawn = [draw(label, seed, 256).pixels for seed in (1, 2) for label in LABELS]
    images = np.stack([prepare(pixels, True, bundle.manifest.preprocessing).image for pixels in drawn])
    return Ensemble(bundle, "cpu").predict(images), PlainEnsemble(bundle).predict(images)


def test_the_fast_paths_probabilities_are_the_plain_builds(answers):
    fast, plain = answers
    np.testing.assert_allclose(fast.probabilities, plain.probabilities, atol=0.001, rtol=0)


def test_the_fast_paths_heatmaps_are_pytorch_grad_cams(answers):
    fast, plain = answers
    heat = fast.heat[np.arange(len(plain.diseases)), plain.diseases]
    assert np.abs(heat.astype(int) - plain.heat).max() <= 2
    # A clear lung is dark, and a flat map has no correlation.
    lit = [(ours, theirs) for ours, theirs in zip(heat, plain.heat, strict=True) if theirs.max() >= 16]
    assert lit
    assert min(np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] for ours, theirs in lit) >= 0.99
