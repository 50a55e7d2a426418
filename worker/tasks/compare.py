"""Running two models over the holdout's whole cases, by the same path that serves."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

from pydantic import BaseModel, TypeAdapter

from drapnet.cases.locking import is_deleted
from drapnet.cases.scans import stored_scan
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import CaseFinding, Refusal
from drapnet.files.scan import Slice
from drapnet.imaging import masks
from drapnet.labelled.final_labels import FinalLabel
from drapnet.labelled.holdout import Placed
from drapnet.labelled.identity import Learnt
from drapnet.labelled.outlines import dice, filled
from drapnet.model.bundle import Bundle
from drapnet.reading_room.independence import independent_labels
from drapnet.registry import versions
from drapnet.registry.comparison import Comparison, Judged, Recall, Said, compare
from drapnet.registry.reports import count_deleted_cases
from drapnet.store.tables.cases import Case
from worker.tasks.retraining_job import RetrainingJob


class Reading(BaseModel):
    said: Said
    dice: float | None
    """Against the readers' outlines, where the case has any."""


_READING: TypeAdapter[Reading | None] = TypeAdapter(Reading | None)


def judge(job: RetrainingJob, candidate: Bundle, serving: Bundle, placed: Sequence[Placed]) -> Comparison:
    cases = _unseen(placed, [Learnt(bundle.manifest.seen, job.secret) for bundle in (candidate, serving)])
    job.begin("Comparing on the holdout", len(cases))
    models = [Diagnoser(bundle, job.site.settings.device) for bundle in (serving, candidate)]
    with job.site.session() as db:
        independent = independent_labels(db)
        deleted = count_deleted_cases(db, versions.find(db, serving.manifest.version))
    judged = []
    for done, case in enumerate(cases, start=1):
        final = case.final
        old, new = (
            _READING.validate_json(
                job.kept(f"{final.case_id}.{model.version}.reading", partial(_read, job, model, final))
            )
            for model in models
        )
        if old and new:
            judged.append(
                Judged(
                    case_id=final.case_id,
                    patient=case.patient,
                    truth=final.label,
                    serving=old.said,
                    candidate=new.said,
                    independent=independent.get(final.case_id) == final.label,
                    dice=None if old.dice is None or new.dice is None else (old.dice, new.dice),
                )
            )
        job.report(done=done)
    recall = [Recall(**row) for row in candidate.manifest.evaluation.get("recall", [])]
    return compare(candidate.manifest.version, serving.manifest.version, judged, recall, deleted)


def _unseen(placed: Sequence[Placed], models: Sequence[Learnt]) -> list[Placed]:
    """The holdout, with each set of images once, and without patients that either model was trained on."""
    holdout = [case for case in placed if case.side == "holdout"]
    known = {
        case.patient
        for case in holdout
        for learnt in models
        if learnt.patient(case.details) or any(map(learnt.picture, case.images))
    }
    return list({case.images: case for case in holdout if case.patient not in known}.values())


def _read(job: RetrainingJob, model: Diagnoser, final: FinalLabel) -> bytes:
    """Null for a case that was deleted since the job began."""
    with job.site.session() as db:
        case = db.get(Case, final.case_id)
        scan = stored_scan(db, job.site.blobs, case) if case else None
    hashes: dict[int, str] = {}

    def note(index: int, one: Slice) -> None:
        hashes[index] = one.hash
        job.report()

    try:
        outcome = model.diagnose(scan, note) if scan else None
    except FileNotFoundError:
        if not is_deleted(job.site, final.case_id):
            raise
        outcome = None
    if outcome is None:
        return _READING.dump_json(None)
    if isinstance(outcome, Refusal):
        refused = Said(label=None, needs_review=True)
        return _READING.dump_json(Reading(said=refused, dice=0 if final.outlines else None))
    said = Said.model_validate(outcome, from_attributes=True)
    return _READING.dump_json(Reading(said=said, dice=_dice(final, outcome, hashes)))


def _dice(final: FinalLabel, found: CaseFinding, hashes: dict[int, str]) -> float | None:
    """The mean over the slices that readers outlined."""
    lungs = {pixel_hash: found.slices[index].lung for index, pixel_hash in hashes.items()}
    scores = []
    for one in final.slices:
        if one.id in final.outlines:
            lung, shape = lungs.get(one.hash), (one.rows, one.columns)
            mask = masks.mask_picture(lung.mask if lung else None, lung.crop if lung else None, shape)
            scores.append(dice(mask == masks.OPACITY, filled(final.outlines[one.id], shape) > 0))
    return fmean(scores) if scores else None
