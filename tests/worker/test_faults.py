import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import select, update

from drapnet.errors import Refused
from drapnet.jobs import job_queue
from drapnet.jobs.broker import broker_of
from drapnet.settings import Settings
from drapnet.store.site import Site
from drapnet.store.tables.base import now
from drapnet.store.tables.jobs import Job
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import intake
from tests.servers import Redis, running, wait_until
from worker.runtime import child_job, children, queue_threads, runner, sweep
from worker.runtime.queue_threads import QueueThreads
from worker.tasks import table


@pytest.fixture
def add_job(site, monkeypatch):
    """Queue a job whose task is the given function."""

    def add(function, queue=job_queue.SLICES, together=None):
        name = str(id(function))
        monkeypatch.setitem(table.TASKS, name, table.Task(function, run_together=together))
        with site.session() as db:
            job = job_queue.enqueue(db, name, queue, {})
            db.commit()
        return job.id

    return add


@pytest.fixture
def job(site):
    def read(job_id):
        with site.session() as db:
            return db.get(Job, job_id)

    return read


@contextmanager
def working(site):
    """A worker's queues and sweep in this process, with no Celery: no ring ever reaches it."""
    site.settings.sweep_seconds = 0.05
    stopping = threading.Event()
    queues = {queue: QueueThreads(site, queue, stopping) for queue in job_queue.QUEUES}
    timer = sweep.Sweep(site, queues)
    for part in (*queues.values(), timer):
        part.start()
    try:
        yield
    finally:
        stopping.set()
        for threads in queues.values():
            threads.join(time.monotonic() + 60)
        timer.stop()


def endless(lease):
    while not threading.Event().wait(0.01):
        lease.progress()


def raising(error):
    def task(lease):
        raise error

    return task


def test_a_slice_passes_a_long_scan_which_is_handed_back_on_stopping(site, add_job, job):
    long = add_job(endless, job_queue.SCANS)
    with working(site):
        wait_until(lambda: job(long).state == "running", "the long job")
        short = add_job(lambda lease: None)
        wait_until(lambda: job(short).state == "done", "the short job")
        assert job(long).state == "running"
    assert (job(long).state, job(long).setbacks, job(long).failures) == ("queued", 0, 0)


def test_a_job_whose_worker_was_lost_is_run_again(site, add_job, job):
    lost = add_job(lambda lease: None)
    site.settings.lease_seconds = 0.01
    runner.claim(site, job_queue.SLICES)
    site.settings.lease_seconds = 15
    with working(site):
        wait_until(lambda: job(lost).state == "done", "the sweep")
    assert job(lost).setbacks == 1


@pytest.mark.parametrize(
    ("error", "state", "failures"),
    [
        (KeyError("Doe^Jane"), "failed", 2),
        (Refused("Too few labels."), "failed", 0),
        (ConnectionError(), "queued", 0),
    ],
)
def test_a_bug_is_retried_a_refusal_is_final_and_an_outage_is_waited_out(
    site, add_job, job, error, state, failures
):
    site.settings.retry_seconds = 0
    job_id = add_job(raising(error))
    for _ in range(5):
        runner.run(runner.claim(site, job_queue.SLICES))
    assert (job(job_id).state, job(job_id).failures) == (state, failures)
    assert "Jane" not in str(job(job_id).error)


@pytest.mark.parametrize("error", [KeyError(), ConnectionError()])
def test_the_pause_between_tries_doubles(site, db, add_job, job, error):
    site.settings.retry_seconds = 10
    job_id = add_job(raising(error))
    for pause in (10, 20):
        started = now()
        runner.run(runner.claim(site, job_queue.SLICES))
        assert job(job_id).run_after >= started + timedelta(seconds=pause)
        assert "tried again" in job(job_id).error
        db.execute(update(Job).values(run_after=now()))
        db.commit()


