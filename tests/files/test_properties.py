from functools import cache

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.files.scan import Skipped
from tests.files import forms

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def outcome(reading):
    scans = [(scan.details, scan.geometry, [found.hash for found in scan.slices()]) for scan in reading.scans]
    return sorted(scans, key=lambda scan: scan[2]), sorted(skipped.code for skipped in reading.skipped)


@cache
def untidy_export():
    return [
        *forms.series(3).values(),
        *forms.series(2, seed=1).values(),
        forms.dicom(1),
        forms.dicom(6, ImagePositionPatient=forms.ct(2).ImagePositionPatient),
        forms.dicom(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        forms.dicom(4)[:-9],
        forms.picture(forms.grey()),
    ]


@cache
def samples():
    return [
        *(forms.encode(forms.ct(), syntax) for syntax in forms.LOSSLESS),
        forms.encode(forms.enhanced()),
        *(forms.picture(forms.grey(), kind) for kind in ("PNG", "JPEG", "BMP", "TIFF")),
        forms.volume().to_bytes(),
        forms.gzipped(forms.volume().to_bytes()),
        forms.zipped(forms.series(2)),
    ]


@settings(quick, max_examples=15)
@given(st.permutations(range(10)), st.permutations(range(10)), st.booleans())
def test_any_order_and_any_names_give_the_same_result(order, names, in_a_zip):
    files = untidy_export()
    shuffled = {f"{name}": files[index] for name, index in zip(names, order, strict=True)}
    reading = forms.read_files({"a.zip": forms.zipped(shuffled)} if in_a_zip else shuffled)
    assert outcome(reading) == outcome(forms.read_files({f"{i}": file for i, file in enumerate(files)}))


@quick
@given(
    st.integers(0, 999),
    st.tuples(st.integers(32, 50), st.integers(32, 50)),
    st.sampled_from(forms.LOSSLESS),
    st.sampled_from([("<i2", 0), ("<i2", -1024), ("<u2", -3024), ("<u2", -32768)]),
    st.tuples(st.booleans(), st.sampled_from([1, -1]), st.sampled_from([1, -1])),
    st.integers(1, 3),
)
def test_any_lossless_encoding_gives_the_same_slice(seed, shape, syntax, storage, turn, fragments):
    hounsfield = np.random.default_rng(seed).integers(-3024, 3072, shape)
    (dtype, intercept), (transposed, down, across) = storage, turn
    stored = (hounsfield - intercept).astype(dtype)[::down, ::across]
    cosines = [0, down, 0, across, 0, 0] if transposed else [across, 0, 0, 0, down, 0]
    dataset = forms.ct(
        stored=stored.T if transposed else stored, RescaleIntercept=intercept, ImageOrientationPatient=cosines
    )
    assert np.array_equal(forms.only_slice(forms.encode(dataset, syntax, fragments)).pixels, hounsfield)


# Headers are at the start of most formats and at the end of zips.
places = st.integers(0, 1500) | st.integers(-200, -1) | st.integers(0, 30_000)


@settings(quick, max_examples=400)
@given(
    st.data(), st.lists(st.tuples(places, st.binary(min_size=1, max_size=4)), max_size=4), st.none() | places
)
def test_any_damage_gives_slices_or_a_reason_and_spares_the_other_files(data, scribbles, cut):
    content = bytearray(samples()[data.draw(st.integers(0, len(samples()) - 1))])
    for place, junk in scribbles:
        start = place % len(content)
        content[start : start + len(junk)] = junk
    reading = forms.read_files({"damaged": bytes(content[:cut]), "good": samples()[-7]})
    results = [*reading.skipped, *(found for scan in reading.scans for found in scan.slices())]
    assert {result.file.split("/")[0] for result in results} == {"damaged", "good"}
    for result in results:
        if isinstance(result, Skipped):
            assert result.file != "good"
            assert result.reason.endswith(".")
        else:
            assert (result.pixels.dtype, result.pixels.ndim) == (np.int16, 2)
