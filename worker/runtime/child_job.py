"""Run a job in a child process: a retraining, to free its memory afterwards, or one that may crash."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

from drapnet.jobs import job_queue, leases
from drapnet.jobs.leases import Lease, Stopping
from drapnet.logs import configure_logging
from drapnet.settings import Settings
from drapnet.store import scratch
from drapnet.store.site import Site
from worker.runtime import children, runner

RETRAINING_NICENESS = 10


def is_wanted(lease: Lease) -> bool:
    return lease.queue == job_queue.RETRAIN or lease.setbacks >= runner.SUSPECT_AFTER


def run_in_child(lease: Lease) -> None:
    """The caller's heartbeat renews the lease, and marks it ended once it is no longer held."""
    child = children.start("worker.runtime.child_job", lease.id, lease.token)
    while child.poll() is None and not lease.stopping.is_set() and not lease.ended:
        lease.progressed_at = time.monotonic()
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.25)
    children.stop(child, grace=children.GRACE_SECONDS / 3)
    if lease.stopping.is_set():
        runner.settle(lease, Stopping())
    elif child.returncode and not lease.ended:
        runner.settle(lease, runner.Crashed())


def _die_if_hung(lease: Lease) -> None:
    while not lease.is_stalled():
        time.sleep(1)
    os.killpg(0, signal.SIGKILL)


def _main(job_id: str, token: str) -> None:
    configure_logging("worker")
    lease = leases.resume(Site(Settings()), job_id, token)
    scratch.use_roomiest(lease.site)
    signal.signal(signal.SIGTERM, lambda *_: lease.stopping.set())
    threading.Thread(target=_die_if_hung, args=[lease], daemon=True).start()
    if lease.queue == job_queue.RETRAIN:
        os.nice(RETRAINING_NICENESS)
    runner.run([lease])


if __name__ == "__main__":
    _main(*sys.argv[1:])
