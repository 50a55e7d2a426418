"""The rerun task: the serving model reads a stored case again."""

from drapnet.cases import results, stale
from drapnet.cases.locking import lock_if_present
from drapnet.cases.rerun import RerunPayload
from drapnet.cases.scans import slices_of, stored_scan
from drapnet.diagnosis.finding import Refusal
from drapnet.errors import Refused
from drapnet.jobs.leases import Lease
from drapnet.pacs import deliveries
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result
from drapnet.validation import site_rules
from worker.tasks import models


def run(lease: Lease[RerunPayload]) -> None:
    site = lease.site
    with site.session() as db:
        case = db.get(Case, lease.payload["case"])
        if case is None:
            return
        if stale.is_stale(db.get_one(Result, case.result_id)):
            raise Refused("The stored slices are out of date. Send the whole series again.")
        replaced = site_rules.own_result_id(db, case.result_id)
        slice_ids = [one.id for one in slices_of(db, case.id)]
        scan = stored_scan(db, site.blobs, case)
    outcome = models.serving(site).diagnose(
        scan, lambda index, _: lease.progress(done=index, total=scan.count)
    )
    if isinstance(outcome, Refusal):
        raise Refused(
            f"The serving model refuses this case, so its result stands. {outcome.skipped[0].reason}"
        )
    with lease.finishing() as db:
        latest = lock_if_present(db, case.id)
        # Otherwise the case was deleted meanwhile, or a late slice gave it a newer result.
        if latest and site_rules.own_result_id(db, latest.result_id) == replaced:
            results.add_result(db, case.id, slice_ids, outcome)
            site_rules.apply_to_new_result(db, case.id)
            deliveries.send_corrections(db, case.id)
