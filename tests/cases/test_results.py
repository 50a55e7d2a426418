import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from sqlalchemy import func, select

from drapnet.cases import details, results
from drapnet.cases.pixels import load_pixels, pack, unpack
from drapnet.cases.scans import slices_of, stored_scan
from drapnet.store.tables.results import Result
from drapnet.store.tables.uploads import Upload
from tests.stored_cases import finding_of, saved_slices, scan_of

PIXELS = np.random.default_rng(0).integers(-1024, 3000, (3, 40, 50), np.int16)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays(np.int16, array_shapes(min_dims=2, max_dims=2, max_side=20)))
def test_stored_pixels_come_back_exactly(pixels):
    assert np.array_equal(unpack(pack(pixels.T), pixels.T.shape), pixels.T)


@pytest.mark.both_databases
def test_a_stored_case_is_the_scan_again(db, blobs, make_case):
    case = make_case("CAP", pixels=PIXELS, patient_id="7\0", patient_name="Müller^Jo")
    scan = stored_scan(db, blobs, case)
    assert np.array_equal([one.pixels for one in scan.slices()], PIXELS)
    assert (scan.details.patient_name, scan.geometry.positions) == ("Müller^Jo", (0, -5, -10))
    detail = details.case_detail(db, case)
    assert (detail.label, detail.key_slices) == ("CAP", [1])
    assert [one.key for one in details.upload_cases(db, case.upload_id)[0].slices] == [False, True, False]


@pytest.mark.both_databases
def test_a_late_slice_adds_a_result_and_a_resent_series_does_not(site, db, make_case):
    case = make_case("HC", pixels=PIXELS[1:])
    before = [one.id for one in slices_of(db, case.id)]
    whole = scan_of(PIXELS, positions=[5.0, 0.0, -5.0])
    for _ in range(2):
        with site.session() as own:
            saved = saved_slices(site, case.id, whole)
            results.renew_case(own, own.get(Upload, case.upload_id), whole, saved, finding_of(whole, "SPT"))
            own.commit()
    db.expire_all()
    after = slices_of(db, case.id)
    assert [one.id for one in after[1:]] == before
    assert np.array_equal([load_pixels(site.blobs, one) for one in after], PIXELS)
    assert db.scalars(select(Result.label).order_by(Result.created_at)).all() == ["HC", "SPT"]
    assert db.scalar(select(func.count()).select_from(Upload)) == 1
    assert len(list(site.blobs.keys(f"cases/{case.id}"))) == 1
