from functools import partial

import pytest

from benchmarks.soak import Soak
from benchmarks.soak_sites import embedded, production
from benchmarks.soak_troubles import DISK, PACS


@pytest.mark.parametrize(
    ("form", "left_out"),
    [(partial(production, workers=1), [DISK, PACS]), (embedded, [])],
    ids=["production", "embedded"],
)
def test_no_fault_loses_or_doubles_what_was_acknowledged(form, left_out, tmp_path):
    with form(tmp_path, megabytes=256, lease_seconds=5, retry_seconds=0.25) as target:
        soak = Soak(target, outage_seconds=0.5)
        soak.faults = {name: fault for name, fault in soak.faults.items() if name not in left_out}
        outcome = soak.run(uploads=80, faults=len(soak.faults))
        assert target.stop() == 0
    assert outcome.broken == []
    assert (outcome.acknowledged, outcome.votes) == (80, 40)
    assert outcome.faults.keys() == soak.faults.keys()
    assert outcome.retries > 0
