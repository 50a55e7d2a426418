"""The tasks that follow from the site's evidence. Each works in short turns, so no upload waits long."""

from drapnet.cases import rerun
from drapnet.jobs import job_queue
from drapnet.jobs.leases import Lease
from drapnet.pacs import deliveries
from drapnet.registry.judged import judged_model
from drapnet.store.site import Site
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.validation import earned_names, site_rules
from drapnet.validation.site_rules import RestatePayload
from drapnet.validation.unanswered import UnansweredPayload

RESTATED_IN_A_TURN = 25
RERUNS_IN_A_TURN = 2
PAUSE_SECONDS = 1


def restate(lease: Lease[RestatePayload]) -> None:
    """Bring stored answers up to date with the site's rules."""
    before = lease.payload["before"]
    with lease.site.session() as db:
        case_ids = site_rules.concerned(db, site_rules.decisions(db), before, RESTATED_IN_A_TURN)
    for case_id in case_ids:
        with lease.transaction() as db:
            if site_rules.restate(db, case_id, site_rules.decisions(db)):
                deliveries.send_corrections(db, case_id)
    if len(case_ids) < RESTATED_IN_A_TURN:
        lease.finish()
    else:
        lease.retry(payload=RestatePayload(before=case_ids[-1]), run_after=now())


def read_unanswered(lease: Lease[UnansweredPayload]) -> None:
    cases = list(lease.payload["cases"])
    with lease.site.session() as db:
        while cases and job_queue.waiting(db, job_queue.SCANS) < RERUNS_IN_A_TURN:
            if case := db.get(Case, cases.pop(0)):
                rerun.request_and_commit(db, case)
    if cases:
        lease.retry(PAUSE_SECONDS, payload=UnansweredPayload(cases=cases))
    else:
        lease.finish()


def lapse_names(site: Site) -> None:
    with site.session() as db:
        earned_names.lapse_unsupported_and_commit(db, judged_model)
