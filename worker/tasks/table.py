"""Everything that a worker does: its tasks, by the names that jobs store, and its chores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from drapnet.cases import retention
from drapnet.cases.images import EXPLAIN
from drapnet.cases.rerun import RERUN
from drapnet.jobs import job_queue
from drapnet.jobs.leases import Lease
from drapnet.pacs import deliveries, series
from drapnet.pacs.fetching import pulls
from drapnet.registry import runs
from drapnet.store.site import Site
from drapnet.uploads.intake import DIAGNOSE
from drapnet.validation.site_rules import RESTATE
from drapnet.validation.unanswered import READ_UNANSWERED
from worker.tasks import diagnose, evidence, explain, leftovers, pull, rerun, retrain, send_results


@dataclass(frozen=True)
class Task:
    run: Callable[[Lease], None]
    failed: Callable[[Session, Any, str], None] | None = None
    """Gets the payload and the reason, in the transaction that gives the job up."""
    run_together: Callable[[Sequence[Lease]], None] | None = None
    """For jobs that wait at the same time. What it leaves undone is run alone."""
    tries: int = 3


TASKS = {
    DIAGNOSE: Task(diagnose.run, diagnose.give_up, diagnose.run_together, tries=7),
    runs.RETRAIN: Task(retrain.retrain),
    runs.COMPARE: Task(retrain.compare),
    RERUN: Task(rerun.run),
    RESTATE: Task(evidence.restate),
    READ_UNANSWERED: Task(evidence.read_unanswered),
    EXPLAIN: Task(explain.run),
    deliveries.SEND: Task(send_results.send, deliveries.give_up),
    pulls.PULL: Task(pull.run, pulls.give_up),
}

# With the seconds between their runs. Every worker runs them, so they must be idempotent.
CHORES: list[tuple[float, Callable[[Site], object]]] = [
    (0.5, series.queue_complete),
    (3600, series.forget_skipped),
    (3600, pulls.forget_old),
    (300, runs.remove_checkpoints),
    (15, evidence.lapse_names),
    (300, retention.expire),
    (1800, leftovers.remove),
    (3600, job_queue.forget_old),
]
