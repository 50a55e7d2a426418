"""Cases with a chosen answer, stored by the worker's own code but without a model."""

import itertools

import numpy as np

from drapnet.cases import results
from drapnet.cases.pixels import SliceWriter
from drapnet.diagnosis.finding import CaseFinding, LungFinding, SliceFinding
from drapnet.files.scan import Details, Geometry, Scan, Slice, pixel_hash
from drapnet.imaging import masks
from drapnet.imaging.crop import Crop
from drapnet.labels import LABELS
from drapnet.schema import Extent, Lesion, LungExtent, MemberVote, ReviewReason
from drapnet.store.tables.base import new_id
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload

DIFFERENTIALS = {
    "COVID-19": ["COVID-19", "CAP"],
    "CAP": ["CAP", "COVID-19"],
    "SPT": ["SPT", "other"],
    "HC": ["other"],
}

_seeds = itertools.count()


def scan_of(pixels, positions=None, suitability=0.5, **details):
    positions = positions or [-5.0 * index for index in range(len(pixels))]
    slices = [
        Slice(one, "hounsfield", f"{index}.dcm", pixel_hash(one), position=position, spacing=(0.7, 0.7))
        for index, (one, position) in enumerate(zip(pixels, positions, strict=True))
    ]
    known = {"details": Details(**details), "geometry": Geometry(tuple(positions)), "oriented": True}
    return Scan("0.dcm", "dicom", len(slices), lambda: iter(slices), suitability=suitability, **known)


def finding_of(scan, label="HC", needs_review=False, keys=None, model="test", percent=12.5):
    probabilities = {name: 0.85 if name == label else 0.05 for name in LABELS}
    heat = np.zeros((3, 20, 20), np.uint8)
    for disease in range(3):
        heat[disease, 8:12, 2 + 6 * disease : 6 + 6 * disease] = 200
    ill = label != "HC"
    percent = percent if ill else 0.0
    mask = np.zeros((20, 20), np.uint8)
    mask[2:18, 2:8] = mask[2:18, 12:18] = masks.LUNG
    mask[8:12, 2:8] = masks.OPACITY if ill else masks.LUNG
    outlined = {"mask": masks.pack_mask(mask), "opacity_percent": percent}
    slices = []
    for one in scan.slices():
        crop = Crop(0, 0, *one.pixels.shape)
        lung = LungFinding(label, probabilities, np.zeros((1, 4), np.float32), (), heat, crop, **outlined)
        slices.append(SliceFinding(one.file, 0, None, one.position, one.pixels.shape, lung))
    members = [MemberVote(member="drapnet-1", label=label, probabilities=probabilities)]
    reasons = [ReviewReason(code="low_confidence", reason="The model is unsure.")] * needs_review
    keys = list(keys or [len(slices) // 2])
    rows, columns = slices[keys[0]].shape
    place = {"slice": keys[0], "x": columns // 4, "y": rows // 2, "side": "right", "zone": "middle"}
    opaque = 40 * percent
    extent = Extent(
        percent=percent,
        opacity_ml=opaque,
        lung_ml=4000,
        ground_glass_ml=0.75 * opaque,
        consolidation_ml=0.25 * opaque,
        right=LungExtent(
            percent=2 * percent, opacity_ml=opaque, lung_ml=2000, upper=0, middle=4 * percent, lower=0
        ),
        left=LungExtent(percent=0, opacity_ml=0, lung_ml=2000, upper=0, middle=0, lower=0),
    )
    return CaseFinding(
        *(model, label, probabilities, label, members, reasons, slices, keys, []),
        finding="abnormal" if ill else "unsure" if needs_review else "clear",
        differential=DIFFERENTIALS[label] if ill or needs_review else [],
        extent=extent,
        lesions=[Lesion(**place, diameter_mm=30, ml=opaque)] * ill,
    )


def saved_slices(site, case_id, scan):
    writer = SliceWriter(site.blobs, case_id)
    for one in scan.slices():
        writer.add(one)
    return writer.publish()


def store_case(
    site,
    label="HC",
    *,
    slices=3,
    pixels=None,
    needs_review=False,
    keys=None,
    owner=None,
    percent=12.5,
    **details,
):
    """`pixels` is a list of int16 arrays.

    `details` are fields of Details, `suitability`, `synthetic` or `reference`.
    """
    if pixels is None:
        pixels = np.random.default_rng(next(_seeds)).integers(-1000, 200, (slices, 64, 64), np.int16)
    upload = Upload(status="done", owner_id=owner and owner.id, synthetic=details.pop("synthetic", False))
    upload.reference = details.pop("reference", None)
    scan = scan_of(pixels, **details)
    with site.session() as db:
        db.add(upload)
        db.flush()
        saved = saved_slices(site, new_id(), scan)
        results.add_case(
            db, upload, scan, saved, finding_of(scan, label, needs_review, keys, percent=percent)
        )
        db.commit()
        return db.get_one(Case, saved.case_id)
