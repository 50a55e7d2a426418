"""Reader studies. A reader reaches a case by its place in their own order, never by its id."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from app.web.deps import AdminDep, EvidenceDep, ReaderDep, SessionDep, StaffDep
from app.web.downloads import CSV, csv_download
from app.web.routes.images import RAW, Explained, Index
from drapnet.cases import images
from drapnet.validation.reader_studies import reads, results, setting_up, steps
from drapnet.validation.reader_studies.reads import Arm, Read
from drapnet.validation.reader_studies.results import Results, Summary
from drapnet.validation.reader_studies.setting_up import MOST_CASES, Plan

router = APIRouter(tags=["reader studies"])

Position = Annotated[int, Path(ge=0, le=MOST_CASES, description="From 1, in the reader's own order.")]
CASE = "/reader-studies/{study_id}/cases/{position}"


@router.get("/reader-studies")
def list_studies(user: StaffDep, db: SessionDep) -> list[Summary]:
    """A junior is shown only the studies that they read in."""
    return results.summaries(db, user)


@router.get("/admin/reader-studies/readers")
def list_possible_readers(_: AdminDep, db: SessionDep) -> list[str]:
    """The names of the accounts that can be a study's readers."""
    return setting_up.possible_readers(db)


@router.post("/admin/reader-studies", status_code=201)
def start_study(admin: AdminDep, plan: Plan, db: SessionDep) -> Summary:
    study = setting_up.start(db, admin, plan)
    db.commit()
    return results.summaries(db, admin, study.id)[0]


@router.post("/admin/reader-studies/{study_id}/close")
def close_study(admin: AdminDep, study_id: str, db: SessionDep) -> Summary:
    """End a study before every reader has finished. Its reads are kept."""
    setting_up.close(db, admin, setting_up.find(db, study_id))
    db.commit()
    return results.summaries(db, admin, study_id)[0]


@router.get("/admin/reader-studies/{study_id}/reads.csv", response_class=Response, responses=CSV)
def download_reads(admin: AdminDep, study_id: str, db: SessionDep) -> Response:
    """A row for each read, with pseudonyms."""
    text = results.reads_csv(db, admin, setting_up.find(db, study_id))
    db.commit()
    return csv_download("reads.csv", text)


@router.get("/reader-studies/{study_id}")
def read_results(user: EvidenceDep, study_id: str, db: SessionDep) -> Results:
    """Each reader's accuracy with and without the model, and kappa over all of them."""
    return results.results(db, user, setting_up.find(db, study_id))


@router.post("/reader-studies/{study_id}/next")
def open_next_case(reader: ReaderDep, study_id: str, db: SessionDep) -> steps.Step:
    """The read that is due, with its case. Asking again gives the same one."""
    step = steps.next_step(db, study_id, reader)
    db.commit()
    return step


@router.put(CASE + "/reads/{arm}")
def give_read(
    reader: ReaderDep, study_id: str, position: Position, arm: Arm, read: Read, db: SessionDep
) -> steps.Step:
    """A read can't be changed. The answer is the read that is due next."""
    reads.record(db, study_id, reader, position, arm, read)
    return open_next_case(reader, study_id, db)


@router.get(CASE + "/slices/{index}/pixels", response_class=Response, responses={200: {"content": {RAW: {}}}})
def study_pixels(
    reader: ReaderDep, study_id: str, position: Position, index: Index, db: SessionDep
) -> Response:
    """The stored values: little-endian int16, row by row."""
    case = reads.case_of(db, study_id, reader, position)
    return Response(images.raw_pixels(db, case, index), media_type=RAW)


@router.get(CASE + "/heat")
def study_heat(
    reader: ReaderDep, study_id: str, position: Position, db: SessionDep, label: Explained = None
) -> list[images.HeatGrid | None]:
    """After the unaided read."""
    return images.heat_grids(db, reads.case_of(db, study_id, reader, position, with_model=True), label)


@router.get(CASE + "/masks")
def study_masks(
    reader: ReaderDep, study_id: str, position: Position, db: SessionDep
) -> list[images.OpacityGrid | None]:
    """After the unaided read."""
    return images.opacity_grids(db, reads.case_of(db, study_id, reader, position, with_model=True))
