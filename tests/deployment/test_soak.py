from functools import partial

import pytest

from benchmarks.soak import Soak
from benchmarks.soak_sites import embedded, production


@pytest.mark.parametrize("form", [partial(production, workers=1), embedded], ids=["production", "embedded"])
def test_no_fault_loses_or_doubles_what_was_acknowledged(form, tmp_path):
    with form(tmp_path, lease_seconds=5) as target:
        outcome = Soak(target).run(uploads=80, faults=len(target.faults))
        assert target.stop() == 0
    assert outcome.broken == []
    assert (outcome.acknowledged, outcome.votes) == (80, 40)
    assert outcome.faults.keys() == target.faults.keys()
    assert outcome.retries > 0
