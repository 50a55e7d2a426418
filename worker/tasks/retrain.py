"""The tasks of the retraining queue: make a candidate and judge it, or judge a registered version."""

import hashlib
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import safetensors.torch
import torch

from drapnet.cases.pixels import load_pixels
from drapnet.errors import Refused
from drapnet.imaging.preprocess import prepare
from drapnet.jobs.leases import Lease
from drapnet.labelled.holdout import Placed, split_site_and_commit
from drapnet.labelled.identity import keyed_fingerprint
from drapnet.labelled.label_counts import shortage, teaching_patients
from drapnet.model.bundle import Bundle
from drapnet.model.device import choose_device
from drapnet.model.manifest import Seen, fingerprint
from drapnet.reading_room.teaching import each_image_once
from drapnet.registry import bundles, versions
from drapnet.registry.comparison import Comparison
from drapnet.registry.reports import store_comparison
from drapnet.registry.runs import ComparePayload
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Slice
from training.retrain.candidate import curves, make_candidate
from training.retrain.features import Trunks, evidence_weights
from training.retrain.labelled_slices import LabelledSlices, slice_features
from training.retrain.memory import has_memory
from training.retrain.trials import FREEDOMS, Trial, run_trial
from training.samples import CLASS_OF
from worker.tasks.compare import judge
from worker.tasks.retraining_job import RetrainingJob

CHUNK = 32


class Taught(NamedTuple):
    slice: Slice
    case: Placed


def retrain(lease: Lease) -> None:
    """Starts again from the serving model's origin with today's labels, so a corrected one is unlearnt."""
    job, labels_until = RetrainingJob(lease), now()
    placed, serving = _survey(job)
    if missing := shortage(teaching_patients((case.final, case.patient) for case in placed)):
        raise Refused(f"{missing} Copies of one image count as one patient.")
    with job.site.session() as db:
        base = job.bundle(versions.origin_of(db, serving))
    if not has_memory(base):
        raise Refused(
            f"{base.manifest.version} keeps no memory of its training data, so it would forget. "
            "Serve the shipped model, or one from `drapnet train` with evidence heads."
        )
    taught = _teaching_slices(placed)
    # Labels may change between two attempts, and then nothing that was fitted to the old ones is reused.
    digest = _digest(
        lease.id, base.manifest.version, *(one.slice.hash + one.case.final.label for one in taught)
    )
    version = f"site-{labels_until:%Y%m%d}-{digest[:6]}"
    packed = job.kept(f"{digest}.zip", partial(_train, job, base, taught, digest, version))
    with bundles.unpacked(packed) as folder:
        comparison = judge(job, Bundle.load(folder), job.bundle(serving), placed)
        _finish(job, comparison, folder, _data(taught) | {"labels_until": labels_until.isoformat()})


def compare(lease: Lease) -> None:
    job = RetrainingJob(lease)
    placed, serving = _survey(job)
    _finish(
        job,
        judge(job, job.bundle(cast(ComparePayload, lease.payload)["version"]), job.bundle(serving), placed),
    )


def _survey(job: RetrainingJob) -> tuple[list[Placed], str]:
    job.begin("Splitting the patients")
    with job.site.session() as db:
        versions.register_shipped(db, job.site.blobs)
        return split_site_and_commit(db, job.report), versions.serving_version(db)


def _teaching_slices(placed: Sequence[Placed]) -> list[Taught]:
    slices = (Taught(one, case) for case in placed if case.side == "training" for one in case.final.slices)
    taught = each_image_once(slices, lambda one: one.slice.hash, lambda one: one.case.final.label)
    if len({one.case.patient for one in taught}) < 2:
        raise Refused(
            "Too few training patients are left: the same images carry different labels. Correct them."
        )
    return taught


def _train(job: RetrainingJob, base: Bundle, taught: list[Taught], digest: str, version: str) -> bytes:
    labelled = _labelled_slices(job, base, taught)

    def attempt(name: str) -> bytes:
        return run_trial(base, labelled, name, job.report).model_dump_json().encode()

    job.begin("Fitting", len(FREEDOMS))
    trials = []
    for name in FREEDOMS:
        trials.append(Trial.model_validate_json(job.kept(f"{digest}.{name}", partial(attempt, name))))
        job.report(done=len(trials), curves=curves(trials))
    patients = {one.case.details.patient_key for one in taught}
    seen = Seen(
        pictures=[fingerprint(one.slice.hash) for one in taught],
        keyed_patients=[keyed_fingerprint(job.secret, patient) for patient in patients if patient],
    )
    with tempfile.TemporaryDirectory() as folder:
        make_candidate(base, labelled, trials, version, seen).save(Path(folder))
        return bundles.pack(Path(folder))


def _labelled_slices(job: RetrainingJob, base: Bundle, taught: list[Taught]) -> LabelledSlices:
    job.begin("Reading the labelled slices", len(taught))
    trunks = Trunks(base, choose_device(job.site.settings.device))

    def read(slices: list[Slice]) -> bytes:
        spec, blobs = base.manifest.preprocessing, job.site.blobs
        images = [prepare(load_pixels(blobs, one), one.units == "hounsfield", spec).image for one in slices]
        features = slice_features(trunks, evidence_weights(base), np.stack(images))
        return safetensors.torch.save({str(member): own.contiguous() for member, own in enumerate(features)})

    chunks = []
    for start in range(0, len(taught), CHUNK):
        slices = [one.slice for one in taught[start : start + CHUNK]]
        name = _digest(base.manifest.version, *(one.hash for one in slices))
        chunks.append(safetensors.torch.load(job.kept(f"{name}.features", partial(read, slices))))
        job.report(done=start + len(slices))
    _, patients = np.unique([one.case.patient for one in taught], return_inverse=True)
    return LabelledSlices(
        [torch.cat([chunk.pop(str(member)) for chunk in chunks]) for member in range(len(base.networks))],
        torch.tensor([CLASS_OF[one.case.final.label] for one in taught]).repeat_interleave(2),
        torch.from_numpy(patients).repeat_interleave(2),
    )


def _data(taught: list[Taught]) -> dict[str, Any]:
    return {
        "slices": len(taught),
        "patients": len({one.case.patient for one in taught}),
        "patients_by_label": dict(teaching_patients((one.case.final, one.case.patient) for one in taught)),
        "cases": sorted({one.case.final.case_id for one in taught}),
    }


def _finish(
    job: RetrainingJob, comparison: Comparison, bundle: Path | None = None, data: dict[str, Any] | None = None
) -> None:
    """The candidate and its comparison appear together, and only under the lease."""
    job.report(version=comparison.candidate)
    with job.lease.finishing() as db:
        if bundle:
            versions.enter(db, job.site.blobs, bundle, "retrained", data)
        store_comparison(db, comparison)
    job.site.blobs.delete_tree(job.folder)


def _digest(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]
