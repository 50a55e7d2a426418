"""The shipped model and gate on the real files beside the repository."""

import csv
from pathlib import Path

import pytest

from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.reader import read
from drapnet.files.sources import sources_from
from drapnet.labels import DISEASES

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")


def diagnose(diagnoser, name):
    (scan,) = read(sources_from([DATA / "scans" / name])).scans
    return diagnoser.diagnose(scan)


def test_the_healthy_scan_is_a_plain_hc(diagnoser):
    finding = diagnose(diagnoser, "healthy")
    assert (finding.label, finding.review_reasons) == ("HC", [])


@pytest.mark.parametrize(("name", "labels"), [("covid", ["COVID-19"]), ("cap", DISEASES)])
def test_an_ill_scans_key_slices_are_among_those_that_radiologists_marked(diagnoser, name, labels):
    with (DATA / "scans.csv").open() as table:
        marked = {row["file"] for row in csv.DictReader(table) if row["lesion"] == "1"}
    finding = diagnose(diagnoser, name)
    assert finding.label in labels
    assert {finding.slices[key].file for key in finding.keys} <= marked


def test_the_cancer_scan_needs_review(diagnoser):
    assert diagnose(diagnoser, "cancer").needs_review


def test_what_is_not_a_chest_ct_is_refused(diagnoser):
    scans = [scan for path in (DATA / "not-chest").iterdir() for scan in read(sources_from([path])).scans]
    outcomes = list(diagnoser.diagnose_all(scans))
    assert outcomes
    assert [one.slices[0].file for one in outcomes if isinstance(one, CaseFinding)] == []
