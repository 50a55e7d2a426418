"""The tasks of the retraining queue: make a candidate and judge it, or judge a registered version."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from drapnet.errors import Refused
from drapnet.jobs.leases import Lease
from drapnet.labelled.holdout import Placed, split_site_and_commit
from drapnet.labelled.identity import keyed_fingerprint
from drapnet.labelled.label_counts import shortage, teaching_patients
from drapnet.model.bundle import Bundle
from drapnet.model.manifest import Seen, fingerprint
from drapnet.model.outliner import Outliner
from drapnet.registry import bundles, versions
from drapnet.registry.comparison import Comparison
from drapnet.registry.reports import store_comparison
from drapnet.registry.runs import ComparePayload
from drapnet.store.tables.base import now
from training.retrain.candidate import add_outliner, curves, make_candidate, planned_trials
from training.retrain.memory import has_memory
from training.retrain.outlines import teach_outliner
from training.retrain.trials import Trial
from worker.tasks.compare import judge
from worker.tasks.retraining_job import RetrainingJob
from worker.tasks.teaching_data import Taught, digest, read_outlined_slices, read_site_slices, teaching_slices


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
    taught = teaching_slices(placed)
    # Labels may change between two attempts, and then nothing that was fitted to the old ones is reused.
    name = digest(lease.id, base.manifest.version, *(one.slice.hash + one.case.final.label for one in taught))
    version = f"site-{labels_until:%Y%m%d}-{name[:6]}"
    packed = job.kept(f"{name}.zip", partial(_train, job, base, placed, taught, name, version))
    with bundles.unpacked(packed) as folder:
        comparison = judge(job, Bundle.load(folder), job.bundle(serving), placed)
        _finish(job, comparison, folder, _data(taught) | {"labels_until": labels_until.isoformat()})


def compare(lease: Lease[ComparePayload]) -> None:
    job = RetrainingJob(lease)
    placed, serving = _survey(job)
    _finish(job, judge(job, job.bundle(lease.payload["version"]), job.bundle(serving), placed))


def _survey(job: RetrainingJob) -> tuple[list[Placed], str]:
    job.begin("Splitting the patients")
    with job.site.session() as db:
        versions.register_shipped_and_commit(db, job.site.blobs)
        return split_site_and_commit(db, job.report), versions.serving_version(db)


def _train(
    job: RetrainingJob, base: Bundle, placed: Sequence[Placed], taught: list[Taught], name: str, version: str
) -> bytes:
    site = read_site_slices(job, base, taught)
    plans = planned_trials(base, site, job.report)
    trials: list[Trial] = []
    job.begin("Fitting", len(plans))
    for run in plans.values():
        trials.append(
            Trial.model_validate_json(job.kept(f"{name}.{len(trials)}.trial", partial(_as_json, run)))
        )
        job.report(done=len(trials), curves=curves(trials))
    patients = {one.case.details.patient_key for one in taught}
    seen = Seen(
        pictures=[fingerprint(one.slice.hash) for one in taught],
        keyed_patients=[keyed_fingerprint(job.secret, patient) for patient in patients if patient],
    )
    candidate = make_candidate(base, site, trials, version, seen)
    if outlined := read_outlined_slices(job, placed, taught):
        job.begin("Learning from readers' outlines")
        add_outliner(candidate, teach_outliner(base.outliner or Outliner.load(), outlined, job.report))
    with tempfile.TemporaryDirectory() as folder:
        candidate.save(Path(folder))
        return bundles.pack(Path(folder))


def _as_json(run: Callable[[], Trial]) -> bytes:
    return run().model_dump_json().encode()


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
