import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.model.pooling import (
    FIXED_POOLS,
    RankAveragePool,
    draw_regions,
    fractional_max_pool,
    fractional_size,
)

BLOCK = torch.tensor([2.4, 8.9, 4.9, 9.2, 9.5, 9.5, 3.4, 5.4, 3.4]).view(1, 1, 3, 3)
CPU = torch.device("cpu")
quick = settings(max_examples=40, deadline=None, derandomize=True)


@pytest.mark.parametrize(
    ("pool", "expected"),
    [
        (FIXED_POOLS["average"](3), 6.29),
        (FIXED_POOLS["l2"](3), 6.88),
        (FIXED_POOLS["max"](3), 9.5),
        (FIXED_POOLS["strided"](3), 2.4),
        (RankAveragePool(3, 4), 9.28),
    ],
)
def test_the_papers_block_pools_to_the_papers_values(pool, expected):
    assert pool(BLOCK).item() == pytest.approx(expected, abs=0.006)


@quick
@given(st.data(), st.sampled_from([2, 2, 3, 4]), st.integers(4, 9), st.integers(4, 9), st.integers(0, 999))
def test_rank_pooling_picks_the_entries_that_the_tie_rule_ranks_first(data, window, rows, columns, seed):
    delta = data.draw(st.just(2) | st.integers(1, window * window))
    generator = torch.Generator().manual_seed(seed)
    features = torch.randint(0, 3, (1, 1, rows, columns), generator=generator).float().requires_grad_()
    pooled = RankAveragePool(window, delta)(features)
    pooled.sum().backward()

    expected = torch.zeros(rows, columns)
    for row in range(rows // window):
        for column in range(columns // window):
            cells = [(row * window + y, column * window + x) for y in range(window) for x in range(window)]
            first = sorted(cells, key=lambda cell: (-features[0, 0][cell].item(), cell))[:delta]
            mean = sum(features[0, 0][cell].item() for cell in first) / delta
            assert pooled[0, 0, row, column].item() == pytest.approx(mean)
            for cell in first:
                expected[cell] = 1 / delta
    assert torch.allclose(features.grad[0, 0], expected)


def test_a_delta_beyond_the_window_is_refused():
    with pytest.raises(ValueError, match="from 1 to 4"):
        RankAveragePool(2, 5)


@pytest.mark.parametrize(("alpha", "expected"), [(1.4, 21), (1.5, 20), (1.6, 19), (2, 15)])
def test_fractional_pooling_shrinks_thirty_as_the_paper_says(alpha, expected):
    pooled = fractional_max_pool(torch.rand(1, 2, 30, 30), draw_regions(30, alpha, False, CPU))
    assert pooled.shape == (1, 2, expected, expected)


@quick
@given(st.integers(3, 17), st.floats(1.1, 2), st.booleans(), st.integers(0, 999))
def test_fractional_regions_tile_the_map_in_steps_of_one_or_two(size, alpha, overlap, seed):
    generator = torch.Generator().manual_seed(seed)
    regions = draw_regions(size, alpha, overlap, CPU, generator)
    features = torch.rand(2, 3, size, size, generator=generator)
    pooled = fractional_max_pool(features, regions)

    rows, columns = ([*axis[0].tolist(), size] for axis in regions)
    assert rows[0] == columns[0] == 0
    assert set(torch.tensor([rows, columns]).diff().flatten().tolist()) <= {1, 2}
    for y in range(fractional_size(size, alpha)):
        for x in range(fractional_size(size, alpha)):
            region = features[..., rows[y] : rows[y + 1] + overlap, columns[x] : columns[x + 1] + overlap]
            assert torch.equal(pooled[..., y, x], region.amax((2, 3)))


def test_rap_on_bytes_rounds_the_mean_up_and_never_overflows():
    features = torch.randint(0, 256, (2, 8, 16, 16), generator=torch.Generator().manual_seed(0))
    pool = RankAveragePool()
    assert torch.equal(pool(features.to(torch.uint8)).float(), pool(features.float()).ceil())
