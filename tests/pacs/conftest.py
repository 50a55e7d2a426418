import itertools

import pytest

from drapnet.pacs import receiving, series
from drapnet.pacs.instance import identify


@pytest.fixture
def receive(site):
    """receive(datasets) does with each what the listener does."""
    numbers = itertools.count()

    def keep(datasets):
        for dataset in datasets:
            path = site.blobs.scratch / f"{next(numbers)}.dcm"
            dataset.save_as(path, enforce_file_format=True)
            receiving.keep(site, identify(path, dataset.SOPInstanceUID), "SCANNER")

    return keep


@pytest.fixture
def fall_quiet(site, work):
    """fall_quiet() lets the quiet period pass, and does the work that follows."""

    def complete(then=work):
        site.settings.dicom_quiet_seconds = 0
        series.queue_complete(site)
        then()

    return complete
