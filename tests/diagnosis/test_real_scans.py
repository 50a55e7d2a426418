"""The shipped networks on the real files beside the repository."""

import csv
from functools import cache
from pathlib import Path

import pytest

from drapnet.diagnosis.finding import CaseFinding
from drapnet.diagnosis.review import TECHNICAL
from drapnet.files.reader import read
from drapnet.files.sources import sources_from
from drapnet.imaging.masks import mask_picture
from tests.diagnosis.outlines import codes
from tests.diagnosis.painting import with_nodule, with_slices, with_tiny_nodules

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")

CLEAR = ["healthy", "lidc-0009", "lidc-0293"]
ILL = {"covid": "COVID-19", "ricord-1a-361": "COVID-19", "cap": "CAP"} | dict.fromkeys(
    ["cancer", "lidc-0003", "lidc-0008", "lidc-0028", "ricord-1b-425"], "other"
)


def scan_of(name):
    (scan,) = read(sources_from([*DATA.glob(f"scans/{name}"), *DATA.glob(f"volumes/{name}.*")])).scans
    return scan


@pytest.fixture(scope="module")
def diagnose(diagnoser):
    return cache(lambda name: diagnoser.diagnose(scan_of(name)))


@pytest.mark.parametrize("name", CLEAR)
def test_a_clear_scan_is_clear_with_no_flag(diagnose, name):
    case = diagnose(name)
    assert (case.finding, case.label, case.differential, case.review_reasons) == ("clear", "HC", [], [])
    assert case.extent.percent < 0.3


@pytest.mark.parametrize(("name", "disease"), ILL.items())
def test_an_ill_scan_is_abnormal_and_its_disease_is_not_ruled_out(diagnose, name, disease):
    case = diagnose(name)
    assert (case.finding, case.needs_review) == ("abnormal", True)
    assert disease in case.differential
    assert TECHNICAL.isdisjoint(codes(case))


@pytest.mark.parametrize("name", ["covid", "cap"])
def test_key_slices_are_among_those_that_radiologists_marked(diagnose, name):
    with (DATA / "scans.csv").open() as table:
        marked = {row["file"] for row in csv.DictReader(table) if row["lesion"] == "1"}
    case = diagnose(name)
    assert {case.slices[key].file for key in case.keys} <= marked


def test_a_tumour_is_the_first_key_slice_and_is_not_headlined_as_pneumonia(diagnose):
    case = diagnose("lidc-0003")
    assert 26 <= case.keys[0] <= 38
    assert (case.lesions[0].side, case.differential[0]) == ("left", "other")


def test_a_painted_nodule_of_10_mm_is_not_clear(diagnoser):
    scan = scan_of("lidc-0293")
    slices = list(scan.slices())
    case = diagnoser.diagnose(with_slices(scan, with_nodule(slices, slices[30].position, 160, 75, 10)))
    assert case.finding != "clear"
    assert (case.keys[0], case.lesions[0].side) == (30, "right")


def test_lungs_painted_full_of_tiny_nodules_are_abnormal(diagnoser, diagnose):
    scan = scan_of("lidc-0293")
    found = diagnose("lidc-0293").slices
    lungs = [
        mask_picture(one.lung and one.lung.mask, one.lung and one.lung.crop, one.shape) > 0 for one in found
    ]
    case = diagnoser.diagnose(with_slices(scan, with_tiny_nodules(list(scan.slices()), lungs)))
    assert (case.finding, case.differential[0]) == ("abnormal", "SPT")
    assert "tiny_nodules" in codes(case)


def test_what_is_not_a_chest_ct_is_refused(diagnoser):
    scans = [scan for path in (DATA / "not-chest").iterdir() for scan in read(sources_from([path])).scans]
    outcomes = list(diagnoser.diagnose_all(scans))
    assert outcomes
    assert [one.slices[0].file for one in outcomes if isinstance(one, CaseFinding)] == []
