"""Everything that a worker does. Code is named as `module:function`, and imported when first needed."""

from dataclasses import dataclass

from drapnet.cases.images import EXPLAIN
from drapnet.cases.intake import DIAGNOSE
from drapnet.cases.rerun import RERUN
from drapnet.pacs.deliveries import SEND
from drapnet.registry.runs import COMPARE, RETRAIN


@dataclass(frozen=True)
class Task:
    run: str
    """function(lease)"""
    failed: str | None = None
    """function(db, payload, reason), in the transaction that gives the job up."""
    run_together: str | None = None
    """function(leases), for jobs that wait at the same time. What it leaves undone is run alone."""


TASKS = {
    DIAGNOSE: Task("worker.diagnose:run", "drapnet.cases.uploads:give_up", "worker.diagnose:run_together"),
    RETRAIN: Task("worker.retrain:retrain"),
    COMPARE: Task("worker.retrain:compare"),
    RERUN: Task("worker.rerun:run"),
    EXPLAIN: Task("worker.explain:run"),
    SEND: Task("worker.pacs:send", "drapnet.pacs.deliveries:give_up"),
}

# (seconds between runs, function(site)). Every worker runs them, so they must be idempotent.
CHORES = [
    (0.5, "drapnet.pacs.series:queue_complete"),
    (3600, "drapnet.pacs.series:forget_skipped"),
    (300, "drapnet.registry.runs:remove_checkpoints"),
    (300, "drapnet.cases.retention:expire"),
    (3600, "drapnet.cases.uploads:remove_abandoned"),
    (3600, "drapnet.store.jobs:forget_old"),
]

# function(db, case_id), in the transaction that stores a case received by DICOM.
AFTER_RESULT = ["drapnet.pacs.deliveries:send_automatically"]
