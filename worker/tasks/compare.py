"""Running two models over the holdout's whole cases, by the same path that serves."""

from collections.abc import Sequence
from functools import partial

from pydantic import TypeAdapter

from drapnet.cases.scans import stored_scan
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.diagnosis.finding import Refusal
from drapnet.labelled.holdout import Placed
from drapnet.labelled.identity import Learnt
from drapnet.model.bundle import Bundle
from drapnet.registry.comparison import Comparison, Judged, Recall, Said, compare
from drapnet.store.tables.cases import Case
from worker.tasks.retraining_job import RetrainingJob

_ANSWER: TypeAdapter[Said | None] = TypeAdapter(Said | None)


def judge(job: RetrainingJob, candidate: Bundle, serving: Bundle, placed: Sequence[Placed]) -> Comparison:
    cases = _unseen(placed, [Learnt(bundle.manifest.seen, job.secret) for bundle in (candidate, serving)])
    job.begin("Comparing on the holdout", len(cases))
    models = [Diagnoser(bundle, job.site.settings.device) for bundle in (serving, candidate)]
    judged = []
    for done, case in enumerate(cases, start=1):
        case_id = case.final.case_id
        old, new = (
            _ANSWER.validate_json(
                job.kept(f"{case_id}.{model.version}", partial(_answer, job, model, case_id))
            )
            for model in models
        )
        if old and new:
            truth = case.final.label
            judged.append(
                Judged(case_id=case_id, patient=case.patient, truth=truth, serving=old, candidate=new)
            )
        job.report(done=done)
    recall = [Recall(**row) for row in candidate.manifest.evaluation.get("recall", [])]
    return compare(candidate.manifest.version, serving.manifest.version, judged, recall)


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


def _answer(job: RetrainingJob, model: Diagnoser, case_id: str) -> bytes:
    """Null for a case that was deleted since the job began."""
    with job.site.session() as db:
        case = db.get(Case, case_id)
        if case is None:
            return _ANSWER.dump_json(None)
        scan = stored_scan(db, job.site.blobs, case)
    outcome = model.diagnose(scan, lambda *_: job.report())
    if isinstance(outcome, Refusal):
        return _ANSWER.dump_json(Said(label=None, needs_review=True))
    return _ANSWER.dump_json(Said(label=outcome.label, needs_review=outcome.needs_review))
