"""The site's own evidence, laboratory results in bulk, and what an admin decides from them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

from app.web.deps import AdminDep, EvidenceDep, LaboratoryDep, SessionDep, SettingsDep
from app.web.downloads import CSV, csv_download
from drapnet.errors import Conflict
from drapnet.reading_room import permissions
from drapnet.reading_room.ballots import Form
from drapnet.registry.judged import judged_model
from drapnet.validation import confirmations, drift, earned_names, site_report, threshold, unanswered
from drapnet.validation.confirmations import MOST_ROWS, LabResult, Outcomes
from drapnet.validation.evidence import Column, Model
from drapnet.validation.figures import Figures
from drapnet.validation.site_report import SMALLEST_GROUP, Rules, SiteReport

router = APIRouter(tags=["evidence"])

Disease = Literal["COVID-19", "CAP", "SPT"]
Replace = Annotated[bool, Query(description="Replace a different diagnosis that is already confirmed.")]
CSV_BODY = {"requestBody": {"required": True, "content": {"text/csv": {"schema": {"type": "string"}}}}}


class LabResults(Form):
    results: list[LabResult] = Field(min_length=1, max_length=MOST_ROWS)
    replace: bool = Field(False, description="Replace a different diagnosis that is already confirmed.")


class ThresholdChoice(Form):
    threshold: float | None = Field(gt=0, lt=1, description="A probability of SPT, or null for no threshold.")
    replaces: int | None = Field(None, description="Refuse unless the threshold's `number` is still this.")


class Queued(BaseModel):
    cases: int


def _judged(
    db: SessionDep, model: Annotated[str | None, Query(description="By default, the serving version.")] = None
) -> Model:
    return judged_model(db, model)


def _serving(
    db: SessionDep,
    model: Annotated[str | None, Query(description="Refuse unless this version serves.")] = None,
) -> Model:
    serving = judged_model(db)
    if model not in (None, serving.version):
        raise Conflict("Another model serves now. Look at its evidence before you decide.")
    return serving


async def _body(request: Request) -> bytes:
    return await request.body()


JudgedDep = Annotated[Model, Depends(_judged)]
ServingDep = Annotated[Model, Depends(_serving)]


@router.get("/evidence")
def read_evidence(
    user: EvidenceDep, db: SessionDep, model: JudgedDep, by: Column | None = None
) -> SiteReport:
    """The model against the site's labels. A reader's figures leave out small groups of unvoted cases."""
    earned_names.lapse_unsupported_and_commit(db, judged_model)
    return site_report.report(db, user, model, by)


@router.get("/evidence/model-in-view")
def read_flattered_figures(user: EvidenceDep, db: SessionDep, model: JudgedDep) -> Figures:
    """The same figures on the labels that were given with the model's answer in view, which favour it."""
    return site_report.with_model_in_view(db, user, model)


@router.get("/evidence/cases.csv", response_class=Response, responses=CSV)
def download_evidence(user: EvidenceDep, db: SessionDep, model: JudgedDep) -> Response:
    """A row for each answer that counts. A reader gets only the cases that they have voted on."""
    text = site_report.cases_csv(db, user, model)
    db.commit()
    return csv_download("cases.csv", text)


@router.get("/evidence/rules")
def read_rules(_: EvidenceDep, db: SessionDep) -> Rules:
    """The earned names with their evidence, and the threshold for tuberculosis."""
    return site_report.rules(db)


@router.get("/evidence/drift")
def read_drift(
    user: EvidenceDep, db: SessionDep, settings: SettingsDep, months: Annotated[int, Query(ge=1, le=120)] = 12
) -> list[drift.ScannerMonth]:
    """Findings and flags by scanner and month. A blind reader is not shown the rows with few cases."""
    fewest = SMALLEST_GROUP if permissions.some_answers_hidden(db, user, settings) else 0
    return [row for row in drift.by_scanner_and_month(db, months) if row.cases >= fewest]


@router.post("/confirmations")
def confirm_results(user: LaboratoryDep, form: LabResults, db: SessionDep) -> Outcomes:
    """Confirm diagnoses by accession number. Each row stands or fails alone, and has its own status."""
    outcomes = confirmations.record_and_commit(db, user, list(enumerate(form.results, 1)), form.replace)
    earned_names.lapse_unsupported_and_commit(db, judged_model)
    return outcomes


@router.post("/confirmations/csv", openapi_extra=CSV_BODY)
def confirm_results_from_csv(
    user: LaboratoryDep,
    db: SessionDep,
    content: Annotated[bytes, Depends(_body)],
    method: Annotated[str, Query(max_length=200, description="For the rows that name none.")] = "",
    replace: Replace = False,
) -> Outcomes:
    """The same from a CSV with the columns accession and label, and perhaps method, patient_id and note."""
    outcomes = confirmations.record_and_commit(db, user, confirmations.from_csv(content, method), replace)
    earned_names.lapse_unsupported_and_commit(db, judged_model)
    return outcomes


@router.put("/admin/earned-names/{name}")
def grant_name(admin: AdminDep, name: Disease, db: SessionDep, model: ServingDep) -> Rules:
    """Let this name stand alone in the serving model's differentials, while the evidence supports it."""
    earned_names.grant(db, admin, model, name)
    db.commit()
    return site_report.rules(db)


@router.delete("/admin/earned-names/{name}")
def withdraw_name(admin: AdminDep, name: Disease, db: SessionDep, model: JudgedDep) -> Rules:
    earned_names.withdraw(db, admin, model.version, name)
    db.commit()
    return site_report.rules(db)


@router.put("/admin/tuberculosis-threshold")
def set_threshold(admin: AdminDep, choice: ThresholdChoice, db: SessionDep, model: ServingDep) -> Rules:
    """SPT stays in the differential of every case, old or new, whose probability of SPT reaches this."""
    threshold.change(db, admin, model, choice.threshold, choice.replaces)
    db.commit()
    return site_report.rules(db)


@router.post("/admin/evidence/reruns", status_code=202)
def read_unanswered_cases(_: AdminDep, db: SessionDep, model: ServingDep) -> Queued:
    """Have the serving model read the labelled cases that it has not read, whenever no scan waits."""
    return Queued(cases=unanswered.queue_and_commit(db, model))
