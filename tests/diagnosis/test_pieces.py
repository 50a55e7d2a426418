import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from drapnet.diagnosis.outline import LUNG, OPACITY
from drapnet.diagnosis.pieces import opaque_pieces


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(3, 6), st.sampled_from([0, 0.03, 0.2, 0.5]), st.booleans())
def test_the_pieces_are_those_that_scipy_finds_in_the_whole_volume(seed, slices, share, across):
    opaque = np.random.default_rng(seed).random((slices, 9, 9)) < share
    structure = ndimage.generate_binary_structure(3, 1)
    structure[1] = True
    structure[[0, 2]] &= across
    expected, expected_count = ndimage.label(opaque, structure)

    found, count = opaque_pieces(LUNG + opaque * OPACITY, across)

    assert [one.places.tolist() for one in found] == [np.flatnonzero(one).tolist() for one in opaque]
    pairs = set(zip(np.concatenate([one.pieces for one in found]), expected[opaque], strict=True))
    assert count == expected_count == len(pairs) == len({ours for ours, _ in pairs})
