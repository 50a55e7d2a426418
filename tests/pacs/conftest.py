import itertools

import pytest
from sqlalchemy import update

from drapnet.pacs import receiving, series
from drapnet.pacs.instance import identify
from drapnet.store.tables.base import now
from drapnet.store.tables.jobs import Job
from tests.pacs.certificates import issue_all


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


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with NAME.pem and NAME.key for `authority`, `ours`, `peer`, `expired` and `stranger`."""
    return issue_all(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def later(db, work):
    """later() lets every pause end."""

    def run():
        db.execute(update(Job).values(run_after=now()))
        db.commit()
        work()

    return run