def test_a_bad_job_does_not_fail_its_batch(site, add_job, job):
    def task(lease):
        if lease.id == ids[1]:
            raise Refused("This one is bad.")

    ids = [add_job(task, together=raising(KeyError())) for _ in range(3)]
    runner.run(runner.claim(site, job_queue.SLICES))
    assert [job(job_id).state for job_id in ids] == ["done", "failed", "done"]


def test_a_hung_job_is_marked_as_a_suspect_and_ends_its_worker(site, add_job, job, monkeypatch):
    killed = threading.Event()
    monkeypatch.setattr(sweep, "os", SimpleNamespace(getpid=lambda: 0, kill=lambda *_: killed.set()))
    monkeypatch.setattr(child_job, "run_in_child", lambda lease: lease.finish("It hung again."))
    site.settings.stall_seconds = 0.01
    hung = add_job(lambda lease: killed.wait(60), job_queue.SCANS)
    with working(site):
        wait_until(lambda: job(hung).state == "failed", "the second try")
    assert killed.is_set() and job(hung).setbacks == runner.SUSPECT_AFTER


def test_a_hung_small_job_holds_up_no_other(site, add_job, job):
    released = threading.Event()
    hung = add_job(lambda lease: released.wait(60))
    with working(site):
        wait_until(lambda: job(hung).state == "running", "the first job")
        other = add_job(lambda lease: None)
        wait_until(lambda: job(other).state == "done", "the second job")
        assert job(hung).state == "running"
        released.set()


def test_small_jobs_that_come_during_another_form_one_batch(site, add_job, job, monkeypatch):
    monkeypatch.setattr(queue_threads, "TURN_SECONDS", 60)
    released = threading.Event()
    first = add_job(lambda lease: released.wait(60))
    with working(site):
        wait_until(lambda: job(first).state == "running", "the first job")
        batches = []

        def together(leases):
            batches.append(len(leases))

        def task(lease):
            pass

        later = []
        for _ in range(3):
            later.append(add_job(task, together=together))
            time.sleep(2 * site.settings.sweep_seconds)
        released.set()
        wait_until(lambda: all(job(one).state == "done" for one in later), "the later jobs")
    assert batches == [3]


def make_suspects(db):
    db.execute(update(Job).values(setbacks=runner.SUSPECT_AFTER))
    db.commit()


def test_an_upload_that_kills_its_process_fails_with_a_reason(site, db, monkeypatch):
    site.settings.retry_seconds = 0
    dying = [sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"]
    monkeypatch.setattr(children, "start", lambda *_: subprocess.Popen(dying, start_new_session=True))
    intake.submit_files_and_commit(db, [("poison.dcm", b"x")])
    make_suspects(db)
    with working(site):
        wait_until(lambda: db.scalar(select(Upload.status)) == "failed", "the upload to fail")
    assert "Crashed" in db.scalar(select(Upload.skipped))[0]["reason"]


def test_a_job_that_was_only_unlucky_finishes_in_a_child_process(site, site_environment, db, job):
    unlucky = job_queue.enqueue(db, "rerun", job_queue.SCANS, {"case": "deleted meanwhile"})
    make_suspects(db)
    with working(site):
        wait_until(lambda: job(unlucky.id).state in job_queue.ENDED, "the child")
    assert job(unlucky.id).state == "done"


def test_a_job_is_queued_while_the_broker_is_down_and_rung_for_once_it_is_back(site):
    with running(Redis) as redis:
        away = Site(Settings(data_dir=site.settings.data_dir, broker_url=redis.new_database()))
        broker_of(away).wake(job_queue.SLICES)
        redis.kill()
        with away.session() as db:
            intake.submit_files_and_commit(db, [("a", b"x")])
            assert job_queue.waiting(db, job_queue.SLICES) == 1
        redis.start()

        def rung():
            broker_of(away).wake(job_queue.SLICES)
            with broker_of(away).app.connection_for_read() as connection:
                return connection.default_channel.client.llen(job_queue.SLICES)

        assert wait_until(rung, "a message")
