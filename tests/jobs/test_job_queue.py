from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError

from drapnet.jobs import job_queue, leases
from drapnet.jobs.pipes import Pipe
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.jobs import Job

pytestmark = pytest.mark.both_databases


def queue_one(db, **options):
    job = job_queue.enqueue(db, "task", job_queue.SLICES, {"n": 1}, **options)
    db.commit()
    return job


def expire_leases(db):
    db.execute(update(Job).values(lease_until=now() - timedelta(seconds=1)))
    db.commit()


def test_each_job_goes_to_one_of_many_workers(site, db):
    queued = [queue_one(db).id for _ in range(30)]

    def take_all(_):
        taken = []
        while claimed := leases.claim(site, job_queue.SLICES, most=2):
            assert len(claimed) <= 2
            taken += [lease.id for lease in claimed]
        return taken

    with ThreadPoolExecutor(4) as pool:
        assert sorted(job for taken in pool.map(take_all, range(4)) for job in taken) == sorted(queued)


def test_an_expired_lease_commits_nothing_and_the_job_runs_again(site, db):
    queue_one(db)
    [first] = leases.claim(site, job_queue.SLICES)
    expire_leases(db)
    with pytest.raises(leases.LeaseLost), first.finishing() as late:
        late.add(User(name="late", folded_name="late", role="junior"))
    job_queue.requeue_lost_and_commit(db)
    [second] = leases.claim(site, job_queue.SLICES)
    with pytest.raises(leases.LeaseLost):
        first.finish()
    second.finish()
    assert (second.payload, second.setbacks) == ({"n": 1}, 1)
    assert db.scalar(select(Job.state)) == "done"
    assert db.scalar(select(User)) is None


def test_a_cancelled_job_can_not_finish(site, db):
    job = queue_one(db)
    [lease] = leases.claim(site, job_queue.SLICES)
    assert job_queue.cancel(db, job.id)
    db.commit()
    with pytest.raises(leases.LeaseLost):
        lease.finish()
    assert not job_queue.cancel(db, job.id)


def test_a_key_allows_one_job_at_a_time(site, db):
    queue_one(db, key="only")
    with pytest.raises(IntegrityError):
        queue_one(db, key="only")
    db.rollback()
    leases.claim(site, job_queue.SLICES)[0].finish()
    assert queue_one(db, key="only").id == job_queue.active(db, "only").id


def test_a_delayed_job_is_not_due(site, db):
    queue_one(db, delay=600)
    assert leases.claim(site, job_queue.SLICES) == []
    assert job_queue.due_queues(db) == set()


def test_the_bell_rings_on_commit_only(site, db):
    bell = Pipe(site.settings.run_dir / f"queue-{job_queue.SLICES}")
    job_queue.enqueue(db, "task", job_queue.SLICES, {})
    db.flush()
    db.rollback()
    db.commit()
    assert bell.receive() == []
    queue_one(db)
    assert len(bell.receive()) == 1
    bell.close()


def test_select_for_update_keeps_other_writers_out(site, db):
    job = queue_one(db)

    def count(_):
        with site.session() as own:
            own.get(Job, job.id, with_for_update=True).setbacks += 1
            own.commit()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(40)))
    assert db.scalar(select(Job.setbacks)) == 40
