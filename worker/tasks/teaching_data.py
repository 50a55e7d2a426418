"""Reading the slices that a retraining learns from. A case that is deleted meanwhile is passed over."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from drapnet.cases.locking import is_deleted
from drapnet.cases.pixels import load_pixels
from drapnet.errors import Refused
from drapnet.imaging.preprocess import prepare
from drapnet.labelled.holdout import Placed
from drapnet.labelled.outlines import filled
from drapnet.labels import HEALTHY
from drapnet.model.bundle import Bundle
from drapnet.model.device import choose_device
from drapnet.model.outliner import PREPROCESSING
from drapnet.reading_room.teaching import each_image_once
from drapnet.store.tables.cases import Slice
from training.retrain import last_block, outlines
from training.retrain.site_slices import SiteReader, SiteSlices, site_slices
from training.samples import CLASS_OF, Samples, sample_of
from worker.tasks.retraining_job import RetrainingJob

CHUNK = 32
LEAST_JUDGED_OUTLINES = 3
"""Holdout patients with outlines. With fewer, the gate could not tell that a new outliner is worse."""
MOST_HEALTHY = 400
"""Slices for the outliner, which draws no more than this in all its steps."""


class Taught(NamedTuple):
    slice: Slice
    case: Placed


def teaching_slices(placed: Sequence[Placed]) -> list[Taught]:
    slices = (Taught(one, case) for case in placed if case.side == "training" for one in case.final.slices)
    taught = each_image_once(slices, lambda one: one.slice.hash, lambda one: one.case.final.label)
    if len({one.case.patient for one in taught}) < 2:
        raise Refused(
            "Too few training patients are left: the same images carry different labels. Correct them."
        )
    return taught


def read_site_slices(job: RetrainingJob, base: Bundle, taught: Sequence[Taught]) -> SiteSlices:
    job.begin("Reading the labelled slices", len(taught))
    with_windows = last_block.can_tune(base, len({one.case.patient for one in taught}))
    reader = SiteReader(base, choose_device(job.site.settings.device), with_windows)

    def read(chunk: Sequence[Taught]) -> bytes:
        images = {
            index: prepare(pixels, one.slice.units == "hounsfield", base.manifest.preprocessing).image
            for index, one in enumerate(chunk)
            if (pixels := _pixels(job, one)) is not None
        }
        part = reader.read(np.stack([*images.values()])) if images else {}
        return safetensors.torch.save(part | {"read": torch.tensor([*images], dtype=torch.long)})

    parts, present = [], []
    for start in range(0, len(taught), CHUNK):
        chunk = taught[start : start + CHUNK]
        name = digest(base.manifest.version, str(with_windows), *(one.slice.hash for one in chunk))
        part = safetensors.torch.load(job.kept(f"{name}.views", partial(read, chunk)))
        present += [chunk[index] for index in part.pop("read").tolist()]
        parts += [part] if part else []
        job.report(done=start + len(chunk))
    if not parts:
        raise Refused("Every labelled case was deleted while the job ran.")
    labels = [CLASS_OF[one.case.final.label] for one in present]
    return site_slices(base, parts, labels, [one.case.patient for one in present])


def read_outlined_slices(
    job: RetrainingJob, placed: Sequence[Placed], taught: Sequence[Taught]
) -> Samples | None:
    """The outlined and the healthy slices. None where outlines are too few to learn from and to judge by."""
    outlined = [one for one in taught if one.slice.id in one.case.final.outlines]
    judged = {case.patient for case in placed if case.side == "holdout" and case.final.outlines}
    patients = {one.case.patient for one in outlined}
    if len(patients) < outlines.LEAST_PATIENTS or len(judged) < LEAST_JUDGED_OUTLINES:
        return None
    healthy = [one for one in taught if one.case.final.label == HEALTHY][-MOST_HEALTHY:]
    samples = []
    for one in outlined + healthy:
        if (pixels := _pixels(job, one)) is not None:
            final, prepared = one.case.final, prepare(pixels, one.slice.units == "hounsfield", PREPROCESSING)
            mask = filled(final.outlines.get(one.slice.id, []), pixels.shape) > 0
            samples.append(sample_of(prepared, final.label, one.case.patient, lesions=mask))
        job.report()
    return Samples.joined(samples)


def _pixels(job: RetrainingJob, one: Taught) -> NDArray[np.int16] | None:
    try:
        return load_pixels(job.site.blobs, one.slice)
    except FileNotFoundError:
        if is_deleted(job.site, one.slice.case_id):
            return None
        raise


def digest(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]
