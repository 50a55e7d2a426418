"""The pull task. Each job settles the studies that have been read, and fetches one more."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice

from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.cases.scans import details_of
from drapnet.errors import Unavailable
from drapnet.files.dicom_file import text_of
from drapnet.jobs.leases import Lease
from drapnet.pacs import deliveries, peers, series
from drapnet.pacs.calling import Away
from drapnet.pacs.fetching import choice, outcomes, pulls, query
from drapnet.pacs.fetching.fetcher import Fetcher, Incomplete
from drapnet.pacs.fetching.holdings import SeriesName
from drapnet.pacs.fetching.pulls import PullPayload
from drapnet.store.tables.cases import Case
from drapnet.store.tables.pulls import Pull, WantedStudy

READING_AT_ONCE = 2
"""Studies. Enough to keep a worker busy, and too few to keep a new scan waiting."""
WAIT_SECONDS = 0.2
TRIES_FOR_A_STUDY = 3
EARLIER_STUDIES_LOOKED_AT = 20

log = logging.getLogger(__name__)


class Replaced(Exception):
    """The pull was stopped or removed, or has a newer job."""


class Missed(Exception):
    """Why a study can't be fetched."""


def run(lease: Lease[PullPayload]) -> None:
    try:
        _take_turn(lease)
    except Replaced:
        lease.finish()


def _take_turn(lease: Lease[PullPayload]) -> None:
    # `drapnet pull` may be running with no worker, which would do this.
    series.queue_complete(lease.site)
    with _own(lease, lease.transaction()) as (db, pull):
        reading = _in_state(db, pull, "reading", READING_AT_ONCE)
        for one in reading:
            outcomes.settle_if_read(db, one)
        unread = sum(one.state == "reading" for one in reading)
        waiting = _in_state(db, pull, "waiting", 1)
    if waiting and unread < READING_AT_ONCE:
        _fetch(lease, pull, waiting[0])
    elif unread:
        lease.retry(WAIT_SECONDS)
    else:
        with _own(lease, lease.finishing()) as (db, pull):
            pulls.end(db, pull, "done")


def _fetch(lease: Lease[PullPayload], pull: Pull, wanted: WantedStudy) -> None:
    with lease.site.session() as db:
        peer = peers.named(db, pull.peer)
    fetcher = Fetcher(lease.site, peer, lease.progress, partial(_expect, lease, wanted.id), pull.retrieval)
    fetched: list[SeriesName] = []
    problem: Exception | None = None
    try:
        if pull.case_id:
            fetched = _earlier_scans(fetcher, pull.case_id)
        else:
            fetched = _by_accession(fetcher, wanted.accession or "")
    except (Missed, Away, Unavailable) as error:
        problem = error
    with _own(lease, lease.finishing()) as (db, pull):
        wanted = db.get_one(WantedStudy, wanted.id)
        wanted.attempts += isinstance(problem, Incomplete)
        pull.retrieval = fetcher.retrieval
        if problem is None:
            outcomes.start_reading(db, wanted, fetched)
        elif isinstance(problem, Missed) or wanted.attempts >= TRIES_FOR_A_STUDY:
            outcomes.miss(wanted, str(problem))
        else:
            log.warning("A pull waits. %s", str(problem))
            pulls.queue_turn(db, pull, deliveries.pause_after(pull.attempts))
            pull.attempts, pull.problem = pull.attempts + 1, str(problem)
            return
        pull.attempts, pull.problem = 0, None
        pulls.queue_turn(db, pull)


def _by_accession(fetcher: Fetcher, accession: str) -> list[SeriesName]:
    with query.finding(fetcher.peer, fetcher.site.settings) as finder:
        answers = finder.studies(AccessionNumber=accession)
    studies = [one for one in answers if text_of(one, "AccessionNumber").casefold() == accession.casefold()]
    if not studies:
        raise Missed("Not found: the PACS has no study with this accession.")
    if not choice.are_one_patients(studies):
        raise Missed("Several patients have this accession, so nothing was fetched.")
    if fetched := [one for study in studies for one in fetcher.chest_series(study)]:
        return fetched
    raise Missed("The study has no axial chest CT series.")


def _earlier_scans(fetcher: Fetcher, case_id: str) -> list[SeriesName]:
    settings = fetcher.site.settings
    with fetcher.site.session() as db:
        if (case := db.get(Case, case_id)) is None:
            raise Replaced
    latest = details_of(case)
    with query.finding(fetcher.peer, settings) as finder:
        studies = choice.earlier_studies(finder.studies(PatientID=latest.patient_id), latest)
    of_the_chest = filter(None, map(fetcher.chest_series, studies[:EARLIER_STUDIES_LOOKED_AT]))
    if fetched := [one for study in islice(of_the_chest, settings.dicom_priors_count) for one in study]:
        return fetched
    raise Missed("The patient has no earlier chest CT.")


def _expect(lease: Lease[PullPayload], wanted_id: str, study_uid: str, sample: bool) -> None:
    with _own(lease, lease.transaction()) as (db, _):
        wanted = db.get_one(WantedStudy, wanted_id)
        wanted.fetching, wanted.fetched = study_uid, wanted.fetched or not sample


def _in_state(db: Session, pull: Pull, state: str, most: int) -> list[WantedStudy]:
    rows = select(WantedStudy).filter_by(pull_id=pull.id, state=state).order_by(WantedStudy.line)
    return list(db.scalars(rows.limit(most)))


@contextmanager
def _own(
    lease: Lease[PullPayload], transaction: AbstractContextManager[Session]
) -> Iterator[tuple[Session, Pull]]:
    """The transaction, with the pull locked, for as long as this is its job."""
    with transaction as db:
        pull = db.get(Pull, lease.payload["pull"], with_for_update=True)
        if pull is None or pull.job_id != lease.id:
            raise Replaced
        yield db, pull
