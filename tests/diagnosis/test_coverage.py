import numpy as np
import pytest

from drapnet.diagnosis.coverage import coverage


def scan(step=2.0, start=-20, end=280, without=(), lungs=240):
    """Positions and lung areas, from `start` to `end` mm below the apex, less the stretches `without`."""
    depths = [at for at in np.arange(start, end, step) if not any(a <= at < b for a, b in without)]
    return [-at for at in depths], [np.sin(at / lungs * np.pi) if 0 < at < lungs else None for at in depths]


@pytest.mark.parametrize(
    ("shape", "faults"),
    [
        ({}, ""),
        ({"step": 10}, ""),
        ({"start": 6, "end": 230}, ""),
        ({"start": -300, "end": 900}, ""),
        ({"lungs": 80, "start": -150, "end": 300}, ""),
        ({"without": [(100, 102)]}, ""),
        ({"without": [(250, 275)]}, ""),
        ({"without": [(100, 130)]}, "missing"),
        ({"without": [(150, 260)]}, "missing partial"),
        ({"without": [(at, at + 4) for at in range(0, 240, 12)]}, "missing"),
        ({"step": 20}, "missing"),
        ({"end": 120}, "partial"),
        ({"start": 60}, "partial"),
        ({"start": 100, "end": 104}, "partial"),
        ({"start": 180, "end": 600}, "partial incidental"),
        ({"start": -200, "end": 40}, "partial incidental"),
    ],
)
def test_a_scan_says_what_it_lacks(shape, faults):
    cover = coverage(*scan(**shape))
    assert {fault for fault in ("missing", "partial", "incidental") if getattr(cover, fault)} == set(
        faults.split()
    )


def test_a_lone_slice_is_no_partial_scan():
    cover = coverage([12.0], [0.3])
    assert not (cover.partial or cover.missing or cover.incidental or cover.tips.any())


def test_gas_far_below_the_lungs_is_not_lung():
    positions, areas = scan(end=400)
    lung = coverage(positions, areas).lung.tolist()
    areas[-20] = 0.1
    assert coverage(positions, areas).lung.tolist() == lung


def test_slices_in_the_lungs_that_the_gate_refused_count_as_missing():
    positions, areas = scan()
    areas[60:70] = [None] * 10
    assert coverage(positions, areas).missing


def test_lungs_that_end_abruptly_in_mid_scan_are_partial():
    positions, areas = scan()
    assert coverage(positions, areas[:80] + [None] * 70).partial


def test_slices_at_one_position_share_its_width():
    assert coverage([4.0, 2.0, 2.0, 0.0], [1, 1, 1, 1]).widths.tolist() == [2, 1, 1, 2]


@pytest.mark.parametrize(("twice", "repeated"), [(2, False), (40, True)])
def test_many_repeated_positions_are_said(twice, repeated):
    positions, areas = scan()
    order = sorted([*range(len(areas)), *range(50, 50 + twice)])
    assert coverage([positions[n] for n in order], [areas[n] for n in order]).repeated == repeated


def test_a_few_pictures_each_count_in_full_but_are_not_the_whole_lungs():
    cover = coverage([None] * 3, [0.01, 0.3, 0.02])
    assert cover.partial
    assert not cover.tips.any()
    assert cover.widths.min() >= 20


def test_a_whole_scan_as_pictures_is_whole_unless_many_are_unreadable():
    positions, areas = scan(step=5)
    whole = coverage([None] * len(positions), areas)
    assert not (whole.partial or whole.missing)
    assert coverage([None] * len(positions), areas, lost=15).missing
