"""The site's metrics. They are read from the database, so any API process speaks for all the workers."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from prometheus_client import REGISTRY, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from drapnet.errors import StorageAway
from drapnet.jobs.job_queue import QUEUES
from drapnet.labels import LABELS
from drapnet.registry.versions import serving_version
from drapnet.schema import Finding
from drapnet.store.site import site_of
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job, Worker
from drapnet.store.tables.results import Result
from drapnet.uploads import failures
from drapnet.validation import drift

MONTHS = 3
MOST_SCANNER_MONTHS = 150
"""Senders write the scanner's name, so the number of series needs a limit."""


def exposition(db: Session) -> bytes:
    """The site's metrics, then this process's own: request latency, memory and CPU."""
    return generate_latest(_SiteCollector(db)) + generate_latest(REGISTRY)


@dataclass
class _SiteCollector:
    db: Session

    def collect(self) -> Iterator[Metric]:
        yield from _queues(self.db)
        yield from _results(self.db)
        yield from _scanners(self.db)
        held = "Uploads that the server failed on, and that wait for an admin"
        yield GaugeMetricFamily("drapnet_failed_uploads", held, failures.held_count(self.db))
        with suppress(StorageAway):
            free = site_of(self.db).free_bytes()
            yield GaugeMetricFamily("drapnet_free_bytes", "Free disk where uploads arrive", free)


def _gauge(name: str, meaning: str, labels: list[str], values: dict[tuple[str, ...], float]) -> Metric:
    gauge = GaugeMetricFamily(f"drapnet_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge


def _queues(db: Session) -> Iterator[Metric]:
    moment = now()
    zeros: dict[tuple[str, ...], float] = {(queue,): 0 for queue in QUEUES}
    depth, age, workers, failed = (dict(zeros) for _ in range(4))
    waiting = select(Job.queue, func.count(), func.min(Job.run_after)).where(Job.state == "queued")
    for queue, count, oldest in db.execute(waiting.group_by(Job.queue)):
        depth[queue,], age[queue,] = count, max(0, (moment - oldest).total_seconds())
    alive = select(Worker.queue, func.count()).where(Worker.alive_until > moment)
    workers |= {(queue,): count for queue, count in db.execute(alive.group_by(Worker.queue))}
    given_up = select(Job.queue, func.count()).where(Job.state == "failed")
    failed |= {(queue,): count for queue, count in db.execute(given_up.group_by(Job.queue))}
    yield _gauge("queue_depth", "Jobs that wait", ["queue"], depth)
    yield _gauge("queue_age_seconds", "How long the oldest job has been due", ["queue"], age)
    yield _gauge("workers", "Live workers", ["queue"], workers)
    yield _gauge("failed_jobs", "Failed jobs that are still on record", ["queue"], failed)


def _results(db: Session) -> Iterator[Metric]:
    results: dict[tuple[str, ...], float] = {
        (label, flag): 0 for label in LABELS for flag in ("false", "true")
    }
    real = Result.case_id.not_in(select(Case.id).where(Case.synthetic))
    stored = select(Result.label, Result.needs_review, func.count()).where(real, Result.restates.is_(None))
    for label, flag, count in db.execute(stored.group_by(Result.label, Result.needs_review)):
        results[label, str(flag).lower()] = count
    yield _gauge(
        "results", "The model's own results, without the sample's", ["label", "needs_review"], results
    )
    yield _gauge("model_info", "The serving model", ["version"], {(serving_version(db),): 1})


def _scanners(db: Session) -> Iterator[Metric]:
    rows = [row for row in drift.by_scanner_and_month(db, MONTHS) if not row.imported][:MOST_SCANNER_MONTHS]
    where = ["scanner", "month"]
    yield _gauge(
        "scanner_cases", "Cases by scanner and month", where, {(r.scanner, r.month): r.cases for r in rows}
    )
    for kind, names in (("finding", get_args(Finding)), ("flag", ("needs_review", "technical_doubt"))):
        shares: dict[tuple[str, ...], float] = {
            (row.scanner, row.month, name): getattr(row, name) / row.cases for row in rows for name in names
        }
        yield _gauge(
            f"scanner_{kind}_ratio", f"The share of those cases with each {kind}", [*where, kind], shares
        )
