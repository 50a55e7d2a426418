"""Which queue an upload takes."""

from drapnet.files.limits import MEGABYTE
from drapnet.jobs import job_queue

QUICK_FILES = 8
QUICK_BYTES = 8 * MEGABYTE
QUICK_SLICES = 16


def queue_for(*, files: int, size: int, slices: int = 0) -> str:
    """A scan queues apart from the few slices that someone is waiting for.

    A small zip can unpack to a whole scan, so the worker asks again once it has counted the slices.
    """
    quick = files <= QUICK_FILES and size <= QUICK_BYTES and slices <= QUICK_SLICES
    return job_queue.SLICES if quick else job_queue.SCANS
